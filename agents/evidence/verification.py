"""What the gates and the warnings work from: a change, and what has been run on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from agents.evidence.change import Change
from agents.evidence.code import Code
from agents.evidence.inline import inline_tests
from agents.evidence.reproducer import NONSENSE, Reproducer
from agents.evidence.results import by_id, joined, succeeded, with_status
from agents.evidence.suites import SuiteRun, within
from agents.evidence.tests import Test, TestCode, owner
from agents.evidence.tracing import MAX_PROBES, Probe, changed_places, probes_before
from agents.evidence.verdict import Verdict
from merge.languages import language_for

if TYPE_CHECKING:
    from agents.environments import Case, Environment, Result

CHEAP_SECONDS = 2.0


@dataclass
class Proof:
    """The runs of the tests that are to show what the change does."""

    before: Result
    after: Result | None = None
    cases: list[Case] = field(default_factory=list)
    """Those that fail before and pass after."""
    holds: bool = False


@dataclass
class Verification:
    environment: Environment
    change: Change
    reproducer: Reproducer
    runs: list[SuiteRun]
    verdict: Verdict
    progress: Callable[[str], None]
    proof: Proof | None = None
    executed: set[Probe] = field(default_factory=set)
    """The probes that the proof's tests meet."""

    @property
    def proven(self) -> bool:
        return bool(self.proof and self.proof.holds)

    @cached_property
    def base_cases(self) -> dict[str, Case]:
        return {name: case for run in self.runs for name, case in by_id(run.base).items()}

    @cached_property
    def after_cases(self) -> dict[str, Case]:
        return {name: case for run in self.runs for name, case in by_id(run.after).items()}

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
    def probes(self) -> list[Probe]:
        """One at each changed statement in a function."""
        places = ((file.path, each) for file in self.change.code_files for each in changed_places(file))
        found = (probe for path, statement in places for probe in probes_before(path, statement))
        return list(dict.fromkeys(found))[:MAX_PROBES]

    @cached_property
    def before_tree(self) -> str:
        return self.change.base_with_tests(self.reproducer.paths)

    @cached_property
    def test_files(self) -> list[str]:
        """The reproducer's files that a runner can be given. None, if it edits what other tests may read."""
        files = [self.change.files[path] for path in self.reproducer.paths if path in self.change.files]
        with_tests = {test.path for test in self.change.edits.new_tests}
        with_tests |= {case.file for case in self.after_cases.values() if case.file}
        shared = [
            file
            for file in files
            if file in self.change.test_files
            and file.path not in with_tests
            and file.old_file
            and file.new_file
        ]
        return [] if shared else [file.path for file in files if file.new_file and file.path in with_tests]

    @cached_property
    def suites_before(self) -> Result:
        """The suites on the base with the reproducer's files, narrowed to those files where that is safe."""
        asked = [(run, within(run.suite, self.test_files)) for run in self.runs if not run.cut_short]
        asked = [(run, files) for run, files in asked if files] or asked
        return joined(
            [self.environment.run_suite_once(self.before_tree, r.suite, f or r.files) for r, f in asked]
        )

    @cached_property
    def proving_tests(self) -> list[Test]:
        """The source of the proof's tests or, where a runner's ids do not lead to it, the change's own."""
        if not (self.proof and self.proof.holds):
            return []
        unchanged = {case.file for case in self.proof.cases if case.file} - self.change.files.keys()
        tests = self.change.edits.new_tests + [test for path in unchanged for test in self._tests_in(path)]
        found = (owner(tests, case.id, case.file) for case in self.proof.cases)
        return list(dict.fromkeys(filter(None, found))) or self.change.edits.written

    def refuse_proof(self, objection: str | None) -> None:
        if self.proof and objection:
            self.proof.holds = False
            self.verdict.faults.append(objection)

    def is_new_test(self, case: Case) -> bool:
        """Whether it comes from a test that the change adds, and so stands for no old one."""
        edits = self.change.edits
        return owner(edits.new_tests, case.id, case.file) not in (None, *edits.successors.values())

    def run_suites(self, tree: str, files: Sequence[str] = ()) -> Result:
        """The suites on another tree: whole where they are cheap, or else only these files."""
        results = [
            self.environment.run_suite(
                tree,
                run.suite,
                files=(run.after.seconds > CHEAP_SECONDS and within(run.suite, files)) or run.files,
            )
            for run in self.runs
            if not run.cut_short
        ]
        return joined(results)

    def is_built(self, path: str) -> bool:
        """Whether the suites have read this file, so that a compiler has had its say on it."""
        if any(probe.path == path for probe in self.executed):
            return True
        if not self.runs:
            return False
        spoiled = self.run_suites(self.change.repository.tree_with(self.change.tree, {path: NONSENSE}))
        after = joined([run.after for run in self.runs if not run.cut_short])
        fewer = len(with_status(spoiled, "passed")) < len(with_status(after, "passed"))
        return not succeeded(spoiled) and (succeeded(after) or fewer)

    def _tests_in(self, path: str) -> list[Test]:
        language = language_for(path)
        code = Code.read(self.change.text(path), language) if language else None
        return TestCode(path, code, inline_tests(code) or code.top).tests if code else []
