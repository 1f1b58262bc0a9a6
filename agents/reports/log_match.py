"""A failure that a parser found in a log."""

from dataclasses import dataclass
from enum import IntEnum


class MatchWeight(IntEnum):
    """How surely a match shows that the code is at fault. Lower is surer."""

    TEST = 0
    DIAGNOSTIC = 1  # from a compiler, a linter or a formatter
    VERDICT = 2  # a tool's own summary: tests failed, too little coverage, a stale lock file
    CRASH = 3  # an exception, which a network or a missing secret can cause too
    ERROR = 4  # any other line that mentions an error


@dataclass(slots=True)
class LogMatch:
    """A block of log lines that a parser recognised as a failure, with the test and location it names."""

    weight: MatchWeight
    offset: int  # of `block` in its step's output
    block: str  # whole lines
    lead: int = 0  # where in `block` the line that was recognised starts
    test: str | None = None
    path: str | None = None
    line: int | None = None
    message: str | None = None

    @property
    def start(self) -> int:
        """The offset, in its step's output, of the line within the block that the parser recognised."""
        return self.offset + self.lead

    @property
    def key(self) -> tuple[object, ...]:
        """The test, path, line and message, which together identify a duplicate match."""
        return (self.test, self.path, self.line, self.message)
