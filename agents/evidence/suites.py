"""Runs the suites that a change can affect: once on the change, and on the baseline as far as needed."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from agents.evidence.change import Change
from agents.evidence.command_results import by_id, only
from agents.evidence.declared_tests import DeclaredTests
from agents.evidence.partial_baseline import PartialBaseline
from agents.evidence.record import GateFinding
from agents.evidence.related_test_files import related_tests
from agents.evidence.tests_in_doubt import baseline_test_files, find_doubts
from agents.evidence.verdict import fault, gap, note, setup_findings

if TYPE_CHECKING:
    from agents.environments import Environment, Result, Suite

CHEAP_SECONDS = 2.0


@dataclass(frozen=True)
class SuiteRun:
    """One suite's results on the baseline and on the change. A test has the same id in both."""

    suite: Suite
    base: Result
    after: Result
    files: Sequence[str] = ()
    """The test files that were asked for, unless it was all of them."""
    cut_short: bool = False
    """It holds only the tests that finished on both trees before the time limit."""
    unasked: frozenset[str] = frozenset()
    """Old tests that pass on the change and were not run on the baseline. `base` has them as passing."""


def on_baseline(environment: Environment, suite: Suite, files: Sequence[str] = ()) -> Result:
    """The result of a suite, or some of its files, on the baseline. An earlier run is reused."""
    return environment.results.observe_suite(environment.baseline, suite, files)


def paths_in_suite(suite: Suite, paths: Sequence[str]) -> list[str]:
    """Those of the paths that are inside the suite's folder."""
    return [path for path in paths if not suite.folder or path.startswith(f"{suite.folder}/")]


class SuiteRunner:
    """Runs each affected suite once. `findings` then says which could not run, or not in full."""

    def __init__(
        self,
        environment: Environment,
        change: Change,
        declared: DeclaredTests,
        progress: Callable[[str], None],
    ) -> None:
        self._environment, self._change, self._declared = environment, change, declared
        self._progress = progress
        self._runs: dict[Suite, list[SuiteRun]] = {}
        self.findings: list[GateFinding] = []

    def run(self) -> list[SuiteRun]:
        """Run the suites that the change affects, then those of dependent projects while time lasts."""
        environment, changed = self._environment, list(self._change.files)
        if environment.sandbox.problem:
            self.findings += setup_findings(environment.problems()[:1])
            return []
        for suite in environment.suites(changed) or environment.suites():
            self._run_suite(suite)
        # The projects that use the changed code get the time of one command between them.
        deadline = time.monotonic() + environment.sandbox.options.limits.seconds
        for suite in environment.discovery.dependent_suites(changed):
            if time.monotonic() > deadline:
                self._skip_dependent(suite, "there was no time left to run it")
            else:
                self._run_suite(suite, is_dependent=True)
        return [run for runs in self._runs.values() for run in runs]

    def _run_suite(self, suite: Suite, is_dependent: bool = False) -> None:
        """Run a suite on the change and, as far as needed, on the baseline, and record the runs.

        A project's first command is used if it works on the change. Otherwise the baseline chooses one. A
        suite that has run already is skipped, and so is a dependent project's that does not run on the
        baseline.
        """
        environment, after = self._environment, None
        if suite in self._runs:  # members may share their workspace's suite
            return
        self._progress(f"Running `{suite.from_root}` on the change")
        if suite.rank == 0 and not environment.results.has_observed(environment.baseline, suite):
            after = self._run_on_change(suite)
            if run := self._with_baseline_in_part(suite, after):
                self.findings += setup_findings(after.problems)
                self._runs[suite] = [run]
                return
            self._progress(f"Running `{suite.from_root}` without the change")
        settled = environment.baseline_tests.choose(suite, observed=True)
        if settled in self._runs:
            return
        if is_dependent and not on_baseline(environment, settled).ran_tests:
            self._skip_dependent(settled, "it does not run even on the baseline")
            return
        runs = self._with_whole_baseline(settled, after if settled == suite else None)
        self._runs[settled] = runs

    def _run_on_change(self, suite: Suite) -> Result:
        """Run the whole suite on the change, and meanwhile parse its test files in a thread."""
        finished = threading.Event()

        def parse(paths: list[str]) -> None:
            for path in paths:
                if finished.is_set():
                    return
                self._declared.in_file(path)

        with ThreadPoolExecutor(1) as beside:
            beside.submit(parse, baseline_test_files(self._change, suite))
            try:
                return self._environment.run_suite(self._change.tree, suite)
            finally:
                finished.set()

    def _with_baseline_in_part(self, suite: Suite, after: Result) -> SuiteRun | None:
        """Complete the suite's run by running only the tests in doubt on the baseline.

        Returns None if the whole suite must run there, or is quick enough to.
        """
        environment, change, declared = self._environment, self._change, self._declared
        doubts = find_doubts(environment, change, declared, suite, after)
        if doubts is None or (doubts and after.seconds <= CHEAP_SECONDS):
            return None
        answer = PartialBaseline(environment, change, declared, suite, after, self._progress).ask(doubts)
        if answer is None:
            return None
        base, unasked = answer
        return SuiteRun(suite, base, after, unasked=unasked)

    def _with_whole_baseline(self, suite: Suite, after: Result | None) -> list[SuiteRun]:
        """Run the whole suite on both trees, reusing `after` if it is given, and return the runs.

        If it hits a limit, and not through the patch's fault, the related tests run instead. After a time
        limit, a second run holds the other tests that finished on both trees. Returns no runs, and records a
        finding, if there is nothing to compare.
        """
        environment, tree = self._environment, self._change.tree
        base = stopped = on_baseline(environment, suite)
        if self._is_blocked(base):
            return []
        if not base.limit:
            after = stopped = after or environment.run_suite(tree, suite)
            if self._is_blocked(after, by_patch=True):
                return []
            if not after.limit:
                return [SuiteRun(suite, self._matched(suite, base, after), after)]
            if "time" not in after.limit or after.seconds > 2 * base.seconds:
                self._blame_for_limit(after)
                return []
        whole = f"`{stopped.command}` is stopped at {stopped.limit}"
        if not (related := self._run_related(suite, whole)):
            return []
        if not (base.cases and "time" in (stopped.limit or "")):
            self.findings.append(note("limit", f"{whole}, so only the tests related to the change ran."))
            return [related]
        after = after or environment.run_suite(tree, suite)
        finished = (by_id(base).keys() & by_id(after).keys()) - by_id(related.after).keys()
        text = f"{whole}, so the tests related to the change ran, and then {len(finished)} more."
        self.findings.append(note("limit", text))
        rest = replace(
            related, base=only(base, finished), after=only(after, finished), files=(), cut_short=True
        )
        return [related, rest]

    def _run_related(self, suite: Suite, whole: str) -> SuiteRun | None:
        """Run only the test files related to the change, on both trees.

        Returns None, and records a finding, if that fails. `whole` says what stopped the whole suite.
        """
        environment, change = self._environment, self._change
        files = paths_in_suite(suite, related_tests(change.repository, change.tree, list(change.files)))
        old = [path for path in files if path in change.repository.entries(change.base)]
        base = on_baseline(environment, suite, old) if old else None
        if not base or base.limit or base.blocked:
            text = f"{whole}, and no smaller set of related tests could be run in its place."
            self.findings.append(gap("limit", text))
            return None
        after = environment.run_suite(change.tree, suite, files=files)
        if after.limit:
            self._blame_for_limit(after)
        if self._is_blocked(after, by_patch=True) or after.limit:
            return None
        return SuiteRun(suite, self._matched(suite, base, after, old), after, files)

    def _matched(self, suite: Suite, base: Result, after: Result, files: Sequence[str] = ()) -> Result:
        """The baseline's result, with its tests renamed to the ids that they have on the change."""
        return self._declared.matched(
            base, after, lambda: self._environment.run_suite(base.tree, suite, files=files)
        )

    def _is_blocked(self, result: Result, by_patch: bool = False) -> bool:
        """Record the result's setup problems as findings, and return whether one blocked the run."""
        self.findings += setup_findings(result.problems, by_patch)
        return result.blocked

    def _blame_for_limit(self, after: Result) -> None:
        """Record a fault: with the patch, the suite hits a sandbox limit."""
        self.findings.append(
            fault("limit", f"With the patch, `{after.command}` is stopped at {after.limit}.")
        )

    def _skip_dependent(self, suite: Suite, why: str) -> None:
        """Record a note that a dependent project's suite was not run, and why."""
        self.findings.append(
            note("not-run", f"`{suite.from_root}` tests code that uses the change, but {why}.")
        )
