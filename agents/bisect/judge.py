"""Gives each commit a verdict: the test passes there, fails as it does now, or the commit is skipped."""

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
    """One run of the test on a commit, with its verdict."""

    result: Result
    verdict: Verdict
    is_same_failure: bool = False
    """True if the whole message matches the expected failure's, values included."""
    reason: str = ""
    """Why the commit was skipped."""


class CommitJudge:
    """Runs the test on commits, and remembers each one's verdict in `observed`."""

    def __init__(self, runner: CommitRunner, transplant: Transplant, progress: Callable[[str], None]) -> None:
        self._runner, self._transplant, self._progress = runner, transplant, progress
        self.expected: dict[str, ObservedFailure] = {}
        """How the tests that matter fail, by id. Empty while they pass now and no failure has been seen."""
        self.passing_now: Collection[str] = ()
        """In a search for a fix, the tests that pass at the tip."""
        self.observed: dict[str, Observation] = {}

    @property
    def tested(self) -> tuple[TestedCommit, ...]:
        """The verdicts so far, in the order in which the commits were tested."""
        tested = []
        for commit, seen in self.observed.items():
            tested.append(TestedCommit(id=commit, verdict=seen.verdict, reason=seen.reason))
        return tuple(tested)

    def expect(self, failures: dict[str, ObservedFailure]) -> None:
        """Set the failures that the search is about, and judge the earlier runs again by them."""
        self.expected = failures
        self.observed = {
            commit: self._judge_run(commit, seen.result) for commit, seen in self.observed.items()
        }

    def record(self, commit: str, result: Result) -> None:
        """Judge and remember a run that was already made on this commit."""
        self.observed[commit] = self._judge_run(commit, result)

    def forget_all_but(self, commit: str) -> None:
        """Forget every other commit's verdict, so that those commits are tested again."""
        self.observed = {commit: self.observed[commit]}

    def observe(self, commit: str) -> Observation:
        """The commit's verdict, for which the test is run unless it is known already.

        Each way to put the test's files on the commit is tried, until the test passes or fails as expected.
        """
        if commit in self.observed:
            return self.observed[commit]
        tried: set[str] = set()
        with self._runner.at(commit) as run:
            for tree in self._transplant.trees_at(commit):
                if tree in tried:
                    continue
                tried.add(tree)
                seen = self._judge_run(commit, run(tree))
                if seen.verdict != "skipped" or seen.result.limit:
                    break
        self.observed[commit] = seen
        line = f"{commit[:7]} {seen.verdict}"
        self._progress(f"{line}: {seen.reason}" if seen.reason else line)
        return seen

    def passing_tests(self, commit: str) -> list[str]:
        """The ids of the tests that are expected to fail, and that passed on this commit."""
        matches = compare_run(self.observed[commit].result, self.expected)
        return [name for name, match in matches.items() if match is FailureMatch.PASSES]

    def is_steady(self, commit: str) -> bool:
        """Run the test again on a commit a few times. True if the verdict stays the same: it is not flaky."""
        first = self.observed[commit]
        with self._runner.at(commit) as run:
            again = repeats(run, first.result.tree)
            return all(self._judge_run(commit, result).verdict == first.verdict for result in again)

    def holds_with_versions_of(self, commit: str, other: str) -> bool:
        """True if the commit's verdict is the same with the dependency versions that the other one got."""
        mine, theirs = self.observed[commit], self.observed[other]
        if _version_notes(mine.result) == _version_notes(theirs.result):
            return True
        with self._runner.at(other) as run:
            return self._judge_run(commit, run(mine.result.tree)).verdict == mine.verdict

    def differing_error(self, commit: str) -> str | None:
        """The error at a failing commit, or None if a test's error there reads exactly as expected."""
        failures = self._expected_among(failures_of(self.observed[commit].result))
        if any(failure.has_same_headline(self.expected[name]) for name, failure in failures.items()):
            return None
        return _reason(failures)

    def fixed_since(self, commit: str, result: Result) -> dict[str, ObservedFailure]:
        """The failures in this run whose tests pass at the tip.

        A test that did not load, or that fails because the commit lacks a name, is left out.
        """
        genuine = {}
        for name, failure in failures_of(result).items():
            has_run = name in self.passing_now and failure.ending != "error"
            if has_run and not self._transplant.lacks(commit, failure.names):
                genuine[name] = failure
        return genuine

    def _judge_run(self, commit: str, result: Result) -> Observation:
        """Give a run its verdict. A failure that is not like the expected one makes the commit skipped."""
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
    """One line on the first failure, to show why a commit was skipped."""
    for failure in failures.values():
        return failure.summary[:MAX_REASON]
    return "the test did not run"


def _version_notes(result: Result) -> list[str]:
    """The notes that say which date's dependency versions a run used. Empty if it used today's."""
    return [problem.summary for problem in result.problems if problem.kind == "dated"]
