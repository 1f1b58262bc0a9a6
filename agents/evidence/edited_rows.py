"""What the test runs show about the existing tests that a change edits. A row is one reported test case."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from agents.evidence.command_results import FAILING, by_id, only
from agents.evidence.file_change import FileChange
from agents.evidence.parsed_tests import Test, owner
from agents.evidence.reproducer import newly_passing
from agents.evidence.suite_comparison import compare
from agents.evidence.suites import SuiteRun
from agents.evidence.verification import Verification

if TYPE_CHECKING:
    from agents.environments import CaseResult


@dataclass(frozen=True)
class HiddenFailure:
    """An old test that fails on the new code, while the change's version of it does not."""

    case: CaseResult
    test: Test | None
    """Its source, if that is in a changed file."""
    is_in_base: bool
    """The baseline has a result with this id. A crash or a failure of the harness itself has none."""
    causes: list[FileChange]
    """The changed files that can alter what the test expects: its own file, or else data that it reads."""


class EditedRows:
    """Looks up how the tests that a change edits fared on the old and the new code."""

    def __init__(self, verification: Verification) -> None:
        self._verification, self._edits = verification, verification.change.edits

    @cached_property
    def flipped(self) -> list[CaseResult]:
        """The test cases that fail on the old code with the new tests, and pass on the new code."""
        verification = self._verification
        cases = list(verification.proof.cases) if verification.proof and verification.proof.holds else []
        if verification.runs and verification.reproducer.paths and not verification.table.before.limit:
            cases += [
                verification.after_cases[name]
                for name in newly_passing(verification.table.before, verification.table.after, {})
            ]
        return cases

    @cached_property
    def passing(self) -> set[Test]:
        """The tests in the changed files that have a passing case on the new code."""
        passed = (case for case in self._verification.after_cases.values() if case.status == "passed")
        return set(filter(None, map(self.new_test, passed)))

    def flips(self, test: Test | None, path: str) -> bool:
        """True if the test fails on the old code and passes on the new.

        If `test` is None, or no result can be traced to a test in `path`, any test that does so counts.
        """
        if test is None or not any(each.path == path for each in self.passing):
            return bool(self.flipped) or (self._verification.proven and not self._verification.after_cases)
        return any(self.new_test(case) is test for case in self.flipped)

    def new_test(self, case: CaseResult) -> Test | None:
        """The test in the new version of the changed files that produced this result, or None."""
        return owner(self._edits.new_tests, case.id, case.file)

    @cached_property
    def hidden(self) -> list[HiddenFailure]:
        """The old tests that fail on the new code, while their edited versions do not or are gone.

        This runs the old tests on the new code. An edited file that merely no longer loads is left out.
        """
        from agents.environments import CaseResult

        verification, table, found = self._verification, self._verification.table, []
        for run, files, reported in table.old_tests_runs:
            if reported.limit or reported.blocked or (reported.cases is None and run.base.cases is not None):
                continue
            result = table.declared.matched(reported, run.base)
            as_reported = dict(zip(by_id(result), by_id(reported).values(), strict=True))
            old_tests = SuiteRun(run.suite, only(run.base, by_id(result)), result, files)
            for name in compare(table, old_tests).broken:
                case = as_reported.get(name, CaseResult(id=name, status="failed"))
                now = verification.after_cases.get(name)
                if not (now and now.status in FAILING) and not self._no_longer_loads(case):
                    test = owner(self._edits.old_tests, case.id, case.file)
                    causes = self._causes(test.path if test else case.file)
                    found.append(HiddenFailure(case, test, name in table.base_cases, causes))
        return found

    def data_among(self, files: list[FileChange]) -> list[FileChange]:
        """Those of the files that existed before the change and declare no tests."""
        with_tests = {test.path for test in self._edits.new_tests}
        return [file for file in files if file.old_file and file.path not in with_tests]

    def _causes(self, path: str | None) -> list[FileChange]:
        """The changed test files that may explain a failure in `path`: itself, else data, else all."""
        files = self._verification.change.files
        edited = [files[each] for each in self._verification.reproducer.paths if each in files]
        return [file for file in edited if file.path == path] or self.data_among(edited) or edited

    def _no_longer_loads(self, case: CaseResult) -> bool:
        """True if the result is an error from loading an edited file's old version on the new code.

        That file's edits are then judged by their text alone.
        """
        change = self._verification.change
        edited = {file.path for file in (*change.test_files, *change.mixed_files) if file.old_file}
        is_unloaded = case.status == "error" and case.id not in self._verification.table.base_cases
        return is_unloaded and bool(edited) and case.file in (None, *edited)
