"""Says of each commit whether the test passes there, fails as it does now, or cannot tell."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from agents.bisect.failures import FailureMatch, ObservedFailure, compare_run, failures_of, has_passed
from agents.bisect.record import TestedCommit, Verdict
from agents.bisect.runner import CommitRunner, repeats
from agents.bisect.transplant import Transplant
from agents.environments import Result
from agents.evidence.command_results import blocker

MAX_REASON = 200


@dataclass(frozen=True)
class Observation:
    result: Result
    verdict: Verdict
    is_same_failure: bool = False
    """It fails with the very values of the expected failure."""
    reason: str = ""


class CommitJudge:
    def __init__(self, runner: CommitRunner, transplant: Transplant, progress: Callable[[str], None]) -> None:
        self._runner, self._transplant, self._progress = runner, transplant, progress
        self.expected: dict[str, ObservedFailure] = {}
        """How the tests that matter fail, by id. Empty while they pass now and no failure has been seen."""
        self.passing_now: Collection[str] = ()
        """In a search for a fix, the tests that pass at the tip."""
        self.observed: dict[str, Observation] = {}

    @property
    def tested(self) -> tuple[TestedCommit, ...]:
        rows = self.observed.items()
        return tuple(
            TestedCommit(id=commit, verdict=seen.verdict, reason=seen.reason) for commit, seen in rows
        )

    def expect(self, failures: dict[str, ObservedFailure]) -> None:
        """Choose the failures that matter, and judge again the runs that were made."""
        self.expected = failures
        self.observed = {commit: self._read(commit, seen.result) for commit, seen in self.observed.items()}

    def record(self, commit: str, result: Result) -> None:
        self.observed[commit] = self._read(commit, result)

    def forget_all_but(self, commit: str) -> None:
        self.observed = {commit: self.observed[commit]}

    def observe(self, commit: str) -> Observation:
        """Run the test on a commit, once. Each way to put its files there is tried until one tells."""
        if commit in self.observed:
            return self.observed[commit]
        attempts: list[Observation] = []
        with self._runner.at(commit) as run:
            for tree in self._transplant.trees_at(commit):
                if all(tree != attempt.result.tree for attempt in attempts):
                    attempts.append(self._read(commit, run(tree)))
                    if attempts[-1].verdict != "skipped" or attempts[-1].result.limit:
                        break
        self.observed[commit] = seen = attempts[-1]
        self._progress(f"{commit[:7]} {seen.verdict}{f': {seen.reason}' if seen.reason else ''}")
        return seen

    def passing_tests(self, commit: str) -> list[str]:
        matches = compare_run(self.observed[commit].result, self.expected)
        return [name for name, match in matches.items() if match is FailureMatch.PASSES]

    def is_steady(self, commit: str) -> bool:
        """True if repeats on the commit give the verdict that its first run gave."""
        first = self.observed[commit]
        with self._runner.at(commit) as run:
            again = repeats(run, first.result.tree)
            return all(self._read(commit, result).verdict == first.verdict for result in again)

    def holds_with_versions_of(self, commit: str, other: str) -> bool:
        """True if the commit's verdict is the same with the dependency versions that the other one got."""
        mine, theirs = self.observed[commit], self.observed[other]
        if _versions(mine.result) == _versions(theirs.result):
            return True
        with self._runner.at(other) as run:
            return self._read(commit, run(mine.result.tree)).verdict == mine.verdict

    def differing_error(self, commit: str) -> str | None:
        """The error at a failing commit, or None if a test's error there reads exactly as expected."""
        failures = self._expected_among(failures_of(self.observed[commit].result))
        if any(failure.has_same_headline(self.expected[name]) for name, failure in failures.items()):
            return None
        return _reason(failures)

    def fixed_since(self, commit: str, result: Result) -> dict[str, ObservedFailure]:
        """The tests that pass now, and that ran and failed in this result, but not for lack of a name."""
        genuine = {}
        for name, failure in failures_of(result).items():
            has_run = name in self.passing_now and failure.ending != "error"
            if has_run and not self._transplant.lacks(commit, failure.names):
                genuine[name] = failure
        return genuine

    def _read(self, commit: str, result: Result) -> Observation:
        if problem := blocker(result):
            return Observation(result, "skipped", reason=problem.summary[:MAX_REASON])
        failures = failures_of(result)
        if not self.expected:
            if has_passed(result):
                return Observation(result, "passes")
            if self.fixed_since(commit, result):
                return Observation(result, "fails")
        matches = compare_run(result, self.expected)
        if FailureMatch.SAME in matches.values():
            return Observation(result, "fails", is_same_failure=True)
        for name, match in matches.items():
            if match is FailureMatch.SIMILAR and not self._transplant.lacks(commit, failures[name].names):
                return Observation(result, "fails")
        if set(matches.values()) == {FailureMatch.PASSES}:
            return Observation(result, "passes")
        return Observation(result, "skipped", reason=_reason(self._expected_among(failures) or failures))

    def _expected_among(self, failures: dict[str, ObservedFailure]) -> dict[str, ObservedFailure]:
        """The failures of the tests that the search is about."""
        return {name: failure for name, failure in failures.items() if name in self.expected}


def _reason(failures: dict[str, ObservedFailure]) -> str:
    for failure in failures.values():
        return failure.summary[:MAX_REASON]
    return "the test did not run"


def _versions(result: Result) -> list[str]:
    return [problem.summary for problem in result.problems if problem.kind == "dated"]
