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
    """Those that fail before and pass after."""
    holds: bool = False
    is_flaky: bool = False
    """They failed only on some of the runs before the change."""
    executed: frozenset[TraceProbe] = frozenset()
    """The probes that they meet."""


@dataclass(frozen=True)
class Verification:
    environment: Environment
    change: Change
    reproducer: ProofSource
    table: RunTable
    progress: Callable[[str], None]
    probes: list[TraceProbe]
    """One at each changed statement in a function."""
    verdict: Verdict = field(default_factory=Verdict)
    proof: ProofRuns | None = None

    def including(self, verdict: Verdict) -> Verification:
        return replace(self, verdict=self.verdict + verdict)

    def with_proof(self, proof: ProofRuns | None, *findings: GateFinding) -> Verification:
        return replace(self.including(Verdict(findings)), proof=proof)

    @property
    def proven(self) -> bool:
        return bool(self.proof and self.proof.holds)

    @property
    def executed(self) -> frozenset[TraceProbe]:
        return self.proof.executed if self.proof else frozenset()

    @property
    def runs(self) -> Sequence[SuiteRun]:
        return self.table.runs

    @property
    def after_cases(self) -> dict[str, CaseResult]:
        return self.table.after_cases

    @cached_property
    def proving_tests(self) -> list[Test]:
        """The source of the proof's tests or, where a runner's ids do not lead to it, the change's own."""
        if not (self.proof and self.proof.holds):
            return []
        tests = list(self.change.edits.new_tests)
        for path in {case.file for case in self.proof.cases if case.file} - self.change.files.keys():
            tests += self.table.declared.in_file(path)
        found = (owner(tests, case.id, case.file) for case in self.proof.cases)
        return list(dict.fromkeys(filter(None, found))) or self.change.edits.written

    def run_proof(self, tree: str) -> Result:
        """The proof's tests on another tree, with as few others as the runner allows."""
        assert self.proof and self.proof.after
        cases, command = self.proof.cases[:MAX_ALONE], self.reproducer.command
        is_alone = len(self.proof.after.cases or ()) <= len(self.proof.cases)
        if command and (is_alone or not all(case.id in self.after_cases for case in cases)):
            return self.table.declared.matched(self.environment.test(tree, command), self.proof.after)
        return self.table.run_cases(tree, cases) if cases else self.run_suites(tree)

    def run_suites(self, tree: str, files: Sequence[str] = ()) -> Result:
        return self.table.run_suites(tree, files)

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
