"""The failed checks of one commit, and how their failures compare with those of another."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from agents.reports.triage import Failure, Triage, combine
from agents.text.hashes import short_hash

_TITLE_CHECK = re.compile(
    r"(?i)commit.?lint|gitlint|conventional.?commit|semantic.(?:pull|pr\b)|\b(?:pr|pull.request|commit).?(?:title|message)"
)
_TITLE_FAULT = re.compile(r"\[(?:type|subject|scope|header)-[a-z-]+\]|found in pull request title")


@dataclass(frozen=True)
class FailedCheck:
    """One failed CI check of a commit, with the triage of its log or report."""

    name: str
    triage: Triage
    telling: bool  # It has more detail than a line such as "The build failed".
    workflow_run: int = 0
    attempt: int = 0  # Of that run. Both are 0 for a check that cannot be run again.

    @property
    def keys(self) -> set[str]:
        """Hashes that identify the check's failures across commits.

        If no failure names a test or a file, the one key is the hash of the check's name.
        """
        return {_key(failure) for failure in located(self.triage)} or {_failure_hash(self.name)}

    def without(self, known: Collection[str]) -> "FailedCheck | None":
        """Return a copy without the failures whose keys are in `known`, or None if none is new."""
        if not self.keys.difference(known):
            return None
        failures = tuple(failure for failure in self.triage.failures if _key(failure) not in known)
        return replace(self, triage=self.triage.model_copy(update={"failures": failures}))


@dataclass
class FailedChecks:
    """All the failed CI checks of one commit."""

    checks: list[FailedCheck]
    notes: list[str] = field(default_factory=list)  # What could not be read, and why.

    @property
    def names(self) -> list[str]:
        """The names of the failed checks, in order, without duplicates."""
        return list(dict.fromkeys(check.name for check in self.checks))

    @property
    def keys(self) -> set[str]:
        """Hashes that identify the failures of all the checks across commits."""
        return {key for check in self.checks for key in check.keys}

    @property
    def telling(self) -> bool:
        """Whether any check gave more detail than a line such as "The build failed"."""
        return any(check.telling for check in self.checks)

    @property
    def about_titles(self) -> bool:
        """Whether the checks object only to a commit's or pull request's title, and to no file."""
        return bool(self.checks) and all(
            _TITLE_CHECK.search(check.name)
            or (not located(check.triage) and _TITLE_FAULT.search(check.triage.excerpt))
            for check in self.checks
        )

    @property
    def triage(self) -> Triage:
        """The checks' triages combined into one, with those that name failed tests first.

        A check with no details is left out, unless none has details.
        """
        triages = [check.triage for check in self.checks if check.telling or not self.telling]
        # The first one's command is taken, and it has to be the one that runs the failing tests.
        return combine(sorted(triages, key=lambda triage: not any(each.test for each in triage.failures)))

    def without(self, known: Collection[str]) -> "FailedChecks":
        """Return a copy without the failures whose keys are in `known`. A check with no new one goes."""
        return FailedChecks([new for check in self.checks if (new := check.without(known))], self.notes)

    def shared_with(self, other: "FailedChecks") -> set[str]:
        """Return the keys of the fixable failures in `other`, to discount from these checks.

        If a check gave no details on either side, all failures here under that check's name count as shared.
        """
        shared = set[str]()
        for theirs in other.checks:
            if theirs.triage.fixable:
                ours = FailedChecks([check for check in self.checks if check.name == theirs.name])
                comparable = theirs.telling and all(check.telling for check in ours.checks)
                shared |= theirs.keys if comparable else ours.keys
        return shared


def located(triage: Triage) -> list[Failure]:
    """Return the triage's failures that name a test or a file."""
    return [failure for failure in triage.failures if failure.test or failure.path]


def tells(triage: Triage) -> bool:
    """Whether a triage is informative: it names an unfixable cause, a failed test or a file."""
    return bool(triage.kind or located(triage))


def _key(failure: Failure) -> str:
    """Return a hash that identifies a failure across commits: of its test id, or else of its signature."""
    return _failure_hash(failure.test.replace("\\", "/") if failure.test else failure.signature)


def _failure_hash(text: str) -> str:
    """Return the 12-character hash that serves as a failure's key."""
    return short_hash(text, 12)
