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
    name: str
    triage: Triage
    telling: bool  # It has more detail than a line such as "The build failed".
    workflow_run: int = 0
    attempt: int = 0  # Of that run. Both are 0 for a check that cannot be run again.

    @property
    def keys(self) -> set[str]:
        """Identify each failure across commits. One with no test or file is identified by its check."""
        return {_key(failure) for failure in located(self.triage)} or {_failure_hash(self.name)}

    def without(self, known: Collection[str]) -> "FailedCheck | None":
        """This check with only its new failures, or None if it has none."""
        if not self.keys.difference(known):
            return None
        failures = tuple(failure for failure in self.triage.failures if _key(failure) not in known)
        return replace(self, triage=self.triage.model_copy(update={"failures": failures}))


@dataclass
class FailedChecks:
    checks: list[FailedCheck]
    notes: list[str] = field(default_factory=list)  # What could not be read, and why.

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(check.name for check in self.checks))

    @property
    def keys(self) -> set[str]:
        return {key for check in self.checks for key in check.keys}

    @property
    def telling(self) -> bool:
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
        triages = [check.triage for check in self.checks if check.telling or not self.telling]
        # The first one's command is taken, and it has to be the one that runs the failing tests.
        return combine(sorted(triages, key=lambda triage: not any(each.test for each in triage.failures)))

    def without(self, known: Collection[str]) -> "FailedChecks":
        return FailedChecks([new for check in self.checks if (new := check.without(known))], self.notes)

    def shared_with(self, other: "FailedChecks") -> set[str]:
        """The keys of failures that `other` has too. A check with no details is compared as a whole."""
        shared = set[str]()
        for theirs in other.checks:
            if theirs.triage.fixable:
                ours = FailedChecks([check for check in self.checks if check.name == theirs.name])
                comparable = theirs.telling and all(check.telling for check in ours.checks)
                shared |= theirs.keys if comparable else ours.keys
        return shared


def located(triage: Triage) -> list[Failure]:
    return [failure for failure in triage.failures if failure.test or failure.path]


def tells(triage: Triage) -> bool:
    return bool(triage.kind or located(triage))


def _key(failure: Failure) -> str:
    return _failure_hash(failure.test.replace("\\", "/") if failure.test else failure.signature)


def _failure_hash(text: str) -> str:
    return short_hash(text, 12)
