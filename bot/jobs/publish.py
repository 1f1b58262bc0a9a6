"""Putting a patch on its branch. Every part can be done again after a crash."""

from contextlib import suppress

from agents.errors import InputError
from agents.journal import Ending, Feedback, Round, Run, Step
from bot import render
from bot.github.errors import HOPELESS, LostRace, NoAccess, RuleRefused
from bot.github.models import Pull
from bot.jobs import moves, pull_text, tasks
from bot.jobs.state import Work
from bot.jobs.turn import Turn

MAX_CARRIES = 3
MAX_LOOK_BACK = 20


class Moved(Exception):
    """The code has moved. The patch was carried over, and needs new evidence before it can be published."""


def publish(turn: Turn, work: Work, ending: Ending) -> None:
    """Sets `work.delivery` to what became of the patch."""
    assert ending.patch
    if fate := _held(turn.run_of(work), work, ending):
        return _settle(work, fate)
    try:
        return _publish(turn, work, ending)
    except (InputError, *HOPELESS) as refusal:
        return refuse(work, refusal)


def refuse(work: Work, cause: object) -> None:
    _settle(work, "refused", _sentence(cause))


def _publish(turn: Turn, work: Work, ending: Ending) -> None:
    assert ending.patch
    pull = turn.github.pulls.get(work.destination.pull) if work.destination.pull else None
    if pull and pull.state != "open":
        raise InputError("the pull request is closed")
    if pull:
        work.destination.base = pull.base.ref
    # This worker's disk may not have the tree.
    changes = turn.run_of(work).changes_at(ending.step)
    turn.repository.tree_with(turn.clone.fetch_commit(ending.patch.baseline), changes)
    try:
        _push(turn, work, ending, pull)
    except NoAccess as refusal:
        if not pull:
            raise
        _suggest(turn, work, ending, pull, _sentence(refusal))
    if work.destination.own and work.delivery.patch == "published":
        pull_text.describe(turn, work, ending, pull)


def _held(run: Run, work: Work, ending: Ending) -> str | None:
    assert ending.patch
    if work.automatic and work.ci and ending.patch.tree in work.ci.failed_trees:
        return "held"
    revised = any(isinstance(entry, Feedback) and not entry.automatic for entry in run.request(ending))
    only_rebased = work.rebasing and not revised
    if work.config.mode == "propose" and not (work.released or only_rebased or work.offer):
        return "proposed"
    if ending.outcome != "unverified" or work.released == "unverified" or (work.offer and not work.released):
        return None
    worse = (work.released or work.published) in ("verified", "checked")
    evidence = run.evidence_at(ending.step)
    # A person's branch has no draft to put a patch in that is known to be wrong.
    return "held" if worse or (not work.destination.own and evidence and evidence.faults) else None


def _push(turn: Turn, work: Work, ending: Ending, pull: Pull | None) -> None:
    assert ending.patch
    for tries_left in reversed(range(MAX_CARRIES)):
        if _catch_up(turn, work, ending, pull):
            break
        if pull and work.offer and not work.released:
            return _suggest(turn, work, ending, pull, "")
        try:
            work.head = _commit(turn, work, ending, pull)
            break
        except LostRace:
            if not tries_left:
                raise
    work.published, work.published_step, work.rebasing = ending.outcome, ending.step, None
    work.delivery = work.delivery.model_copy(update={"commit": work.head, "ci": "", "ci_state": None})
    return _settle(work, "published")


def _catch_up(turn: Turn, work: Work, ending: Ending, pull: Pull | None) -> bool:
    """Returns whether the branch has the patch already. Raises Moved if the patch must first be carried."""
    assert ending.patch
    run, destination = turn.run_of(work), work.destination
    tip = tasks.head_of(turn, pull) if pull else turn.clone.tip(destination.branch)
    if tip and (pushed := _pushed(turn, work, ending.patch.tree, tip)):
        work.head = pushed
        return True
    fresh = ending.at > work.delivered
    carries = sum(isinstance(entry, Round) and entry.resumes for entry in run.request(ending)) if fresh else 0
    if tip:
        moves.notice(turn, work, tip, on_base=False)
    elif carries < MAX_CARRIES:  # A pull request from a slightly older commit is better than none.
        moves.notice(turn, work, turn.clone.fetch_branch(destination.base), on_base=True)
    if not (lacking := moves.lacking(run, work, ending)):
        return False
    if carries >= MAX_CARRIES:
        raise LostRace(destination.branch)
    entries = moves.carry_over(turn, work, ending, lacking, resumes=fresh)
    if any(isinstance(entry, Step) and entry.merge and entry.merge.conflicts for entry in entries):
        work.released = None  # What the model makes of the conflict is not the patch that was released.
    work.due = False
    turn.journal(work).write(*entries)
    raise Moved


def _pushed(turn: Turn, work: Work, tree: str, tip: str) -> str | None:
    """The commit with this tree: an earlier try may have pushed it, and a person may have built on it."""
    repository, seen = turn.repository, turn.clone.fetch_commit(work.head)
    for commit in (tip, *repository.line("rev-list", f"-{MAX_LOOK_BACK}", f"{seen}..{tip}").split()):
        if repository.tree_of(commit) == tree:
            rebased = not work.rebasing or repository.merge_base(work.rebasing, commit) == work.rebasing
            return commit if rebased else None
    return None


def _commit(turn: Turn, work: Work, ending: Ending, pull: Pull | None) -> str:
    """Push the patch as one commit. A rebase replaces the branch only where that loses nobody's commit."""
    assert ending.patch
    bot, tree, branch = turn.github.bot, ending.patch.tree, work.destination.branch
    fork_url = None
    if pull and pull.from_fork:
        if not (pull.head.repo and pull.maintainer_can_modify):
            raise NoAccess(branch)
        fork_url = pull.head.repo.clone_url

    def push(parents: list[str], message: str, expected: str | None = None) -> str:
        trailer = f"\nSigned-off-by: {bot.login} <{bot.email}>\n" if work.config.sign_off else ""
        commit = turn.repository.commit(tree, parents, turn.redact(message) + trailer, bot.login, bot.email)
        return turn.clone.publish(commit, branch, expected=expected, fork_url=fork_url)

    head, message = turn.clone.fetch_commit(work.head), render.commit_message(turn.run_of(work))
    if not work.rebasing:
        return push([head], message)
    if _all_ours(turn, work.rebasing, head):
        with suppress(RuleRefused):  # A rule against force-pushes may still allow a merge commit.
            return push([work.rebasing], message, expected=head)
    return push([head, work.rebasing], f"Merge {work.destination.base} ({work.rebasing[:12]})\n")


def _all_ours(turn: Turn, base: str, head: str) -> bool:
    """An amended commit keeps its author, so the committer counts too. GitHub signs as itself."""
    login = turn.github.bot.login
    makers = turn.repository.line("log", "--format=%an, %cn", f"{turn.clone.fetch_commit(base)}..{head}")
    return set(makers.splitlines()) <= {f"{login}, {login}", f"{login}, GitHub"}


def _suggest(turn: Turn, work: Work, ending: Ending, pull: Pull, reason: str) -> None:
    assert ending.patch
    if work.rebasing:
        return _settle(work, "refused", reason)
    _settle(work, "suggested", reason)
    repository, run = turn.repository, turn.run_of(work)
    start = tasks.fork_point(turn, pull.base.ref, work.head)
    fix = repository.diff(work.head, ending.patch.tree).decode(errors="replace")
    shown = repository.diff(start, work.head).decode(errors="replace")
    review = render.suggestions(run, fix, shown, work.delivery, turn.redact)
    return pull_text.post_review(turn, pull.number, work.head, review, f"{run.id}:{ending.patch.id}")


def _settle(work: Work, fate: str, reason: str = "") -> None:
    work.delivery = work.delivery.model_copy(update={"patch": fate, "reason": reason})


def _sentence(error: object) -> str:
    cause = str(error).rstrip(".")
    return f"{cause[:1].upper()}{cause[1:]}."
