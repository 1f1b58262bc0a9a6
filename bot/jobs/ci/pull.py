"""Repairs failing CI on a pull request: as feedback if it is Remend's own, and otherwise in a new run."""

from contextlib import suppress

from agents import pipeline
from agents.journal import Ending, Entry
from agents.pipeline.failing_checks import replay_for_check
from agents.reports.failed_checks import FailedChecks
from agents.reports.triage import Triage
from agents.runtime.feedback_targets import AUTHOR
from bot.github.errors import MissingPermission, NotFound
from bot.jobs import moved_code
from bot.jobs.authorize import are_trusted
from bot.jobs.ci import preconditions
from bot.jobs.ci.checks import CommitChecks
from bot.jobs.ci.failed_commit import FIX, FailedCommit, NoRepair, code
from bot.jobs.thread_state import RunRecord
from bot.lifecycle import find_run


def repair_unasked(commit: FailedCommit, checks: CommitChecks) -> None:
    """Repair a pull request's failing checks automatically, if its author and pushers are trusted.

    If they are not, it offers a Fix button and marks the commit as handled. It does nothing with `ci: off`,
    for a person's draft, or for a pull request from the default branch.
    """
    github, state, pull = commit.ctx.github, commit.ctx.thread.state, commit.pull
    assert pull
    # A pull request from the default branch into another is repaired as that branch is.
    of_default = not pull.from_fork and pull.head.ref == state.repo.default_branch
    if commit.config.ci == "off" or of_default or (pull.draft and not pull.user.is_bot):
        return None
    if are_trusted(github, commit.config, {pull.user.login, *checks.pushers}):
        return repair(commit, checks)
    sentence = (
        f"{commit.fails(checks.red)}. It comes from someone without write access, so Remend has not read or "
        "run any of it. A maintainer can press Fix to have this commit repaired."
    )
    commit.show("A maintainer can ask for a fix", sentence, buttons=[FIX])
    return state.ci.close(commit.sha)


def repair(commit: FailedCommit, checks: CommitChecks) -> None:
    """Start the repair of a pull request's failing checks, or raise NoRepair with the reason.

    Remend's own pull request gets feedback on its run, and any other gets a new run. It declines
    infrastructure failures, those that the base has too, work over the limits, and a head that has moved.
    """
    clone, thread, pull = commit.ctx.clone, commit.ctx.thread, commit.pull
    assert pull
    record = find_run(thread.state.runs, pull.number, lambda each: each.own)
    own = record if record and record.own and record.pull == pull.number else None
    failed = commit.read(checks.failed)
    if own and failed.about_titles:
        return _ask_for_title(commit, own, failed)
    preconditions.rule_out_infrastructure(commit, failed)
    start = clone.fork_point(pull.base.ref, clone.fetch_commit(commit.sha))
    failed = _without_base_failures(
        commit, failed, pull.base.ref, start, own.ci.failures if own and own.ci else []
    )
    preconditions.rule_out_infrastructure(commit, failed)
    triage = preconditions.failure_of(commit, failed, start)
    preconditions.keep_to_limits(commit, failed, triage)
    if clone.fetch_latest(pull) != commit.sha:
        return moved_on(commit)
    if own:
        own.destination.base = pull.base.ref
        return _give_feedback(commit, own, failed, triage)
    upgrade_base = start if commit.config.trusts_bot(pull.user.login) else None
    record, run = preconditions.new_run(commit, failed, triage, upgrade_base)
    if commit.by and not commit.comment:
        with suppress(MissingPermission, NotFound):
            commit.show("A repair is under way", "Its steps are in a comment on the pull request.")
    # A maintainer who writes `fix ci` asks for a commit, as with any other request on a pull request.
    suggest = not commit.comment and commit.config.ci != "push"
    preconditions.note_attempt(commit, record, failed, triage, commit.marker, suggest)
    return thread.begin(record, run, commit.item)


def moved_on(commit: FailedCommit) -> None:
    """Raise NoRepair to tell whoever asked that the pull request has a newer head. Silent if unasked."""
    if commit.by:
        sentence = f"This pull request has moved on from `{commit.sha[:7]}`, so that commit is not repaired."
        raise NoRepair(
            "The head has moved", f"{sentence} Write {commit.command('fix ci')} for the new one.", "moved"
        )


def _without_base_failures(
    commit: FailedCommit, failed: FailedChecks, base: str, start: str, meant_to_fix: list[str]
) -> FailedChecks:
    """Return the failures that the base branch does not share. Raises NoRepair if it has them all.

    Those in `meant_to_fix` stay, since this pull request was opened for them.
    """
    inherited, unknown = set[str](), set(failed.names)
    # CI tests the merge with the base's tip. Where that has no result yet, the fork point stands in.
    for sha in dict.fromkeys([commit.ctx.clone.fetch_branch(base), start]):
        if unknown:
            checks = commit.checks(sha)
            inherited |= failed.shared_with(
                commit.read([each for each in checks.failed if each.name in unknown])
            )
            unknown -= checks.passed | checks.red
    rest = failed.without(inherited.difference(meant_to_fix))
    if not rest.checks:
        sentence = (
            f"{commit.fails(failed.names)}, but the base branch {code(base)} is red too, so the cause does "
            f"not lie in this pull request. Remend leaves it. Once {code(base)} is fixed, write "
            f"{commit.command('rebase')}."
        )
        raise NoRepair("The base is red too", sentence, f"base:{min(failed.keys)}")
    if rest.keys != failed.keys:
        rest.notes.insert(0, f"What also fails on the base branch {base} is left alone.")
    return rest


def _give_feedback(commit: FailedCommit, record: RunRecord, failed: FailedChecks, triage: Triage) -> None:
    """Resume the run behind Remend's own pull request, with the CI failure as feedback.

    The agent continues from exactly the files that CI tested, with every rebase and everybody's commits.
    """
    assert record.pushed
    clone, thread = commit.ctx.clone, commit.ctx.thread
    run = thread.run(record).copy()
    pushed = next(e for e in reversed(run.all(Ending)) if e.patch and e.step == record.pushed.step)
    moved_code.restore_tree(clone, run, pushed)
    moved_code.record_new_head(clone, record, commit.sha)
    entries: list[Entry] = []
    if moved_code.unmerged(record.destination, run, pushed):
        entries = moved_code.carry_over(clone, record.destination, run, pushed, resumes=False)
    for entry in entries:
        run.add(entry)
    text = f"{commit.fails(failed.names)}, which has this patch. Fix the cause, and do not weaken the check."
    remark, replay = replay_for_check(
        run, run.tip if entries else pushed.step, f"{text} {commit.request}", triage
    )
    record.config, record.comment.notes = commit.config, failed.notes[: preconditions.MAX_NOTES]
    if commit.comment:
        record.request([commit.comment.asker.model_copy(update={"feedback": remark.id})])
    preconditions.note_attempt(commit, record, failed, triage, marker=None)
    thread.resume(record, [*entries, remark, replay], [commit.item])


def _ask_for_title(commit: FailedCommit, record: RunRecord, failed: FailedChecks) -> None:
    """Resume the run with feedback that asks only for a new title, since CI rejected the last one.

    It is recorded as a repair attempt. Raises NoRepair if that is over the limits on automatic work.
    """
    thread, triage = commit.ctx.thread, failed.triage
    preconditions.keep_to_limits(commit, failed, triage)
    run = thread.run(record)
    text = (
        f"{commit.fails(failed.names)}, for the title of the commit or the pull request. Change no file: "
        f"submit again with a title that keeps its rules. {commit.request}"
    )
    remark = pipeline.feedback(run, "CI", text.strip(), AUTHOR[run.task.workflow], quoted=triage.excerpt)
    if commit.comment:
        record.request([commit.comment.asker.model_copy(update={"feedback": remark.id})])
    preconditions.note_attempt(commit, record, failed, triage, marker=None)
    thread.resume(record, [remark.model_copy(update={"automatic": True})], [commit.item])
