"""The result that a gate returns, and constructors for its findings."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agents.evidence.record import (
    CheckResult,
    GateFinding,
    Kind,
    PatchWarning,
    Regression,
    SetupProblem,
    Severity,
)

if TYPE_CHECKING:
    from agents.environments import Problem


@dataclass(frozen=True)
class Verdict:
    """The findings of one gate, or the sum of several gates'."""

    findings: tuple[GateFinding, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    regression: Regression | None = None

    @classmethod
    def of(cls, findings: Iterable[GateFinding]) -> Verdict:
        """A verdict with only these findings."""
        return cls(tuple(findings))

    def __add__(self, other: Verdict) -> Verdict:
        """Combine two verdicts' findings and checks, and keep the first regression record."""
        regression = self.regression or other.regression
        return Verdict(self.findings + other.findings, self.checks + other.checks, regression)

    @property
    def faults(self) -> list[GateFinding]:
        """The findings of what the patch or its test did wrong."""
        return [each for each in self.findings if each.severity == "fault"]

    @property
    def gaps(self) -> list[GateFinding]:
        """The findings of what could not be shown here."""
        return [each for each in self.findings if each.severity == "gap"]

    @property
    def warnings(self) -> list[PatchWarning]:
        """The gates' warnings. A changed expectation is left out where the same edit is a weakening."""
        weakened = {(each.path, each.line) for each in self.findings if each.kind == "weakened"}
        return [
            each.as_warning()
            for each in self.findings
            if each.severity == "warning"
            and not (each.kind == "expectation" and (each.path, each.line) in weakened)
        ]


def fault(kind: Kind, text: str, tests: Iterable[str] = ()) -> GateFinding:
    """Make a finding of something that the patch or its test did wrong, which another try could fix."""
    return GateFinding(kind=kind, severity="fault", text=text, tests=tuple(tests))


def gap(kind: Kind, text: str, tests: Iterable[str] = ()) -> GateFinding:
    """Make a finding of something that could not be shown here, which leaves the patch unverified."""
    return GateFinding(kind=kind, severity="gap", text=text, tests=tuple(tests))


def note(kind: Kind, text: str) -> GateFinding:
    """Make a finding that is worth knowing, and does not affect the outcome."""
    return GateFinding(kind=kind, severity="note", text=text)


def setup_findings(problems: Iterable[Problem], by_patch: bool = False) -> list[GateFinding]:
    """A finding for each setup problem: a gap if it blocks the run, and otherwise a note.

    With `by_patch`, a blocking problem is a fault, unless it is the sandbox's.
    """
    findings = []
    for problem in problems:
        severity: Severity = "note"
        if problem.blocking:
            severity = "fault" if by_patch and problem.kind != "sandbox" else "gap"
        details = SetupProblem(summary=problem.summary, error=problem.error, config=problem.config)
        kind: Kind = "guessed-command" if problem.kind == "guess" else "set-up"
        findings.append(GateFinding(kind=kind, severity=severity, text=problem.summary, problem=details))
    return findings
