"""Compares how a test fails on two commits. It knows no error message: one failure is the other's measure."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import Enum, auto
from functools import cached_property

from agents.environments import Result
from agents.evidence.command_results import FAILING, by_id, succeeded

WHOLE_COMMAND = ""
"""Stands for a test's id where the command fails and no runner reports a failing test."""
MAX_WORDS = 200

# What differs between two runs, or when lines move: paths, addresses, line numbers and durations.
_NOISE = re.compile(r"(?<!\S)\S*/\S*|0x[0-9a-f]+|(?::|line )\d+|(?<![\d.])[\d.]+ ?[mµn]?s\b")
_VALUE = re.compile(r"""'[^'\n]*'|"[^"\n]*"|\[[^\[\]\n]*\]|\{[^{}\n]*\}""")
_ASSERTION = re.compile(r"\b(?:assert|expect)", re.IGNORECASE)
_NAME = re.compile(r"\b[^\W\d]\w*")


class FailureMatch(Enum):
    """How a run compares with a known failure."""

    PASSES = auto()
    SAME = auto()
    SIMILAR = auto()
    """The same kind of failure, with other values."""
    OTHER = auto()
    """It failed in another way, or did not run."""


@dataclass(frozen=True)
class ObservedFailure:
    ending: str
    """A test's status, or else the command's exit code or the limit that stopped it."""
    message: str
    file: str | None = None

    def compare(self, other: "ObservedFailure") -> FailureMatch:
        if self.ending != other.ending:
            return FailureMatch.OTHER
        if _NOISE.sub("", self.message).split() == _NOISE.sub("", other.message).split():
            return FailureMatch.SAME
        if self._exceptions != other._exceptions:
            return FailureMatch.OTHER
        likeness = SequenceMatcher(None, self._wording, other._wording, autojunk=False).ratio()
        return FailureMatch.SIMILAR if likeness >= 0.5 else FailureMatch.OTHER

    @property
    def names(self) -> set[str]:
        """The names in the error. An assertion that failed has none: it got as far as comparing values."""
        if _ASSERTION.search(self.headline) and not self._exceptions:
            return set()
        return set(_NAME.findall(self.headline)[:MAX_WORDS])

    @property
    def summary(self) -> str:
        """One line on what went wrong. A test's message starts with that, and a command's output ends so."""
        lines = self.headline.splitlines() or [self.ending]
        return lines[0] if self.ending == "failed" else lines[-1]

    @cached_property
    def headline(self) -> str:
        """The error itself. Stack frames, quoted source and diffs are indented, or come after it."""
        lines = [line for line in self.message.splitlines() if line[:1].strip()]
        return "\n".join(lines[:2] if self.ending == "failed" else lines)

    @cached_property
    def _wording(self) -> list[str]:
        words = _NAME.findall(_VALUE.sub("", _NOISE.sub("", self.headline)))
        return [word for word in words if not word.startswith("Assertion")][-MAX_WORDS:]

    @cached_property
    def _exceptions(self) -> set[str]:
        """The classes of exception. Runners name an assertion's only at times, so it is left out."""
        return {word for word in self._wording if re.fullmatch(r"\w+(?:Error|Exception)", word)}


def failures_of(result: Result) -> dict[str, ObservedFailure]:
    """What failed in a run, by test id."""
    failures = {}
    for case in result.cases or ():
        if case.status in FAILING:
            failures[case.id] = ObservedFailure(case.status, case.message, case.file)
    if not failures and (result.exit_code or result.limit):
        # What a stopped command had printed by then is chance.
        ending = result.limit or f"exit code {result.exit_code}"
        failures[WHOLE_COMMAND] = ObservedFailure(ending, "" if result.limit else result.output)
    return failures


def has_passed(result: Result) -> bool:
    """True if the command succeeded, and ran a test if a runner reported."""
    return succeeded(result) and not (result.blocked or result.limit) and result.ran_tests


def compare_run(result: Result, expected: Mapping[str, ObservedFailure]) -> dict[str, FailureMatch]:
    """For each expected failure, what became of its test in this run."""
    if result.blocked:
        return dict.fromkeys(expected, FailureMatch.OTHER)
    cases, failures = by_id(result), failures_of(result)
    matches = {}
    for name, failure in expected.items():
        if name in failures:
            matches[name] = failure.compare(failures[name])
        elif name in cases:
            matches[name] = FailureMatch.PASSES if cases[name].status == "passed" else FailureMatch.OTHER
        elif failure.ending == "failed":  # The test is missing.
            matches[name] = FailureMatch.OTHER
        else:
            matches[name] = FailureMatch.PASSES if _has_recovered(result, failure) else FailureMatch.OTHER
    return matches


def _has_recovered(result: Result, failure: ObservedFailure) -> bool:
    """True if a file that did not load, or a command that crashed, now runs its tests and passes them."""
    if not failure.file:
        return has_passed(result)
    statuses = {case.status for case in result.cases or () if case.file == failure.file}
    return statuses - {"skipped"} == {"passed"}
