"""What the table of test runs says about the existing tests that a change edits."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from agents.evidence.command_results import FAILING, by_id, only
from agents.evidence.file_change import FileChange
from agents.evidence.parsed_tests import Test, owner
from agents.evidence.reproducer import mended
from agents.evidence.suite_comparison import compare
from agents.evidence.suites import SuiteRun
from agents.evidence.verification import Verification

if TYPE_CHECKING:
    from agents.environments import CaseResult


@dataclass(frozen=True)
class HiddenFailure:
    """An old test that fails on the new code, but not in the form that the change gives it."""

    case: CaseResult
    test: Test | None
    """Its source, if that is in a changed file."""
    is_in_base: bool
    """The baseline has a row for it. A crash or a harness's own failure has none."""
    causes: list[FileChange]
    """The edits that can change what it expects: to its file, or else to what it reads."""


class EditedRows:
    def __init__(self, v: Verification) -> None:
        self._v, self._edits = v, v.change.edits

    @cached_property
    def flipped(self) -> list[CaseResult]:
        """The rows that fail on the old code with the new tests, and pass on the new code."""
        v = self._v
        cases = list(v.proof.cases) if v.proof and v.proof.holds else []
        if v.runs and v.reproducer.paths and not v.table.before.limit:
            cases += [v.after_cases[name] for name in mended(v.table.before, v.table.after, {})]
        return cases

    @cached_property
    def passing(self) -> set[Test]:
        """The tests of the changed files that have a passing row."""
        passed = (case for case in self._v.after_cases.values() if case.status == "passed")
        return set(filter(None, map(self.new_test, passed)))

    def flips(self, test: Test | None, path: str) -> bool:
        """Whether it fails before and passes after. Where ids name no test of its file, any row counts."""
        if test is None or not any(each.path == path for each in self.passing):
            return bool(self.flipped) or (self._v.proven and not self._v.after_cases)
        return any(self.new_test(case) is test for case in self.flipped)

    def new_test(self, case: CaseResult) -> Test | None:
        return owner(self._edits.new_tests, case.id, case.file)

    @cached_property
    def hidden(self) -> list[HiddenFailure]:
        from agents.environments import CaseResult

        v, table, found = self._v, self._v.table, []
        for run, files, reported in table.old_tests_runs:
            if reported.limit or reported.blocked or (reported.cases is None and run.base.cases is not None):
                continue
            result = table.declared.matched(reported, run.base)
            as_reported = dict(zip(by_id(result), by_id(reported).values(), strict=True))
            old_tests = SuiteRun(run.suite, only(run.base, by_id(result)), result, files)
            for name in compare(table, old_tests).broken:
                case = as_reported.get(name, CaseResult(id=name, status="failed"))
                now = v.after_cases.get(name)
                if not (now and now.status in FAILING) and not self._no_longer_loads(case):
                    test = owner(self._edits.old_tests, case.id, case.file)
                    causes = self._causes(test.path if test else case.file)
                    found.append(HiddenFailure(case, test, name in table.base_cases, causes))
        return found

    def data_among(self, files: list[FileChange]) -> list[FileChange]:
        """The files that were there before, and hold no tests of their own."""
        with_tests = {test.path for test in self._edits.new_tests}
        return [file for file in files if file.old_file and file.path not in with_tests]

    def _causes(self, path: str | None) -> list[FileChange]:
        files = self._v.change.files
        edited = [files[each] for each in self._v.reproducer.paths if each in files]
        return [file for file in edited if file.path == path] or self.data_among(edited) or edited

    def _no_longer_loads(self, case: CaseResult) -> bool:
        """An old file may not even load with the new code. Its edits are then judged by their text alone."""
        change = self._v.change
        edited = {file.path for file in (*change.test_files, *change.mixed_files) if file.old_file}
        is_unloaded = case.status == "error" and case.id not in self._v.table.base_cases
        return is_unloaded and bool(edited) and case.file in (None, *edited)
