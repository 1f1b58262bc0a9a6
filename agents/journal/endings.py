"""The journal entries that end or resume a request, and the patch that an ending holds."""

from typing import Literal

from agents.evidence.record import FailingTest
from agents.journal.base import DatedEntry, JournalModel

Outcome = Literal["verified", "checked", "unverified", "answered", "failed", "over_budget", "stopped"]


class Patch(JournalModel):
    """A finished patch: its base commit, resulting git tree, commit message and diff."""

    baseline: str
    tree: str
    title: str
    summary: str
    diff: str
    exact_diff: str | None = None
    """Where `diff` lost bytes that are not UTF-8: the same change in git's binary form."""

    @property
    def id(self) -> str:
        """The patch's short id: the first seven characters of its tree hash."""
        return self.tree[:7]


class DroppedChange(JournalModel):
    """A part of an earlier patch that a revision no longer has, and did not replace."""

    path: str
    whole_file: bool
    """The revision has nothing left of the earlier patch's change to this file."""
    lines: list[str] = []
    """As the earlier patch's diff had them, each after its `+` or `-`. Empty for a binary file."""


class RevisionDiff(JournalModel):
    """What a revision itself changed. People's commits and moves of the base are left out."""

    since: str
    """The step of the patch that it is compared with: the one on the branch, or else the last one."""
    paths: list[str]
    diff: str
    dropped: list[DroppedChange] = []


class Ending(DatedEntry):
    """How a request ended. Feedback can always start the run again."""

    kind: Literal["ending"] = "ending"
    outcome: Outcome
    cause: str
    next_step: str
    step: str | None
    agent: str
    """The agent that was working when the request ended."""
    patch: Patch | None = None
    revised: RevisionDiff | None = None
    """How `patch` differs from the one before it. None for a first patch."""
    answer: str | None = None
    question: str | None = None
    """What Self-Fix asks when it gives up."""
    test: FailingTest | None = None
    """The failing test that `reproduce` wrote."""
    is_plan: bool = False
    """`answer` is a plan."""
    interrupted: bool = False
    """A limit or an error ended Self-Fix early, and `patch` is the best one so far."""


def was_cut_short(ending: Ending) -> bool:
    """Whether a stop, a limit or an error caused the ending, so that the run can be resumed.

    A failure that asks a question needs an answer instead.
    """
    if ending.interrupted or ending.outcome in ("stopped", "over_budget"):
        return True
    return ending.outcome == "failed" and not ending.question


class Resume(DatedEntry):
    """Withdraws the last ending, which cut the work short, so its round continues with a new budget."""

    kind: Literal["resume"] = "resume"
    reopens: str | None = None
    """The step whose tool calls that ending kept from running. They run now."""
    forgives: str | None = None
    """The step of an agent's last unusable reply. Replies up to it no longer count towards the limit."""
