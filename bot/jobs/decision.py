"""Decides what a routed comment does. `decide` is a pure function: the dispatcher does the I/O around it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from bot.jobs.authorize import AuthorizedComment
from bot.jobs.pinned_commits import CLOSED
from bot.jobs.thread_state import RunRecord
from bot.lifecycle import REPORTING, Goal, find_run

REMARKS = ("change", "answer", "address_review")
"""These begin a repair or are feedback. They are collected, so that a burst of them makes one revision."""


class NextAction(Enum):
    """What the dispatcher is to do with a comment."""

    REPAIR = auto()  # Begin a new run.
    FEEDBACK = auto()  # Give it to `record`.
    JOB = auto()  # Hand it to the command `job`, such as `review`.
    WAIT = auto()  # Leave it in the inbox.
    REFUSE = auto()  # Reply with `reason`.
    IGNORE = auto()


@dataclass(frozen=True)
class Decision:
    """The action to take for a comment, with the run, command or reason that it needs."""

    do: NextAction
    record: RunRecord | None = None
    """For feedback, its run. For a repair, the review or reproduction whose tests it starts from, if any."""
    job: str = ""
    reason: str = ""


@dataclass(frozen=True)
class DecisionFacts:
    """The state of the thread that `decide` needs, besides the comment itself."""

    runs: Sequence[RunRecord] = ()  # The one that worked most recently is last.
    slug: str = "remend"
    behind_remarks: bool = False  # Earlier remarks are still in the inbox.
    closed_pulls: Collection[int] = ()
    base: str | None = None  # The existing branch that the comment names as its target.
    pull_branches: Sequence[str] = ()  # The base and head of the pull request that it is written on.

    @property
    def active(self) -> RunRecord | None:
        """The run that is working or reporting, or None."""
        return self.runs[-1] if self.runs and self.runs[-1].active else None

    @property
    def latest(self) -> RunRecord | None:
        """The most recent run other than a verify run, which has no agent to take a remark; or None."""
        return next((record for record in reversed(self.runs) if record.goal != Goal.VERIFY), None)


WAIT, IGNORE = Decision(NextAction.WAIT), Decision(NextAction.IGNORE)


def decide(comment: AuthorizedComment, facts: DecisionFacts) -> Decision:
    """Decide whether a comment starts a repair or a command, is feedback, waits, is refused or ignored.

    `stop` does not come here: it overtakes the inbox.
    """
    action, active = comment.route.action, facts.active
    message = comment.message
    if message.source == "review" and not message.command.text and action not in REMARKS:
        return IGNORE  # The events of its comments deal with it.
    if reason := _refusal(comment, facts):
        return Decision(NextAction.REFUSE, reason=reason)
    job = "reporter_answer" if message.command.name == "answer" else action
    if job == "none":
        return IGNORE
    if active and active.state == REPORTING:
        return WAIT
    if job in REMARKS:
        decision = _for_remark(comment, facts)
    elif job == "plan" and (record := find_run(facts.runs, message.number)) and record.planning:
        decision = Decision(NextAction.FEEDBACK, record)
    else:
        decision = Decision(NextAction.JOB, job=job)
    if decision.do == NextAction.REFUSE or job == "help":
        return decision
    joins_in = (
        active and decision.do == NextAction.FEEDBACK and decision.record is active and not active.set_aside
    )
    return WAIT if facts.behind_remarks or (active and not joins_in) else decision


def _refusal(comment: AuthorizedComment, facts: DecisionFacts) -> str:
    """Return the reply that refuses an unreadable, misspelt or unclear request, or "" if it is fine."""
    command, route, mention = comment.message.command, comment.route, f"@{facts.slug}"
    if comment.reading.failure and route.action == "none":
        return (
            f"Remend could not read that request, so nothing is pushed: {comment.reading.failure}. "
            f"Ask again, or write a command with no other words. `{mention} help` lists them."
        )
    if command.name == "typo":
        return f"Did you mean `{mention} {command.target}`? Nothing was done."
    if route.action == "apply" and (command.name != "apply" or route.hold):
        return f"Nothing was pushed. To push the patch as it stands, write only `{mention} apply`."
    if route.action == "remember" and route.hold:
        return f"That would push a branch. To go ahead, write `{mention} remember:` and the line."
    return ""


def _for_remark(comment: AuthorizedComment, facts: DecisionFacts) -> Decision:
    """Decide whether a free-text remark is feedback, starts new work, or is refused.

    It is refused on a closed pull request, or if it is meant for another branch than the pull request's.
    """
    message, base = comment.message, facts.base
    side_run = _side_run_addressed(comment, facts)
    if message.on_pull and not message.open and not (side_run and side_run.goal == Goal.BACKPORT):
        return Decision(NextAction.REFUSE, reason=CLOSED)
    if side_run:
        return Decision(NextAction.FEEDBACK, side_run)
    if base and facts.pull_branches:  # Nothing that is meant for another branch is pushed to this one.
        if base not in facts.pull_branches and comment.route.action != "answer":
            backport = f"`@{facts.slug} backport {base}`"
            against = f"This pull request is against `{facts.pull_branches[0]}`."
            return Decision(NextAction.REFUSE, reason=f"{against} To carry it to `{base}`, write {backport}.")
        base = None
    return _repair_or_feedback(comment, facts, base)


def _repair_or_feedback(comment: AuthorizedComment, facts: DecisionFacts, base: str | None) -> Decision:
    """Decide whether a remark is feedback on an existing run, or starts a new repair or review.

    With `base`, only runs against that branch count. Feedback for a closed pull request is refused.
    """
    message = comment.message
    if review := _review_to_fix(comment, facts):
        return Decision(NextAction.REPAIR, review)
    steers = message.command.name == "steer"
    runs = [each for each in facts.runs if base in (None, each.destination.base)]
    record = find_run(runs, message.number, lambda each: comment.note and each.run == comment.note[0])
    if record and record.pull in facts.closed_pulls:
        if message.on_pull or (steers and not base):
            return Decision(NextAction.REFUSE, reason=CLOSED)
    elif record:
        # On a person's pull request, a request after the last one was served is a new run.
        is_new = record.done or comment.route.action == "address_review"
        if record.own or record.active or steers or comment.note or not is_new:
            return Decision(NextAction.FEEDBACK, record)
    if message.on_pull and message.command.target == "review":
        return Decision(NextAction.JOB, job="review")
    latest = facts.latest
    follows_reproduction = latest and latest.goal == Goal.REPRODUCE and not message.on_pull
    return Decision(NextAction.REPAIR, latest if follows_reproduction else None)


def _side_run_addressed(comment: AuthorizedComment, facts: DecisionFacts) -> RunRecord | None:
    """Return the review, reproduction or backport run that a remark is meant for, or None.

    That is the read-only run whose review comment it asks about, or else the latest run here if the remark
    addresses it: by naming its agent, by a question on a reproduction, or by steering a backport that has no
    pull request yet.
    """
    message, target = comment.message, comment.message.command.target or ""
    only_asks = comment.route.action == "answer"
    if review := _review_replied_to(comment, facts):
        return review if only_asks or target.startswith("review") else None
    record = facts.latest
    if not record or comment.note or record.comment.number != message.number:
        return None
    is_for_it = {
        Goal.REVIEW: target.startswith("review"),
        Goal.BACKPORT: not record.pull and (message.command.name == "steer" or not message.open),
        Goal.REPRODUCE: target.startswith("reproducer") or only_asks,
    }
    return record if is_for_it.get(record.goal) else None


def _review_to_fix(comment: AuthorizedComment, facts: DecisionFacts) -> RunRecord | None:
    """Return the review run whose findings the comment asks to fix, or None.

    The comment is a reply to one of the review's comments, or comes right after the review.
    """
    if review := _review_replied_to(comment, facts):
        return review
    message, route, record = comment.message, comment.route, facts.latest
    if not record or (record.goal, record.pull) != (Goal.REVIEW, message.number) or message.reply_to:
        return None
    is_about_it = route.fixes_review is not False and message.command.name != "steer"
    return record if is_about_it and route.action != "answer" and message.command.text else None


def _review_replied_to(comment: AuthorizedComment, facts: DecisionFacts) -> RunRecord | None:
    """Return the read-only run that posted the review comment that this one replies to, or None."""
    run = comment.note[0] if comment.note else None
    return next((each for each in facts.runs if each.run == run and each.read_only), None)
