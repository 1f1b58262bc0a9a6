"""Works out a suite's results on the baseline by running only the tests that are in doubt."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agents.evidence.change import Change
from agents.evidence.command_results import FAILING, by_id
from agents.evidence.declared_tests import DeclaredTests
from agents.evidence.tests_in_doubt import DoubtfulTests, after_listing, is_new_row

if TYPE_CHECKING:
    from agents.environments import CaseResult, Environment, Result, Suite


@dataclass(frozen=True)
class PartialBaseline:
    """Derives a suite's baseline results from its run on the change, plus a few runs on the baseline."""

    environment: Environment
    change: Change
    declared: DeclaredTests
    suite: Suite
    after: Result
    """The suite's run on the change."""
    progress: Callable[[str], None]

    def ask(self, doubts: DoubtfulTests) -> tuple[Result, frozenset[str]] | None:
        """List and run the tests in doubt on the baseline.

        Returns the baseline's results, and the ids of the tests that were not run there and are taken to
        pass. Returns None if the results differ from the change's, which only the whole suite can judge.
        """
        remaining = self._count_tests(doubts)
        if remaining is None:
            return None
        answers = self._run(remaining)
        if answers is None or not self._agree(answers):
            return None
        asked = {case.id for case in remaining.cases} | answers.keys()
        unasked = []
        for case in self.after.cases or ():
            if not (case.id in asked or case.file in remaining.files or is_new_row(self.change, case)):
                unasked.append(case)
        rows = (*answers.values(), *unasked)
        exit_code = int(any(case.status in FAILING for case in rows))
        facts = {"cases": rows, "tree": self.change.base, "exit_code": exit_code, "output": "", "seconds": 0}
        return self.after.model_copy(update=facts), frozenset(case.id for case in unasked)

    def _count_tests(self, doubts: DoubtfulTests) -> DoubtfulTests | None:
        """List the baseline's tests where the runner can, and return the tests that must still run there.

        None means that the whole suite must run on the baseline.
        """
        if not (doubts.anywhere or doubts.uncounted):
            return doubts
        cases = self.after.cases or ()
        if not all(case.listable for case in cases):
            if doubts.anywhere:
                return None
            return DoubtfulTests([*doubts.files, *doubts.uncounted], doubts.cases)
        # A runner takes any file that it is given, so only the whole listing shows which it leaves out.
        is_whole = doubts.anywhere or not {case.file for case in cases}.issuperset(doubts.uncounted)
        self.progress("Listing the tests without the change")
        listing = self.environment.run_suite(
            self.change.base, self.suite, files=() if is_whole else doubts.uncounted, list_only=True
        )
        return after_listing(doubts, self.change, self.declared.matched(listing, self.after), self.after)

    def _run(self, doubts: DoubtfulTests) -> dict[str, CaseResult] | None:
        """Run the doubtful files and tests on the baseline. Returns results by id, or None on failure."""
        answers: dict[str, CaseResult] = {}
        if doubts.files:
            self.progress(f"Running {len(doubts.files)} of the test files without the change")
            if (found := self._rows(doubts.files, [])) is None:
                return None
            answers |= found
        cases = [each for each in doubts.cases if each.id not in answers and each.file not in doubts.files]
        if cases:
            self.progress(f"Running {len(cases)} of the tests without the change")
            if (found := self._rows([], cases)) is None:
                return None
            # A runner that chooses tests by name reports the others as skipped.
            wanted = {case.id for case in cases}
            for name, case in found.items():
                if case.status != "skipped" or name in wanted:
                    answers.setdefault(name, case)
        return answers

    def _rows(self, files: list[str], cases: list[CaseResult]) -> dict[str, CaseResult] | None:
        """Run these files or tests on the baseline, and return their results by the change's ids.

        Returns None if the run is blocked, hits a limit or names no tests.
        """

        def run() -> Result:
            return self.environment.run_suite(self.change.base, self.suite, files=files, cases=cases)

        result = (
            run() if cases else self.environment.results.observe_suite(self.change.base, self.suite, files)
        )
        if result.blocked or result.limit or result.cases is None:
            return None
        return by_id(self.declared.matched(result, self.after, run))

    def _agree(self, answers: dict[str, CaseResult]) -> bool:
        """True if the baseline's results in `answers` are consistent with the run on the change.

        Outside edited files, each test must be skipped there or have the same status. Each old test that does
        not pass now must have the same status there, and no file may fail to load only there.
        """
        now = by_id(self.after)
        edited = {case.file for case in now.values()} & self.change.files.keys()
        statuses = {name: case.status for name, case in now.items()}
        for name, case in answers.items():
            # A file that does not load there hides tests that the suite may have run.
            if name not in now and case.status == "error":
                return False
            if case.file not in edited and case.status not in ("skipped", statuses.get(name)):
                return False
        not_passing = (c for c in now.values() if c.status != "passed" and not is_new_row(self.change, c))
        return all(case.id in answers and answers[case.id].status == case.status for case in not_passing)
