"""Holds the result of a bisection, as it is printed and stored in the journal."""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, ConfigDict

from agents.evidence.record import redact_values

Outcome = Literal[
    "broken",  # the culprit was found
    "fixed",  # the test passes now, and the commit that fixed it was found
    "passes",  # the test passes now
    "no_good_commit",
    "range",  # commits that cannot be tested hide the culprit
    "flaky",
    "shallow",
    "dependency",  # the test's result changes with the dependencies, and not with the code
    "cannot_run",
    "limit",
]
Verdict = Literal["passes", "fails", "skipped"]


class _BisectionModel(BaseModel):
    model_config = ConfigDict(frozen=True)


class CommitInfo(_BisectionModel):
    """The commit that a bisection names. Its message and author are untrusted text."""

    id: str
    author: str
    date: str
    message: str
    pull: int | None = None
    """The number of the pull request that brought it in, if a commit's subject says so."""

    @property
    def short_id(self) -> str:
        return self.id[:7]

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


class TestedCommit(_BisectionModel):
    """A commit on which the test ran, with its verdict."""

    id: str
    verdict: Verdict
    reason: str = ""
    """Why it was skipped."""


class Bisection(_BisectionModel):
    """How a bisection ended, and what its answer rests on."""

    outcome: Outcome
    cause: str
    """The outcome in a sentence or two, for users."""
    commit: CommitInfo | None = None
    """The commit that broke the test, or that fixed it."""
    suspects: tuple[str, ...] = ()
    """The commits that may be the answer, newest first, if a limit or skipped commits ended the search."""
    tests: tuple[str, ...] = ()
    """The ids of the tests that the answer is about. Empty if the command gives only an exit code."""
    test_files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    tested: tuple[TestedCommit, ...] = ()
    seconds: float = 0

    @property
    def culprit(self) -> CommitInfo | None:
        return self.commit if self.outcome == "broken" else None

    @property
    def fixed_by(self) -> CommitInfo | None:
        return self.commit if self.outcome == "fixed" else None

    def redacted(self, redact: Callable[[str], str]) -> "Bisection":
        """A copy in which `redact` has removed the secrets from every text."""
        return Bisection.model_validate(redact_values(self.model_dump(mode="json"), redact))
