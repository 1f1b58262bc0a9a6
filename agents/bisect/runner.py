"""Runs the test on one commit after another, each in its own environment, within the limits."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from agents.environments import Environment, Result
from agents.errors import Cancelled

MIN_RUNS, MAX_RUNS = 3, 6
MAX_REPEAT_SECONDS = 15
"""After `MIN_RUNS` runs, a test is repeated only until the repeats have taken this long."""
MIN_TEST_SECONDS, SLOWDOWN = 120, 10
"""On an older commit, the test may take this many times as long as it does now."""


@dataclass(frozen=True)
class SearchLimits:
    """The most time that a bisection may take, and the most commits that it may test."""

    seconds: float = 3600
    commits: int = 100


class LimitReached(Exception):
    """The search has used up its time or its number of commits. The message names the limit."""


class CommitRunner:
    """Runs the test command with any commit's dependencies, and enforces the search's limits."""

    def __init__(
        self,
        environment: Environment,
        command: str,
        limits: SearchLimits,
        cancel: threading.Event,
        fetch: Callable[[str], None],
    ) -> None:
        """Start the clock. `environment` is the tip's, and `fetch` gets a commit in a partial clone."""
        self._environment, self._command = environment, command
        self._limits, self._cancel, self._fetch = limits, cancel, fetch
        self._deadline = _Deadline(limits.seconds, cancel)
        self._commits: set[str] = set()
        self._test_seconds: float | None = None

    @contextmanager
    def at(self, commit: str) -> Iterator[Callable[[str], Result]]:
        """Open this commit's environment, and yield a function that runs the test on a tree in it.

        Raises `LimitReached` at a limit of the search, and `Cancelled` if the caller cancels.
        """
        self._commits.add(commit)
        if len(self._commits) > self._limits.commits:
            raise LimitReached(f"{self._limits.commits} commits")
        try:
            self._check_deadline()
            self._fetch(commit)
            with self._environment.at_commit(commit, self._deadline) as environment:
                yield lambda tree: self._run(environment, tree)
        except Cancelled:
            if self._cancel.is_set():
                raise
            raise LimitReached(f"{max(self._limits.seconds, 0) / 60:.3g} minutes") from None

    def _run(self, environment: Environment, tree: str) -> Result:
        """Run the test once. The first run that finishes sets the timeout for the later ones."""
        result = environment.test(tree, self._command, seconds=self._test_seconds)
        self._check_deadline()
        if self._test_seconds is None and not result.limit:
            allowed = max(MIN_TEST_SECONDS, SLOWDOWN * result.seconds)
            self._test_seconds = min(allowed, environment.sandbox.options.limits.seconds)
        return result

    def _check_deadline(self) -> None:
        if self._deadline.is_set():
            raise Cancelled


def repeats(run: Callable[[str], Result], tree: str) -> Iterator[Result]:
    """Run a test that has run once a few more times, and yield each result. A slow one gets fewer runs."""
    spent = 0.0
    for done in range(1, MAX_RUNS):
        if done >= MIN_RUNS and spent > MAX_REPEAT_SECONDS:
            return
        result = run(tree)
        spent += result.seconds
        yield result


class _Deadline(threading.Event):
    """An event that counts as set once the time is up or `cancel` is set."""

    def __init__(self, seconds: float, cancel: threading.Event) -> None:
        super().__init__()
        self._end, self._cancel = time.monotonic() + seconds, cancel

    def is_set(self) -> bool:
        return self._cancel.is_set() or time.monotonic() > self._end
