"""What the parts of the evidence have to say, collected as they run."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agents.evidence.record import CheckResult, PatchWarning, Regression, clip
from agents.evidence.results import blocker

if TYPE_CHECKING:
    from agents.environments import Problem, Result

MAX_SENTENCE = 1000


@dataclass
class Verdict:
    faults: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    expectations: list[PatchWarning] = field(default_factory=list)
    weakened: list[PatchWarning] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    regression: Regression | None = None
    problem: Problem | None = None
    guess: Problem | None = None  # a test command that Remend guessed, and that ran no passing test

    def add_problem(self, problem: Problem, by_patch: bool = False) -> None:
        if problem.kind == "guess":
            self.guess = self.guess or problem
        elif not problem.blocking:
            self.notes.append(problem.summary)
        else:
            (self.faults if by_patch and problem.kind != "sandbox" else self.gaps).append(problem.summary)
            self.problem = self.problem or problem

    def blocked(self, result: Result, by_patch: bool = False) -> bool:
        """Take note of a result's set-up problems. Those that only the patched tree has are its fault."""
        for problem in result.problems:
            self.add_problem(problem, by_patch)
        return blocker(result) is not None

    def add_weakening(self, edit: PatchWarning, by_patch: bool = True) -> None:
        edit = edit.model_copy(update={"text": clip(edit.text, MAX_SENTENCE)})
        self.weakened.append(edit)
        (self.faults if by_patch else self.gaps).append(edit.text)
