"""A run's steps arranged for reading: by agent, by candidate, and how far the work has come."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from agents.evidence.record import Evidence
from agents.journal import Ending, Run, Step
from agents.journal.submissions import ChangeSubmission, Choice, ContextSubmission, Diagnosis, Reproduction
from agents.reports.finding import Finding
from agents.runtime.feedback_targets import AUTHOR, READ_ONLY, STAGES
from bot.render.evidence_facts import Fact, facts
from bot.render.steps import actions

_ACTIVITIES = {
    "bisect": "Bisecting",
    "reproducer": "Writing a test that fails",
    "context": "Finding the cause",
    "patch": "Writing the patch",
    "solo": "Working on a fix",
    "evidence": "Running the tests",
    "review": "Reviewing the patch",
    "select": "Choosing among the candidates",
    "self-fix": "Working out what went wrong",
}


@dataclass(frozen=True)
class Section:
    """One agent's live steps."""

    agent: str
    steps: list[Step]
    gist: str

    @property
    def title(self) -> str:
        return self.agent.title()


@dataclass(frozen=True)
class CandidateView:
    number: int
    steps: list[Step]
    change: ChangeSubmission | None
    facts: list[Fact]


class WorkView:
    """The steps that lead to the step `at`, and those beside them."""

    def __init__(self, run: Run, at: str | None, ended: bool) -> None:
        self.run, self.at, self._ended = run, at, ended
        self.steps = run.history(at)
        self.evidence: Evidence | None = run.evidence_at(at)
        self.author = AUTHOR[run.task.workflow]
        # Only a round with several candidates has a choice to make.
        self._stages = [stage for stage in STAGES[run.task.workflow] if stage != "select"]
        self.reproduction = run.submitted(Reproduction, "reproducer", at)
        self.context = run.submitted(ContextSubmission, "context", at)
        self.change = (
            None if run.task.workflow in READ_ONLY else run.submitted(ChangeSubmission, self.author, at)
        )
        self.review = run.review_at(at)
        self.choice = run.submitted(Choice, "select", at)

    @property
    def is_partial(self) -> bool:
        """True if the author last said that the patch fixes only part of the issue."""
        return bool(self._last_said("partial"))

    @property
    def choices(self) -> list[str]:
        """What the author chose where the issue left it open."""
        return self._last_said("choices") or []

    def _last_said(self, argument: str) -> Any:
        """The author's latest value for an optional argument. A revision that omits it leaves it standing."""
        for step in reversed(self.steps):
            if step.agent == self.author and (value := (step.submission or {}).get(argument)) is not None:
                return value
        return None

    @property
    def activity(self) -> str:
        return _ACTIVITIES.get(self.stage, "Finishing") if self.steps or self.run.round else "Getting ready"

    @property
    def stage(self) -> str:
        """The agent now at work, or `evidence`."""
        under_way = self.run.round
        stages = self._stages
        last = self.steps[-1] if self.steps else None
        if under_way and (not last or last.round != under_way.number):
            return under_way.agent
        if not under_way or not last:
            return self.author if last else stages[0]
        if last.agent == "rebase":
            return self.author if last.merge and last.merge.conflicts else "evidence"
        if last.submission is None or last.agent not in stages[:-1]:
            return last.agent
        following = stages[stages.index(last.agent) + 1]
        return stages[-1] if following == "evidence" and self.evidence else following

    @property
    def progress(self) -> list[tuple[str, Literal["done", "now", "later"]]]:
        stages = self._stages
        stages = stages if self.stage in stages else [*stages, self.stage]
        now = stages.index(self.stage)
        return [
            (name.title(), "done" if at < now else "now" if at == now else "later")
            for at, name in enumerate(stages)
        ]

    @property
    def sections(self) -> list[Section]:
        agents = dict.fromkeys(step.agent for step in self.steps if step.agent not in {"rebase", "self-fix"})
        return [
            Section(agent, [s for s in self.steps if s.agent == agent], self._gist(agent)) for agent in agents
        ]

    def _gist(self, agent: str) -> str:
        if agent == "reproducer" and self.reproduction:
            return self.reproduction.command or "no test"
        if agent == "context" and self.context:
            return ", ".join(place.symbol or place.path for place in self.context.locations)
        if agent == self.author and self.change:
            return self.change.title
        if agent == "review" and self.review:
            return "agrees" if self.review.approves else "rejects"
        if agent == "select" and self.choice:
            return f"candidate {self.choice.candidate}"
        return ""

    @cached_property
    def candidates(self) -> list[CandidateView]:
        """The patches that were written beside the live one."""
        live = next((step for step in reversed(self.steps) if step.agent == "patch"), None)
        others: dict[int, list[Step]] = {}
        for step in self.run.steps.values():
            beside = live and step.round == live.round and step.candidate != live.candidate
            if beside and step.agent in {"patch", "review"}:
                others.setdefault(step.candidate, []).append(step)
        return [self._candidate(number, steps) for number, steps in sorted(others.items())]

    def _candidate(self, number: int, steps: list[Step]) -> CandidateView:
        run, last = self.run, steps[-1].id
        found = facts(run.evidence_at(last), run.review_at(last), len(run.task.findings))
        return CandidateView(number, steps, run.submitted(ChangeSubmission, "patch", last), found)

    @property
    def answered(self) -> set[str | None]:
        """The steps whose reply ended a request."""
        return {ending.step for ending in self.run.all(Ending) if ending.answer}

    @property
    def self_fix_steps(self) -> list[Step]:
        return [step for step in self.run.steps.values() if step.agent == "self-fix"]

    @property
    def diagnoses(self) -> list[Diagnosis]:
        return [Diagnosis.model_validate(step.submission) for step in self.self_fix_steps if step.submission]

    @property
    def other_steps(self) -> list[Step]:
        """Steps that a replay left behind, or that led to no patch."""
        shown = self.steps + self.self_fix_steps + [step for other in self.candidates for step in other.steps]
        known = {step.id for step in shown}
        return [step for step in self.run.steps.values() if step.id not in known]

    @property
    def findings(self) -> list[tuple[Finding, Literal["done", "now", "later"]]]:
        """At work, a finding is ticked once its file is edited. At the end only the evidence ticks it."""
        findings = self.run.task.findings
        if self.evidence or self._ended:
            gone = " ".join(self.evidence.tests) if self.evidence else ""
            all_gone = bool(self.evidence and self.evidence.reproduced)
            return [(each, "done" if all_gone or each.id in gone else "later") for each in findings]
        work = [
            act
            for step in self.steps
            if step.agent == self.author
            for act in actions(step)
            if not act.call.failed
        ]
        paths = [act.arguments.get("path") for act in work]
        edited = [
            path
            for act, path in zip(work, paths, strict=True)
            if act.call.name.startswith(("edit", "write", "delete"))
        ]
        waiting = [each for each in findings if each.path not in edited]
        now = next((each for path in reversed(paths) for each in waiting if each.path == path), None)
        now = now or next(iter(waiting), None)
        return [
            (each, "now" if each is now else "done" if each.path in edited else "later") for each in findings
        ]
