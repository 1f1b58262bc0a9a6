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

StageProgress = Literal["done", "now", "later"]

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
    """One agent's steps on the way to the current result, with a few words on what it submitted."""

    agent: str
    steps: list[Step]
    gist: str

    @property
    def title(self) -> str:
        """The agent's name, capitalised, as the section's heading."""
        return self.agent.title()


@dataclass(frozen=True)
class CandidateView:
    """An alternative patch that was written beside the current one, with its steps and evidence."""

    number: int
    steps: list[Step]
    change: ChangeSubmission | None
    facts: list[Fact]


class WorkView:
    """Arranges for display the steps that lead to the step `at`, and those that were set aside."""

    def __init__(self, run: Run, at: str | None, ended: bool) -> None:
        """Collect the steps, the evidence and each agent's submission as of the step `at`."""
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
        return bool(self._last_submitted("partial"))

    @property
    def choices(self) -> list[str]:
        """The decisions that the patch's author made where the issue left them open."""
        return self._last_submitted("choices") or []

    def _last_submitted(self, argument: str) -> Any:
        """The latest value that the patch's author submitted for an optional argument, or None.

        A revision that omits the argument keeps the earlier value.
        """
        for step in reversed(self.steps):
            if step.agent == self.author and (value := (step.submission or {}).get(argument)) is not None:
                return value
        return None

    @property
    def activity(self) -> str:
        """A phrase for what the run is doing now, such as "Writing the patch"."""
        return _ACTIVITIES.get(self.stage, "Finishing") if self.steps or self.run.round else "Getting ready"

    @property
    def stage(self) -> str:
        """The name of the stage that the run is in: an agent, or `evidence` while the tests run."""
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
    def progress(self) -> list[tuple[str, StageProgress]]:
        """The workflow's stages in order, each as its title and `done`, `now` or `later`."""
        stages = self._stages
        stages = stages if self.stage in stages else [*stages, self.stage]
        now = stages.index(self.stage)
        progress: list[tuple[str, StageProgress]] = [(name.title(), "done") for name in stages[:now]]
        progress.append((stages[now].title(), "now"))
        progress.extend((name.title(), "later") for name in stages[now + 1 :])
        return progress

    @property
    def sections(self) -> list[Section]:
        """The steps grouped by agent, in order of first appearance, without rebase and Self-Fix steps."""
        by_agent: dict[str, list[Step]] = {}
        for step in self.steps:
            if step.agent not in {"rebase", "self-fix"}:
                by_agent.setdefault(step.agent, []).append(step)
        return [Section(agent, steps, self._gist(agent)) for agent, steps in by_agent.items()]

    def _gist(self, agent: str) -> str:
        """A few words on what an agent submitted, such as its test command or patch title. "" if nothing."""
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
        """The other candidate patches that were written in the same round as the current one."""
        live = next((step for step in reversed(self.steps) if step.agent == "patch"), None)
        others: dict[int, list[Step]] = {}
        for step in self.run.steps.values():
            beside = live and step.round == live.round and step.candidate != live.candidate
            if beside and step.agent in {"patch", "review"}:
                others.setdefault(step.candidate, []).append(step)
        return [self._candidate(number, steps) for number, steps in sorted(others.items())]

    def _candidate(self, number: int, steps: list[Step]) -> CandidateView:
        """Build the view of one candidate patch, with its submission and evidence as of its last step."""
        run, last = self.run, steps[-1].id
        found = facts(run.evidence_at(last), run.review_at(last), len(run.task.findings))
        return CandidateView(number, steps, run.submitted(ChangeSubmission, "patch", last), found)

    @property
    def answered(self) -> set[str | None]:
        """The ids of the steps whose reply ended a request."""
        return {ending.step for ending in self.run.all(Ending) if ending.answer}

    @property
    def self_fix_steps(self) -> list[Step]:
        """All the steps of the Self-Fix agent in this run."""
        return [step for step in self.run.steps.values() if step.agent == "self-fix"]

    @property
    def diagnoses(self) -> list[Diagnosis]:
        """The diagnoses that Self-Fix submitted: which agent to go back to, and with what feedback."""
        return [Diagnosis.model_validate(step.submission) for step in self.self_fix_steps if step.submission]

    @property
    def other_steps(self) -> list[Step]:
        """Steps that a replay left behind, or that led to no patch."""
        shown = self.steps + self.self_fix_steps + [step for other in self.candidates for step in other.steps]
        known = {step.id for step in shown}
        return [step for step in self.run.steps.values() if step.id not in known]

    @property
    def findings(self) -> list[tuple[Finding, StageProgress]]:
        """Each static-analysis finding of the task, marked `done`, `now` or `later`.

        While the agent works, a finding is done once its file is edited. After that only the evidence counts.
        """
        findings = self.run.task.findings
        if self.evidence or self._ended:
            gone = " ".join(self.evidence.tests) if self.evidence else ""
            all_gone = bool(self.evidence and self.evidence.reproduced)
            return [(each, "done" if all_gone or each.id in gone else "later") for each in findings]
        touched, edited = self._author_paths()
        waiting = [each for each in findings if each.path not in edited]
        current = _finding_in_progress(waiting, touched)
        states: list[tuple[Finding, StageProgress]] = []
        for finding in findings:
            if finding is current:
                states.append((finding, "now"))
            else:
                states.append((finding, "done" if finding.path in edited else "later"))
        return states

    def _author_paths(self) -> tuple[list[object], list[object]]:
        """The `path` argument of each successful tool call by the patch's author, and of the edits alone."""
        touched: list[object] = []
        edited: list[object] = []
        for step in self.steps:
            if step.agent != self.author:
                continue
            for action in actions(step):
                if action.call.failed:
                    continue
                path = action.arguments.get("path")
                touched.append(path)
                if action.call.name.startswith(("edit", "write", "delete")):
                    edited.append(path)
        return touched, edited


def _finding_in_progress(waiting: list[Finding], touched: list[object]) -> Finding | None:
    """The waiting finding whose file the author touched last, or else the first one. None if none waits."""
    for path in reversed(touched):
        for finding in waiting:
            if finding.path == path:
                return finding
    return waiting[0] if waiting else None
