"""A run's status: its kind, headline and state. Every surface shows these, and the run list stores them."""

from enum import StrEnum
from typing import Literal, NamedTuple

from pydantic import BaseModel

from agents.journal import Outcome

Tone = Literal["working", "good", "checked", "open", "answered", "bad", "stopped"]
"""Chooses a headline's colour on a page, and its icon in a comment."""


class Headline(NamedTuple):
    """The few words that sum up a run or a verdict, and the tone in which they are shown."""

    text: str
    tone: Tone


OUTCOMES: dict[Outcome, Headline] = {
    "verified": Headline("Verified", "good"),
    "checked": Headline("Checked", "checked"),
    "unverified": Headline("Not verified", "open"),
    "answered": Headline("Answered", "answered"),
    "failed": Headline("Failed", "bad"),
    "over_budget": Headline("Over budget", "bad"),
    "stopped": Headline("Stopped", "stopped"),
}


class RunState(StrEnum):
    """Whether a run is working, is waiting for a person, or is over."""

    WORKING = "working"
    IN_CONFLICT = "in conflict"
    AWAITING_ANSWER = "waiting for an answer"
    AWAITING_APPLY = "waiting for apply"
    FINISHED = "finished"
    MERGED = "merged"
    CLOSED = "closed"

    @property
    def needs_person(self) -> bool:
        """True if the run waits for someone to resolve a conflict, answer a question or apply a patch."""
        return self in (RunState.IN_CONFLICT, RunState.AWAITING_ANSWER, RunState.AWAITING_APPLY)


class RunStatus(BaseModel, frozen=True):
    """A run's kind, headline and state."""

    kind: str
    branch: str | None = None
    """The branch that a backport is for."""
    headline: str
    tone: Tone
    state: RunState

    @property
    def label(self) -> str:
        """The kind of run, for a reader: `Review`, `Backport to release/2.x`."""
        return self.kind.capitalize() + (f" to {self.branch}" if self.branch else "")
