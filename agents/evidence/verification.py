"""What the gates and the warnings work from: a change, its table of test runs, and the findings so far."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from agents.evidence.change import Change
from agents.evidence.command_results import joined, succeeded, with_status
from agents.evidence.parsed_tests import Test, owner
from agents.evidence.proof_sources import ProofSource
from agents.evidence.record import GateFinding
from agents.evidence.reproducer import NONSENSE
from agents.evidence.suites import SuiteRun
from agents.evidence.table import RunTable
from agents.evidence.tracing import TraceProbe
from agents.evidence.verdict import Verdict

if TYPE_CHECKING:
    from agents.environments import CaseResult, Environment, Result

MAX_ALONE = 20


@dataclass(frozen=True)
class ProofRuns:
    """The runs of the tests that are to show what the change does."""

    before: Result
    after: Result | None = None
    cases: Sequence[CaseResult] = ()
    """The tests that fail before the change and pass after it."""
    holds: bool = False
    is_flaky: bool = False
    """The tests failed on only some of the runs before the change."""
    executed: frozenset[TraceProbe] = frozenset()
    """The trace probes that the tests execute."""


@dataclass(frozen=True)
class Verification:
    """The immutable state of verifying one change: its test runs, its proof and the findings so far."""

    environment: Environment
    change: Change
    reproducer: ProofSource
    table: RunTable
    progress: Callable[[str], None]
    probes: list[TraceProbe]
    """A trace probe for each changed statement that is inside a function."""
    verdict: Verdict = field(default_factory=Verdict)
    proof: ProofRuns | None = None

    def including(self, verdict: Verdict) -> Verification:
        """A copy with this verdict added to the findings so far."""
        return replace(self, verdict=self.verdict + verdict)

    def with_proof(self, proof: ProofRuns | None, *findings: GateFinding) -> Verification:
        """A copy with its proof replaced, and these findings added."""
        return replace(self.including(Verdict(findings)), proof=proof)

    @property
    def proven(self) -> bool:
        """True if there is a proof (a test that fails before and passes after) and it still holds."""
        return bool(self.proof and self.proof.holds)

    @property
    def executed(self) -> frozenset[TraceProbe]:
        """The trace probes that the proof's tests executed. Empty if there is no proof."""
        return self.proof.executed if self.proof else frozenset()

    @property
    def runs(self) -> Sequence[SuiteRun]:
        """Each suite's results on the baseline and on the change."""
        return self.table.runs

    @property
    def after_cases(self) -> dict[str, CaseResult]:
        """Each test's result on the changed tree, by id."""
        return self.table.after_cases

    @cached_property
    def proving_tests(self) -> list[Test]:
        """The source of the tests that prove the change. Empty if it is not proven.

        If the runner's ids lead to no source, these are the tests that the change adds or edits.
        """
        if not (self.proof and self.proof.holds):
            return []
        tests = list(self.change.edits.new_tests)
        for path in {case.file for case in self.proof.cases if case.file} - self.change.files.keys():
            tests += self.table.declared.in_file(path)
        found = (owner(tests, case.id, case.file) for case in self.proof.cases)
        return list(dict.fromkeys(filter(None, found))) or self.change.edits.written

    def run_proof(self, tree: str) -> Result:
        """Run the proof's tests on another tree, with as few others as the runner allows."""
        assert self.proof and self.proof.after
        cases, command = self.proof.cases[:MAX_ALONE], self.reproducer.command
        is_alone = len(self.proof.after.cases or ()) <= len(self.proof.cases)
        if command and (is_alone or not all(case.id in self.after_cases for case in cases)):
            return self.table.declared.matched(self.environment.test(tree, command), self.proof.after)
        return self.table.run_cases(tree, cases) if cases else self.run_suites(tree)

    def run_suites(self, tree: str, files: Sequence[str] = ()) -> Result:
        """Run the suites on another tree: in full where they are quick, or else only these files."""
        return self.table.run_suites(tree, files)

    def is_built(self, path: str) -> bool:
        """True if the test suites compile or load this file.

        Unless a trace shows that, the suites are run with the file corrupted, to see whether they notice.
        """
        if any(probe.path == path for probe in self.executed):
            return True
        if not self.runs:
            return False
        spoiled = self.run_suites(self.change.repository.tree_with(self.change.tree, {path: NONSENSE}))
        after = joined([run.after for run in self.runs if not run.cut_short])
        fewer = len(with_status(spoiled, "passed")) < len(with_status(after, "passed"))
        return not succeeded(spoiled) and (succeeded(after) or fewer)
