"""Repairs failing CI on the default branch. One thread watches it, and each repair gets its own thread."""

from contextlib import suppress

from agents.errors import InputError
from agents.reports.failed_checks import FailedChecks
from agents.workspace.repository import Repository
from bot.github import Repo
from bot.github.errors import NotFound
from bot.jobs.ci import preconditions
from bot.jobs.ci.checks import CommitChecks
from bot.jobs.ci.failed_commit import BRANCH, FailedCommit, NoRepair
from bot.jobs.thread import Thread, load_state
from bot.store import NewItem
from bot.triggers.requests import RepairBegun

Repairs = dict[str, list[str]]
"""The keys of failures, by the thread that repairs them."""


def repairing_thread(sha: str) -> str:
    """Return the name of the thread that repairs a failed commit of the default branch."""
    return f"{BRANCH}-{sha[:12]}"


def is_on(repository: Repository, tip: str, sha: str) -> bool:
    """Whether the commit `sha` is `tip` or one of its ancestors. False for an unknown commit.

    A commit status does not say which branch it is for.
    """
    with suppress(InputError):
        return repository.merge_base(tip, repository.resolve(sha)) == sha
    return False


def watch(commit: FailedCommit, checks: CommitChecks, tip: str) -> None:
    """Handle the finished checks of a default-branch commit: send new failures to a repair thread.

    Green checks clear the repairs that have ended. Nothing starts with `ci: off`, or if the checks pass on
    the branch's `tip`. Raises NoRepair if the failure is known, is not in the code, or is over a limit.
    """
    history = commit.ctx.thread.state.ci
    if checks.green:
        history.repairs = _open_repairs(commit, history.repairs)
    fixed_since = checks.failed and tip != commit.sha and checks.red <= commit.checks(tip).passed
    if not checks.failed or commit.config.ci == "off" or fixed_since:
        return
    failed = commit.read(checks.failed)
    preconditions.rule_out_infrastructure(commit, failed)
    lasting = {name: keys for name, keys in history.repairs.items() if failed.keys.intersection(keys)}
    history.repairs = _open_repairs(commit, history.repairs) | lasting
    failed = _new_failures(commit, failed, history.repairs)
    preconditions.rule_out_infrastructure(commit, failed)
    preconditions.keep_to_limits(commit, failed, failed.triage)
    _hand_over(commit, failed)


def on_fix(commit: FailedCommit, checks: CommitChecks) -> None:
    """Handle the Fix button on a default-branch commit: start its repair, unless one is open.

    The button overrides the limits on automatic work, and repairs that have ended.
    """
    repairs = _open_repairs(commit, commit.ctx.thread.state.ci.repairs)
    if repairing_thread(commit.sha) not in repairs:
        _hand_over(commit, _new_failures(commit, commit.read(checks.failed), repairs))


def _hand_over(commit: FailedCommit, failed: FailedChecks) -> None:
    """Record the failures as under repair, mark the commit as handled, and forward the event.

    The event moves from this inbox to that of the commit's repair thread, in one transaction.
    """
    thread, name = commit.ctx.thread, repairing_thread(commit.sha)
    thread.state.ci.add_repair(name, sorted(failed.keys))
    thread.state.ci.close(commit.sha)
    thread.save([commit.item], post=[NewItem(thread.sibling(name), commit.item.body)])


def repair(commit: FailedCommit, checks: CommitChecks) -> None:
    """Begin a run that repairs a default-branch commit's failing checks, or raise NoRepair.

    The run starts from the branch's tip, and leaves out failures that other repairs cover. It is announced on
    the commit's check run or, if a comment asked for it, to the thread that watches the branch.
    """
    thread, clone, parent = commit.ctx.thread, commit.ctx.clone, None
    watcher = load_state(thread.store, thread.store.state(thread.sibling(BRANCH)))
    repairs = watcher.ci.repairs if watcher else {}
    others = {name: keys for name, keys in repairs.items() if name != thread.name}
    # A person may ask for a failure to be repaired again, once its last repair is over.
    failed = _new_failures(
        commit, commit.read(checks.failed), _open_repairs(commit, others) if commit.by else others
    )
    preconditions.rule_out_infrastructure(commit, failed)
    with suppress(InputError):
        parent = clone.repository.resolve(f"{clone.fetch_commit(commit.sha)}^")
    triage = preconditions.failure_of(commit, failed, parent)
    record, run = preconditions.new_run(commit, failed, triage)
    fails, posts = commit.fails(failed.names), []
    record.comment.notes = [f"{fails}, on {thread.state.repo.default_branch}.".replace("`", "")]
    if commit.comment:  # The watching thread knows only of the repairs that it started.
        news = {**dict(commit.comment.message), "kind": "claimed", "repairer": thread.name}
        begun = RepairBegun.model_validate(news | {"failures": sorted(failed.keys)})
        posts.append(NewItem(thread.sibling(BRANCH), begun.model_dump_json()))
    else:
        commit.show("A repair is under way", f"{fails}. Remend will say here how it ends.")
    preconditions.note_attempt(commit, record, failed, triage, None if commit.comment else commit.marker)
    thread.begin(record, run, commit.item, posts)


def _new_failures(commit: FailedCommit, failed: FailedChecks, repairs: Repairs) -> FailedChecks:
    """Return the failures that none of the `repairs` covers. Raises NoRepair if there are none."""
    rest = failed.without({key for keys in repairs.values() for key in keys})
    if rest.checks:
        return rest
    why = "Remend has already tried to repair it, so it stops. Press Fix to try again."
    for name, keys in repairs.items():
        if not failed.keys.intersection(keys):
            continue
        if progress := _repair_progress(commit.ctx.thread, commit.ctx.github, name):
            why = f"A repair {progress}."
            break
    raise NoRepair("A known failure", f"{commit.fails(failed.names)}, as it did before. {why}", "known")


def _open_repairs(commit: FailedCommit, repairs: Repairs) -> Repairs:
    """Return those of the `repairs` that are still under way or have an open pull request."""
    return {
        name: keys
        for name, keys in repairs.items()
        if _repair_progress(commit.ctx.thread, commit.ctx.github, name)
    }


def _repair_progress(thread: Thread, github: Repo, name: str) -> str | None:
    """Describe the repair in thread `name`, as "is under way" or "is in pull request N".

    Returns None if the repair has ended.
    """
    # A request is taken in the transaction that stores its run, so read in this order one of them shows.
    waiting = thread.store.inbox(thread.sibling(name))
    state = load_state(thread.store, thread.store.state(thread.sibling(name)))
    record = state.agent_runs[-1] if state and state.agent_runs else None
    if record and record.pull:
        with suppress(NotFound):
            if github.pulls.is_open(record.pull):
                return f"is in pull request {record.pull}"
        return None
    return "is under way" if waiting or (record and not record.reports) else None
