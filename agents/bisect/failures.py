"""Decides whether a test fails in the same way on two commits, by comparing its two error messages."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from agents.environments import Result
from agents.evidence.command_results import FAILING, by_id, succeeded
from agents.reports.triage import triage_text

WHOLE_COMMAND = ""
"""The test id that is used when the command fails and no test runner reports a failing test."""
MAX_NAMES = 200

# What differs between two runs, or when lines move: paths, addresses, line numbers and durations.
_NOISE = re.compile(r"(?<!\S)\S*/\S*|0x[0-9a-f]+|@[0-9a-f]{5,8}\b|(?::|line )\d+|(?<![\d.])[\d.]+ ?[mµn]?s\b")
_VALUE = re.compile(
    r"""
      '[^'\n]*' | "[^"\n]*"                           # in quotes
    | \[[^\[\]\n]*\] | \{[^{}\n]*\} | <[^<>\n]*>      # in brackets
    | -?\b\d[\w.]*                                    # a number
    | \b(?i:true|false|none|null|nil|undefined|nan)\b
    """,
    re.VERBOSE,
)
_QUOTED_NAME = re.compile(r"""['"][A-Za-z_.]+['"]""")  # One with digits may be a generated id.
_ASSERTION = re.compile(r"\b(?:assert|expect)", re.IGNORECASE)
_NAME = re.compile(r"\b[^\W\d]\w*")


class FailureMatch(Enum):
    """How a run compares with a known failure."""

    PASSES = auto()
    SAME = auto()
    SIMILAR = auto()
    """It failed in the same words, with another value or stack trace."""
    OTHER = auto()
    """It failed in another way, or did not run."""


@dataclass(frozen=True)
class ObservedFailure:
    """How one test, or the whole command, failed in one run."""

    ending: str
    """A test's status, or else the command's exit code or the limit that stopped it."""
    message: str
    file: str | None = None

    def compare(self, other: "ObservedFailure") -> FailureMatch:
        """Decide whether the other failure is this one. In doubt it is `OTHER`, and its commit is skipped."""
        if self.ending != other.ending:
            return FailureMatch.OTHER
        if _without_noise(self.message) == _without_noise(other.message):
            return FailureMatch.SAME
        if self._wording == other._wording and self._may_expect_same_value(other):
            return FailureMatch.SIMILAR
        return FailureMatch.OTHER

    def has_same_headline(self, other: "ObservedFailure") -> bool:
        """True if the two errors read the same, values included. Their stack traces may differ."""
        return _without_noise(self.headline) == _without_noise(other.headline)

    @property
    def names(self) -> set[str]:
        """The names in the error, one of which the code may lack. Empty for a failed assertion."""
        if _ASSERTION.search(self.headline) and not self._is_exception:
            return set()
        return set(_NAME.findall(self.headline)[:MAX_NAMES])

    @property
    def summary(self) -> str:
        """One line on what went wrong.

        It is the first line of a test's message. For a command, it is the first error that triage can place
        in a file, or else the last line of its output.
        """
        lines = self.headline.splitlines() or [self.ending]
        if self.ending == "failed":
            return lines[0]
        for failure in triage_text(self.message).failures:
            if failure.path and failure.message:
                return failure.message.partition("\n")[0]
        return lines[-1]

    @cached_property
    def headline(self) -> str:
        """The error without its stack frames, quoted source and diffs, which are indented or come later."""
        lines = [line for line in self.message.splitlines() if line[:1].strip()]
        return "\n".join(lines[:2] if self.ending == "failed" else lines)

    @cached_property
    def _values(self) -> list[str]:
        """The values that the headline shows, such as the expected and the actual one."""
        return _VALUE.findall(_NOISE.sub("", self.headline))

    @cached_property
    def _words(self) -> list[str]:
        """The headline's words without its values, and without `AssertionError`, which runners often omit."""
        words = _NAME.findall(_VALUE.sub(" ", _NOISE.sub("", self.headline)))
        return [word for word in words if not word.startswith("Assertion")]

    @cached_property
    def _is_exception(self) -> bool:
        """True if the headline names a class of exception other than an assertion's."""
        return any(word.endswith(("Error", "Exception")) and word != "Error" for word in self._words)

    @cached_property
    def _wording(self) -> list[str]:
        """What two similar failures have in common: their words, and the names that an exception quotes."""
        if not self._is_exception:
            return self._words
        return self._words + [value for value in self._values if _QUOTED_NAME.fullmatch(value)]

    def _may_expect_same_value(self, other: "ObservedFailure") -> bool:
        """False if the values show that different assertions failed, as in `2 != 3` and `4 != 5`.

        An assertion prints the value that it expects either first or last.
        """
        if len(self._values) < 2 or len(other._values) < 2:
            return True
        return self._values[0] == other._values[0] or self._values[-1] == other._values[-1]


def _without_noise(text: str) -> list[str]:
    """The text's words, without the paths, addresses, line numbers and durations that vary between runs."""
    return _NOISE.sub("", text).split()


def failures_of(result: Result) -> dict[str, ObservedFailure]:
    """The failures in a run, by test id. A command that fails with no failing test is `WHOLE_COMMAND`."""
    failures = {}
    for case in result.cases or ():
        if case.status in FAILING:
            failures[case.id] = ObservedFailure(case.status, case.message, case.file)
    if not failures and (result.exit_code or result.limit):
        # The output of a command that was stopped varies from run to run, so it is not compared.
        ending = result.limit or f"exit code {result.exit_code}"
        failures[WHOLE_COMMAND] = ObservedFailure(ending, "" if result.limit else result.output)
    return failures


def has_passed(result: Result) -> bool:
    """True if the command succeeded. If its test runner is a known one, a test must have passed too."""
    return succeeded(result) and not (result.blocked or result.limit) and result.ran_tests


def compare_run(result: Result, expected: Mapping[str, ObservedFailure]) -> dict[str, FailureMatch]:
    """Compare a run with each expected failure: by test id, whether it passes, or fails in that way."""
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
