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
    environment: Environment
    change: Change
    declared: DeclaredTests
    runs: Sequence[SuiteRun]
    test_paths: Sequence[str]
    """The changed files that the column of old code with new tests takes from the change."""
    progress: Callable[[str], None]

    @cached_property
    def after(self) -> Result:
        return joined([run.after for run in self.runs])

    @cached_property
    def after_cases(self) -> dict[str, CaseResult]:
        return {name: case for run in self.runs for name, case in by_id(run.after).items()}

    @cached_property
    def base_cases(self) -> dict[str, CaseResult]:
        return {name: case for run in self.runs for name, case in by_id(run.base).items()}

    @cached_property
    def edited_cases(self) -> set[str]:
        """The baseline's tests whose code differs. A file that declares no tests is a test as a whole."""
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
        """The status on the baseline of each test, but for passes that say nothing about the proof.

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
        """Whether it comes from a test that the change adds, and so stands for no old one."""
        edits = self.change.edits
        return owner(edits.new_tests, case.id, case.file) not in (None, *edits.successors.values())

    @cached_property
    def before_tree(self) -> str:
        return self.change.base_with_tests(self.test_paths)

    @cached_property
    def before(self) -> Result:
        """The change's tests on the old code."""
        asked = self._asked_before
        results = [
            self.environment.results.observe_suite(self.before_tree, run.suite, files) for run, files in asked
        ]
        return (
            self.declared.matched(joined(results), self.after, self.run_before_again) if asked else self.after
        )

    def run_before_again(self) -> Result:
        tree, asked = self.before_tree, self._asked_before
        return joined([self.environment.run_suite(tree, run.suite, files=files) for run, files in asked])

    @cached_property
    def old_tests_tree(self) -> str:
        """The changed code, with the baseline's tests and runner configuration."""
        return self.change.with_old_tests(self.environment.discovery.with_baseline_runner(self.change.tree))

    @cached_property
    def old_tests_runs(self) -> list[tuple[SuiteRun, Sequence[str], Result]]:
        """The old tests on the new code: each suite in which they differ, the files run, and the rows."""
        differing = self.change.repository.changed_paths(self.old_tests_tree, self.change.tree)
        found: list[tuple[SuiteRun, Sequence[str], Result]] = []
        for run in self.runs if differing else ():
            files = None if run.cut_short else self._old_files_to_run(run, differing)
            if files is None or (run.after.cases is None and run.after.exit_code):
                continue
            self.progress("Running the baseline's own tests on the changed code")
            found.append(
                (run, files, self.environment.run_suite(self.old_tests_tree, run.suite, files=files))
            )
        return found

    def run_cases(self, tree: str, cases: Sequence[CaseResult]) -> Result:
        """These tests on another tree, with as few others as the runner allows."""
        results = []
        for run in self.runs:
            ran = by_id(run.after)
            if own := [case for case in cases if case.id in ran]:
                results.append(self.environment.run_suite(tree, run.suite, cases=own))
        return self.declared.matched(joined(results), self.after)

    def run_suites(self, tree: str, files: Sequence[str] = ()) -> Result:
        """The suites on another tree: whole where they are cheap, or else only these files."""
        results = []
        for run in self.runs:
            if not run.cut_short:
                own = paths_in_suite(run.suite, files) if run.after.seconds > CHEAP_SECONDS else []
                results.append(self.environment.run_suite(tree, run.suite, files=own or run.files))
        return joined(results)

    @cached_property
    def _asked_before(self) -> list[tuple[SuiteRun, Sequence[str]]]:
        """The suites to run on the old code, each with its files. No files means all."""
        runs = [run for run in self.runs if not run.cut_short]
        if self.before_tree == self.change.base:
            return [(run, files) for run in runs if (files := self._may_be_fixed(run)) is not None]
        own = [(run, files) for run in runs if (files := paths_in_suite(run.suite, self._own_test_files))]
        return [*own] or [(run, run.files) for run in runs]

    def _may_be_fixed(self, run: SuiteRun) -> Sequence[str] | None:
        """A change with no tests may fix a failing one. In a slow suite, the related files are tried."""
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
        """The changed files to give a runner. Empty if the change edits what other tests may read."""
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
        """All of them, where the difference can reach any test. None, where it only adds whole tests."""
        change = self.change
        with_tests = {test.path for test in (*change.edits.new_tests, *change.edits.old_tests)}
        acting = [
            file
            for file in (change.files[path] for path in differing if path in change.files)
            if self.environment.discovery.is_runner_config(file.path) or not only_adds_tests(change, file)
        ]
        if not acting:
            return None
        is_shared = any(file.path not in with_tests for file in acting) or any(
            edits_a_helper(change, file) for file in acting if file in change.test_files
        )
        if is_shared or run.after.seconds <= CHEAP_SECONDS:
            present = change.repository.entries(self.old_tests_tree)
            return [path for path in run.files if path in present]
        own = [file.path for file in acting if file.old_file]
        return (
            paths_in_suite(
                run.suite, own or related_tests(change.repository, self.old_tests_tree, list(change.files))
            )
            or None
        )
