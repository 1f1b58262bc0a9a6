"""Proves the fix of a flaky test, by repeats on both trees.

The test runs on the old code until it has failed `FAILURES` times. It must then pass as many runs as that
took on the new code. If the change made no difference, the chance of this is at most 2 ** -FAILURES,
whatever the test's rate of failure.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agents.evidence.command_results import FAILING, with_status

if TYPE_CHECKING:
    from agents.environments import Result

FAILURES = 7
MAX_RUNS, MAX_SECONDS = 100, 300.0
MAX_SEARCH_RUNS, MAX_SEARCH_SECONDS = 20, 30.0


@dataclass(frozen=True)
class Repeats:
    """How often a flaky test ran and failed, before and after a change."""

    runs_before: int
    failures_before: int
    runs_after: int = 0
    failures_after: int = 0

    @property
    def proves_fix(self) -> bool:
        """True if the test failed at least `FAILURES` times before the change, and never after it."""
        return self.failures_before >= FAILURES and not self.failures_after

    def __str__(self) -> str:
        before = f"failed {self.failures_before} of {self.runs_before} runs before"
        return (
            f"{before}, and {self.failures_after} of {self.runs_after} after" if self.runs_after else before
        )


def find_failure(first: Result, run: Callable[[int], Result]) -> Result | None:
    """Repeat a passing run until a test fails, and return that run. None if none does within the limits.

    `run` gets the number of the attempt.
    """
    spent = first.seconds
    for attempt in range(1, MAX_SEARCH_RUNS):
        if spent + first.seconds > MAX_SEARCH_SECONDS:
            break
        result = run(attempt)
        if result.blocked or result.limit:
            break
        if with_status(result, *FAILING):
            return result
        spent += result.seconds
    return None


def count_failures(run_before: Callable[[], Result], run_after: Callable[[], Result], name: str) -> Repeats:
    """Repeat the named test on both trees, and count its runs and failures.

    It runs after the change only if it failed often enough before. Then anything but a pass is a failure.
    """
    runs, failures, spent = 0, 0, 0.0
    while failures < FAILURES and runs < MAX_RUNS and spent < MAX_SECONDS:
        result = run_before()
        runs, spent = runs + 1, spent + result.seconds
        failures += name in with_status(result, *FAILING)
    if failures < FAILURES:
        return Repeats(runs, failures)
    for done in range(1, runs + 1):
        if name not in with_status(run_after(), "passed"):
            return Repeats(runs, failures, done, 1)
    return Repeats(runs, failures, runs, 0)
