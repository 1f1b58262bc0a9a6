"""Runs one bisection: checks the test, finds a good commit, searches the history and confirms the answer."""

import threading
import time
from collections.abc import Callable, Sequence

from agents.bisect import commits
from agents.bisect.failures import WHOLE_COMMAND, FailureMatch, ObservedFailure, compare_run, failures_of
from agents.bisect.judge import CommitJudge
from agents.bisect.record import Bisection, Outcome
from agents.bisect.runner import CommitRunner, LimitReached, SearchLimits
from agents.bisect.search import HistorySearch
from agents.bisect.transplant import Transplant
from agents.environments import Environment, Result
from agents.evidence.command_results import blocker, with_status
from agents.evidence.record import name_some
from agents.evidence.reproducer import NOT_FOUND
from agents.text import printable

MAX_LISTED = 50
_SHALLOW = "This clone is shallow, so it lacks the history to search. Run `git fetch --unshallow`."


def bisect(
    environment: Environment,
    tree: str,
    command: str,
    *,
    good: str | None = None,
    first_run: Result | None = None,
    limits: SearchLimits | None = None,
    is_quick: bool = False,
    progress: Callable[[str], None] = lambda line: None,
    on_good_commit: Callable[[], None] = lambda: None,
    cancel: threading.Event | None = None,
    fetch: Callable[[str], None] = lambda commit: None,
) -> Bisection:
    """Find the ancestor of the environment's baseline that broke the test, or that fixed it.

    `tree` is the baseline with the test's files, and `first_run` the test's result there, if it is known.
    A quick search tries only a few recent releases for a good commit, and looks for no fix.
    `fetch` gets a commit's files in a partial clone. Raises `Cancelled` once `cancel` is set.
    """
    repository, started = environment.repository, time.monotonic()
    tip = repository.resolve(environment.baseline)
    if commits.is_shallow(repository, tip):
        return Bisection(outcome="shallow", cause=_SHALLOW)
    transplant = Transplant(repository, tip, tree, command)
    runner = CommitRunner(environment, command, limits or SearchLimits(), cancel or threading.Event(), fetch)
    judge = CommitJudge(runner, transplant, progress)
    bisector = _Bisector(environment, runner, judge, transplant, progress, on_good_commit, is_quick)
    if first_run and first_run.tree != transplant.tree:
        first_run = None  # It ran with uncommitted edits that the search leaves out.
    found = bisector.run(good, first_run)
    notes = []
    if transplant.left_out:
        paths = printable(name_some(transplant.left_out))
        notes.append(f"Uncommitted edits that are not tests were left out: {paths}.")
    details = {
        "tests": tuple(filter(None, judge.expected))[:MAX_LISTED],
        "test_files": tuple(map(printable, transplant.files[:MAX_LISTED])),
        "notes": (*found.notes, *notes),
        "tested": judge.tested,
        "seconds": round(time.monotonic() - started, 1),
    }
    return found.model_copy(update=details)


class _Bisector:
    """Takes a bisection through its steps, and puts each way that it can end into words."""

    def __init__(
        self,
        environment: Environment,
        runner: CommitRunner,
        judge: CommitJudge,
        transplant: Transplant,
        progress: Callable[[str], None],
        on_good_commit: Callable[[], None],
        is_quick: bool,
    ) -> None:
        self._repository = environment.repository
        self._tip = self._repository.resolve(environment.baseline)
        self._runner, self._judge, self._transplant = runner, judge, transplant
        self._progress, self._on_good_commit, self._is_quick = progress, on_good_commit, is_quick
        self._search = HistorySearch(self._repository, judge, "fails", is_quick)
        self._notes: list[str] = []

    def run(self, good: str | None, first_run: Result | None) -> Bisection:
        """Run the test at the tip. Then search for the culprit if it fails, or for the fix if it passes."""
        try:
            self._progress(f"Running the test at {self._tip[:7]}")
            with self._runner.at(self._tip) as run:
                now = first_run or run(self._transplant.tree)
                if reason := _why_not_run(now):
                    return self._result("cannot_run", reason)
                failures = self._failures_to_follow(now, run)
            return self._find_culprit(now, failures, good) if failures else self._find_fix(now, good)
        except LimitReached as limit:
            suspects = self._search.suspects(self._search.earliest) if self._search.earliest else []
            cause = f"The search was stopped at its limit of {limit}."
            return self._result(
                "limit", f"{cause} {self._describe_range(suspects)}" if suspects else cause, suspects
            )

    def _failures_to_follow(self, now: Result, run: Callable[[str], Result]) -> dict[str, ObservedFailure]:
        """The failures to search for: those that the uncommitted tests add, or else all of them."""
        failures, committed = failures_of(now), self._repository.tree_of(self._tip)
        if len(failures) < 2 or now.tree == committed:
            return failures
        new_failures = {}
        for name, match in compare_run(run(committed), failures).items():
            if match is not FailureMatch.SAME:
                new_failures[name] = failures[name]
        return new_failures or failures

    def _find_culprit(self, now: Result, failures: dict[str, ObservedFailure], good: str | None) -> Bisection:
        """Find a commit at which the failing tests pass, and then the commit that broke them."""
        self._transplant.focus_on(case for case in now.cases or () if case.id in failures)
        self._judge.expect(failures)
        self._judge.record(self._tip, now)
        # A quick search mostly finds no good commit, so it repeats the test only to confirm a culprit.
        if not self._is_quick and not self._judge.is_steady(self._tip):
            return self._flaky(self._tip)
        self._progress("Looking for a commit at which the test passes")
        has_good = self._find_good(good)
        if not has_good and self._transplant.drop_programs():
            self._judge.forget_all_but(self._tip)
            has_good = self._find_good(good)
        if not has_good:
            return self._result("no_good_commit", self._why_no_good(good))
        self._on_good_commit()
        return self._narrow_and_confirm()

    def _find_good(self, good: str | None) -> bool:
        """Look for a commit at which the failing tests pass. Returns whether there is one.

        If only some of them pass anywhere, the search goes on with those, and a note names the others.
        """
        if good and self._judge.observe(good).verdict == "passes":
            return True
        if not good and self._search.find_before(self._tip):
            return True
        passing = max(map(self._judge.passing_tests, self._judge.observed), key=len)
        if passing:
            others = [name for name in self._judge.expected if name not in passing]
            self._notes.append(f"These tests fail too, and no good commit was found: {name_some(others)}.")
            self._judge.expect({name: self._judge.expected[name] for name in passing})
        return bool(passing)

    def _why_no_good(self, good: str | None) -> str:
        """The message for a search that found no good commit, or whose given one is not good."""
        if good:
            seen = self._judge.observed[good]
            what = "fails there too" if seen.verdict == "fails" else "cannot run there as it does now"
            return f"No good commit: {good[:7]} was given as good, but the test {what}."
        earlier = [seen.verdict for commit, seen in self._judge.observed.items() if commit != self._tip]
        if not earlier:
            return "No good commit: the test fails at the first commit, and there is no earlier one."
        return (
            f"No good commit was found. Of {len(earlier)} earlier commits that were tried, the test fails "
            f"at {earlier.count('fails')} and cannot run as it does now at {earlier.count('skipped')}."
        )

    def _find_fix(self, now: Result, good: str | None) -> Bisection:
        """For a test that passes now, find a commit at which it fails, and then the commit that fixed it."""
        self._transplant.focus_on(now.cases or ())
        self._judge.passing_now = set(with_status(now, "passed")) if now.cases else {WHOLE_COMMAND}
        self._judge.record(self._tip, now)
        if not self._judge.is_steady(self._tip):
            return self._flaky(self._tip)
        if good or self._is_quick:
            return self._result("passes", "The test passes now, so there is no culprit.")
        self._progress("The test passes now. Looking for a commit at which it fails")
        self._search = HistorySearch(self._repository, self._judge, "passes", is_quick=False)
        if not (bad := self._search.find_before(self._tip)):
            return self._result("passes", "The test passes now, and no commit was found at which it fails.")
        self._judge.expect(self._judge.fixed_since(bad, self._judge.observed[bad].result))
        return self._narrow_and_confirm()

    def _narrow_and_confirm(self) -> Bisection:
        """Bisect to the commit at which the verdict changes, and confirm it there and on each parent."""
        self._progress("Bisecting")
        first = self._search.narrow(self._tip)
        parents = commits.parents_of(self._repository, first)
        opposite_parents = [
            each for each in parents if self._judge.observe(each).verdict == self._search.before
        ]
        self._progress(f"Confirming on {first[:7]} and its parent")
        for commit in [first, *opposite_parents]:
            if not self._judge.is_steady(commit):
                return self._flaky(commit)
        if not parents or opposite_parents != parents:
            return self._unconfirmed(first)
        if not all(self._judge.holds_with_versions_of(parent, first) for parent in parents):
            cause = (
                f"The test's result changes at {first[:7]}, but so do the dependency versions, and with "
                "those its parent has the same result. A dependency is the cause, and no commit."
            )
            return self._result("dependency", cause)
        parent_ids = " and ".join(parent[:7] for parent in parents)
        at_parents = f"its parents {parent_ids}" if len(parents) > 1 else f"its parent {parent_ids}"
        if self._search.now == "fails":
            if error := self._judge.differing_error(first):
                note = f"At {first[:7]} the test fails with other values than it does now: {printable(error)}"
                self._notes.append(note)
            found = self._result("broken", f"The test fails at {first[:7]}, and passes at {at_parents}.")
        else:
            cause = f"The test passes now. It passes at {first[:7]}, and fails at {at_parents}."
            found = self._result("fixed", cause)
        return found.model_copy(update={"commit": commits.commit_info(self._repository, first, self._tip)})

    def _unconfirmed(self, first: str) -> Bisection:
        """The result when the search ends at `first` but cannot name it, as when its parent was skipped."""
        opening = "The test passes now. " if self._search.now == "passes" else ""
        if suspects := self._search.suspects(first):
            cause = f"{opening}Some commits were skipped, since the test cannot run there as it does now."
            return self._result("range", f"{cause} {self._describe_range(suspects)}", suspects)
        if self._search.now == "passes":
            return self._result(
                "passes", f"{opening}No commit before {first[:7]} was found at which it fails."
            )
        return self._result(
            "no_good_commit", f"No good commit was found before {first[:7]}, where it fails too."
        )

    def _describe_range(self, suspects: Sequence[str]) -> str:
        """A sentence that gives the range of these commits, which are listed newest first."""
        what = "culprit" if self._search.now == "fails" else "fix"
        earlier = commits.parents_of(self._repository, suspects[-1])
        span = f"{earlier[0][:7]}..{suspects[0][:7]}" if earlier else f"up to {suspects[0][:7]}"
        noun = "commits" if len(suspects) > 1 else "commit"
        return f"The {what} is in the range {span}, among {len(suspects):,} {noun}."

    def _flaky(self, commit: str) -> Bisection:
        """The result for a test whose repeated runs on this commit disagree."""
        return self._result("flaky", f"The test is flaky: its result varies from run to run at {commit[:7]}.")

    def _result(self, outcome: Outcome, cause: str, suspects: Sequence[str] = ()) -> Bisection:
        """Build the bisection's result, with the notes collected so far."""
        listed = tuple(suspects[:MAX_LISTED])
        return Bisection(outcome=outcome, cause=cause, suspects=listed, notes=tuple(self._notes))


def _why_not_run(result: Result) -> str | None:
    """A message on why the command tested nothing, or None if it ran."""
    if problem := blocker(result):
        return f"The test cannot run. {problem.summary}"
    if result.exit_code in NOT_FOUND and not result.cases:
        return "The test cannot run: a program that it needs cannot be found or started."
    ran_nothing = result.cases is not None and all(case.status == "skipped" for case in result.cases)
    if ran_nothing and not result.exit_code and not result.limit:
        return "The command runs no test: none was found, or all were skipped."
    return None
