"""The table of test runs: a row for each test, and a column for old or new code with old or new tests.

|          | Old tests                            | New tests                  |
|----------|--------------------------------------|----------------------------|
| Old code | `base_cases`: the tests in doubt     | `before`: the change's own |
| New code | `old_tests_runs`: where tests differ | `after_cases`: every test  |

A cell is filled when it is first needed, by a run of this environment and never from the disk's cache.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from agents.evidence.change import Change
from agents.evidence.command_results import by_id, joined
from agents.evidence.declared_tests import DeclaredTests
from agents.evidence.parsed_tests import owner
from agents.evidence.related_test_files import related_tests
from agents.evidence.suites import CHEAP_SECONDS, SuiteRun, paths_in_suite
from agents.evidence.tests_in_doubt import edits_a_helper, only_adds_tests
from agents.project.paths import FileKind, kind_of

if TYPE_CHECKING:
    from agents.environments import CaseResult, Environment, Result


@dataclass(frozen=True)
class RunTable:
    """The test results for each combination of old or new code and old or new tests, run on demand."""

    environment: Environment
    change: Change
    declared: DeclaredTests
    runs: Sequence[SuiteRun]
    test_paths: Sequence[str]
    """The changed files that the column of old code with new tests takes from the change."""
    progress: Callable[[str], None]

    @cached_property
    def after(self) -> Result:
        """The combined result of all the suites on the changed tree."""
        return joined([run.after for run in self.runs])

    @cached_property
    def after_cases(self) -> dict[str, CaseResult]:
        """Each test's result on the changed tree, by id."""
        return {name: case for run in self.runs for name, case in by_id(run.after).items()}

    @cached_property
    def base_cases(self) -> dict[str, CaseResult]:
        """Each test's result on the baseline, by id."""
        return {name: case for run in self.runs for name, case in by_id(run.base).items()}

    @cached_property
    def edited_cases(self) -> set[str]:
        """The ids of the baseline's tests whose code the change edits.

        A file that declares no tests counts as one test.
        """
        edits = self.change.edits
        written, declaring = set(edits.written), {test.path for test in edits.new_tests}
        programs = {file.path for file in self.change.test_files if file.hunks} - declaring
        paths = {None, *(test.path for test in written)} if written else set()
        return {
            name
            for name, case in self.base_cases.items()
            if case.file in programs
            or (case.file in paths and owner(edits.new_tests, name, case.file) in written)
        }

    @cached_property
    def base_statuses(self) -> dict[str, str]:
        """Each test's status on the baseline, by id, without the passes that cannot be relied on.

        Those are of tests that the change edits and, if it brings no tests, of those that were not run there.
        """
        unknown = set(self.edited_cases)
        if self.before_tree == self.change.base:
            unknown.update(*(run.unasked for run in self.runs))
        statuses = ((name, case.status) for name, case in self.base_cases.items())
        return {name: status for name, status in statuses if status != "passed" or name not in unknown}

    def is_written(self, case: CaseResult) -> bool:
        """Whether the change adds or edits the test."""
        return case.id not in self.base_cases or case.id in self.edited_cases

    def is_new_test(self, case: CaseResult) -> bool:
        """True if the result comes from a test that the change adds, and that replaces no old one."""
        edits = self.change.edits
        return owner(edits.new_tests, case.id, case.file) not in (None, *edits.successors.values())

    @cached_property
    def before_tree(self) -> str:
        """The id of the tree with the old code and the change's tests."""
        return self.change.base_with_tests(self.test_paths)

    @cached_property
    def before(self) -> Result:
        """The result of the change's tests on the old code, or `after` if there is nothing to run."""
        asked = self._asked_before
        if not asked:
            return self.after
        results = [
            self.environment.results.observe_suite(self.before_tree, run.suite, files) for run, files in asked
        ]
        return self.declared.matched(joined(results), self.after, self.run_before_again)

    def run_before_again(self) -> Result:
        """Run the change's tests on the old code again, without reusing a result."""
        tree, asked = self.before_tree, self._asked_before
        return joined([self.environment.run_suite(tree, run.suite, files=files) for run, files in asked])

    @cached_property
    def old_tests_tree(self) -> str:
        """The id of the tree with the changed code, and the baseline's tests and runner settings."""
        return self.change.with_old_tests(self.environment.discovery.with_baseline_runner(self.change.tree))

    @cached_property
    def old_tests_runs(self) -> list[tuple[SuiteRun, Sequence[str], Result]]:
        """Run the old tests on the new code, in each suite where the change edits tests.

        Returns each such suite's run, the files that were run, and the result.
        """
        differing = self.change.repository.changed_paths(self.old_tests_tree, self.change.tree)
        found: list[tuple[SuiteRun, Sequence[str], Result]] = []
        if not differing:
            return found
        for run in self.runs:
            files = None if run.cut_short else self._old_files_to_run(run, differing)
            if files is None or (run.after.cases is None and run.after.exit_code):
                continue
            self.progress("Running the baseline's own tests on the changed code")
            found.append(
                (run, files, self.environment.run_suite(self.old_tests_tree, run.suite, files=files))
            )
        return found

    def run_cases(self, tree: str, cases: Sequence[CaseResult]) -> Result:
        """Run these tests on another tree, with as few others as the runner allows."""
        results = []
        for run in self.runs:
            ran = by_id(run.after)
            if own := [case for case in cases if case.id in ran]:
                results.append(self.environment.run_suite(tree, run.suite, cases=own))
        return self.declared.matched(joined(results), self.after)

    def run_suites(self, tree: str, files: Sequence[str] = ()) -> Result:
        """Run the suites on another tree: in full where they are quick, or else only these files."""
        results = []
        for run in self.runs:
            if not run.cut_short:
                own = paths_in_suite(run.suite, files) if run.after.seconds > CHEAP_SECONDS else []
                results.append(self.environment.run_suite(tree, run.suite, files=own or run.files))
        return joined(results)

    @cached_property
    def _asked_before(self) -> list[tuple[SuiteRun, Sequence[str]]]:
        """The suite runs to repeat on the old code, each with the test files to run. No files means all.

        The files are the change's own tests or, if it has none, those that it may have fixed.
        """
        runs = [run for run in self.runs if not run.cut_short]
        if self.before_tree == self.change.base:
            return [(run, files) for run in runs if (files := self._may_be_fixed(run)) is not None]
        own = [(run, files) for run in runs if (files := paths_in_suite(run.suite, self._own_test_files))]
        return [*own] or [(run, run.files) for run in runs]

    def _may_be_fixed(self, run: SuiteRun) -> Sequence[str] | None:
        """The test files to run on the old code, to see if a change without tests fixes a failing one.

        In a slow suite, only the related files are tried. Empty means all, and None means no run is needed.
        """
        change = self.change
        if not run.unasked or run.after.seconds <= CHEAP_SECONDS:
            return run.files
        reported = {case.file for case in run.after.cases or ()}
        related = related_tests(change.repository, change.tree, list(change.files))
        if files := [path for path in related if path in reported]:
            return files
        return None if all(kind_of(path) == FileKind.DOCS for path in change.files) else ()

    @cached_property
    def _own_test_files(self) -> list[str]:
        """The changed files with tests, to give a runner. Empty if shared helpers or data are edited."""
        files = [self.change.files[path] for path in self.test_paths if path in self.change.files]
        with_tests = {test.path for test in self.change.edits.new_tests}
        with_tests |= {case.file for case in self.after_cases.values() if case.file}
        for file in files:
            if (
                file in self.change.test_files
                and file.path not in with_tests
                and file.old_file
                and file.new_file
            ):
                return []
        return [file.path for file in files if file.new_file and file.path in with_tests]

    def _old_files_to_run(self, run: SuiteRun, differing: list[str]) -> list[str] | None:
        """The old test files to run on the new code, given the paths of the tests that differ.

        Empty means all, as when an edit can reach any test. None means no run, as when tests are only added.
        """
        change = self.change
        with_tests = {test.path for test in (*change.edits.new_tests, *change.edits.old_tests)}
        acting = []
        for path in differing:
            file = change.files.get(path)
            if file and (
                self.environment.discovery.is_runner_config(path) or not only_adds_tests(change, file)
            ):
                acting.append(file)
        if not acting:
            return None
        is_shared = any(file.path not in with_tests for file in acting) or any(
            edits_a_helper(change, file) for file in acting if file in change.test_files
        )
        if is_shared or run.after.seconds <= CHEAP_SECONDS:
            present = change.repository.entries(self.old_tests_tree)
            return [path for path in run.files if path in present]
        own = [file.path for file in acting if file.old_file]
        paths = own or related_tests(change.repository, self.old_tests_tree, list(change.files))
        return paths_in_suite(run.suite, paths) or None
