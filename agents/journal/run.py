"""A run: what its journal adds up to."""

from collections.abc import Iterable
from itertools import takewhile
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from agents.code.places import Hint
from agents.errors import InputError
from agents.evidence.record import Evidence, PatchWarning
from agents.journal.base import Usage
from agents.journal.endings import Ending, Outcome, Resume
from agents.journal.entries import (
    FORMAT,
    BisectionEntry,
    Entry,
    EvidenceEntry,
    Feedback,
    Hints,
    Round,
    RoutingCost,
    SetupEntry,
    WorkerStart,
    WorkerStop,
)
from agents.journal.steps import Step, StepResults
from agents.journal.submissions import Answer, AnsweringSubmission, Review, Submission
from agents.journal.task import Task
from agents.text import has_question
from agents.workspace.repository import Changes

E = TypeVar("E")
S = TypeVar("S", bound=Submission)

ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)


class Run:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.entries: list[Entry] = [task]
        self.steps: dict[str, Step] = {}
        """Every step, live or not, oldest first."""

    @classmethod
    def load(cls, records: Iterable[str]) -> "Run":
        try:
            task, *rest = (ENTRY.validate_json(record) for record in records)
        except ValidationError as error:
            raise InputError(
                f"the run is not in format {FORMAT}: a newer Remend may have stored it"
            ) from error
        assert isinstance(task, Task)
        run = cls(task)
        for entry in rest:
            run.add(entry)
        return run

    def add(self, entry: Entry) -> None:
        if isinstance(entry, Step):
            self.steps[entry.id] = entry
        elif isinstance(entry, StepResults):
            results = {name: value for name, value in entry if name not in ("kind", "at", "step", "seconds")}
            self.steps[entry.step] = self.steps[entry.step].model_copy(update={**results, "done": True})
        elif isinstance(entry, Round) and entry.resumes:
            self._withdraw(self.ending)
        elif isinstance(entry, Resume):
            self._withdraw(self.ending)
            if entry.reopens:
                self._withdraw(next(each for each in self.all(StepResults) if each.step == entry.reopens))
                self.steps[entry.reopens] = next(each for each in self.all(Step) if each.id == entry.reopens)
        self.entries.append(entry)

    def _withdraw(self, withdrawn: Entry | None) -> None:
        self.entries = [earlier for earlier in self.entries if earlier is not withdrawn]

    def copy(self) -> "Run":
        """The run as it stands, for another thread to read while this one grows."""
        run = Run(self.task)
        run.entries = list(self.entries)
        run.steps = dict(self.steps)
        return run

    def after(self, entries: Iterable[Entry]) -> "Run":
        """The run as it will stand once these are added."""
        run = self.copy()
        for entry in entries:
            run.add(entry)
        return run

    def until(self, ending: Ending) -> "Run":
        """The run as it stood when `ending` had just been written."""
        past = Run(self.task)
        past.entries = [*self.entries[: self.entries.index(ending)], ending]
        past.steps = {entry.id: self.steps[entry.id] for entry in past.entries if isinstance(entry, Step)}
        return past

    def all(self, kind: type[E]) -> list[E]:
        return [entry for entry in self.entries if isinstance(entry, kind)]

    @property
    def id(self) -> str:
        return self.task.run

    @property
    def hints(self) -> list[Hint]:
        return [hint for entry in self.all(Hints) for hint in entry.hints]

    @property
    def notes(self) -> list[str]:
        given_up = [entry.note for entry in self.all(SetupEntry) if entry.note]
        refusers = dict.fromkeys(step.model for step in self.steps.values() if step.refused_images)
        unread = [f"The screenshots were not read: {model} refused them." for model in refusers]
        return (
            self.task.notes + [note for entry in self.all(Hints) for note in entry.notes] + given_up + unread
        )

    @property
    def setup_lines(self) -> str:
        """What the setup agent found in this run, as lines for remend.yml."""
        return "".join(entry.lines for entry in self.all(SetupEntry))

    @property
    def feedback(self) -> list[Feedback]:
        return self.all(Feedback)

    @property
    def usage(self) -> Usage:
        return spent(self.entries)

    @property
    def budget_used(self) -> Usage:
        """What the request under way has spent since it began, or was last resumed."""
        entries = self.request()
        return spent(entries[max((at for at, e in enumerate(entries) if isinstance(e, Resume)), default=0) :])

    @property
    def usage_by_agent(self) -> dict[str, Usage]:
        """Of those that called a model, in live steps or not."""
        totals: dict[str, Usage] = {}
        for entry in self.entries:
            if isinstance(entry, Step | SetupEntry | RoutingCost) and entry.usage.calls:
                agent = (
                    entry.agent
                    if isinstance(entry, Step)
                    else "setup"
                    if isinstance(entry, SetupEntry)
                    else "route"
                )
                totals[agent] = totals.get(agent, Usage()) + entry.usage
        return totals

    @property
    def next_round(self) -> int:
        return len(self.all(Round)) + 1

    def next_step_id(self, agent: str) -> str:
        return f"{agent}-{sum(step.agent == agent for step in self.steps.values()) + 1}"

    def agent_of(self, target: str) -> str:
        return self.steps[target].agent if target in self.steps else target

    # Where the run stands.

    @property
    def round(self) -> Round | None:
        """The round under way."""
        last = next((e for e in reversed(self.entries) if isinstance(e, Round | Ending)), None)
        return last if isinstance(last, Round) else None

    @property
    def ending(self) -> Ending | None:
        """How the latest finished request ended."""
        return next(reversed(self.all(Ending)), None)

    @property
    def result(self) -> Ending | None:
        """The latest ending with a patch. It stands until another one replaces it."""
        return next((ending for ending in reversed(self.all(Ending)) if ending.patch), None)

    @property
    def outcome(self) -> Outcome | None:
        """None while there is work to do. An answer leaves the outcome of the patch standing."""
        if self.busy or not self.ending:
            return None
        return (self.result if self.result and self.ending.outcome == "answered" else self.ending).outcome

    @property
    def planning(self) -> bool:
        """True from a request for a plan until its go-ahead. No patch can come of the run in that time."""
        return self.task.plan_first and not any(remark.approved_plan for remark in self.feedback)

    @property
    def busy(self) -> bool:
        return bool(self.round or self.waiting or not self.ending)

    @property
    def waiting(self) -> list[Feedback]:
        """Feedback that no agent has been given yet. A stop calls off what came before it."""
        waiting: dict[str, Feedback] = {}
        for entry in self.entries:
            if isinstance(entry, Feedback):
                waiting[entry.id] = entry
            elif isinstance(entry, Round | Step):
                for given in entry.feedback if isinstance(entry, Round) else entry.heard:
                    waiting.pop(given, None)
            elif isinstance(entry, Ending) and entry.outcome == "stopped":
                waiting.clear()
        return list(waiting.values())

    @property
    def crashes(self) -> int:
        """How many workers left off just where the run stands now."""
        crashes, working = 0, False
        for entry in self.entries:
            if isinstance(entry, WorkerStart):
                crashes, working = crashes + 1, True
            elif isinstance(entry, WorkerStop):
                crashes, working = crashes - working, False
            elif isinstance(entry, Ending) or (isinstance(entry, Step) and entry.merge):
                crashes, working = 0, False
            elif not isinstance(entry, Feedback):
                crashes = int(working)
        return crashes

    def request(self, ending: Ending | None = None) -> list[Entry]:
        """The entries between an ending and the one before it; by default, those of the work under way."""
        stop = next((at for at, entry in enumerate(self.entries) if entry is ending), len(self.entries))
        start = max((at + 1 for at in range(stop) if isinstance(self.entries[at], Ending)), default=0)
        return self.entries[start:stop]

    # The tree of steps.

    @property
    def tip(self) -> str | None:
        """The step that the latest work reached."""
        for entry in reversed(self.entries):
            if isinstance(entry, Step):
                return entry.id
            if isinstance(entry, Round | Ending):
                return entry.start if isinstance(entry, Round) else entry.step
        return None

    @property
    def head(self) -> str | None:
        """The step of the patch that stands, or else the tip."""
        return self.result.step if self.result else self.tip

    @property
    def live(self) -> list[Step]:
        return self.history(self.head)

    def history(self, step: str | None) -> list[Step]:
        """A step and its ancestors, oldest first."""
        steps = []
        while step:
            steps.append(self.steps[step])
            step = steps[-1].parent
        return steps[::-1]

    def last_step(self, agent: str, at: str | None) -> Step | None:
        return next((step for step in reversed(self.history(at)) if step.agent == agent), None)

    def submitted(self, kind: type[S], agent: str, at: str | None) -> S | None:
        """The agent's latest submission in the history of a step."""
        steps = [step for step in self.history(at) if step.agent == agent and step.submission is not None]
        return kind.model_validate(steps[-1].submission) if steps else None

    def baseline_at(self, step: str | None) -> str:
        return self.steps[step].baseline if step else self.task.baseline

    def changes_at(self, step: str | None) -> Changes:
        return next((s.changes for s in reversed(self.history(step)) if s.changes is not None), {})

    def drafts_at(self, step: str | None) -> Changes | None:
        """The reviewer's own files, if this step is part of a review that has stored any."""
        review = takewhile(lambda each: each.agent == "review", reversed(self.history(step)))
        return next((each.drafts for each in review if each.drafts is not None), None)

    def review_at(self, step: str | None) -> Review | None:
        """The review of the latest patch. A clean rebase leaves it standing; an edit does not."""
        for earlier in reversed(self.history(step)):
            if earlier.agent == "review" and earlier.submission:
                return Review.model_validate(earlier.submission)
            if earlier.agent == "patch":
                break
        return None

    def evidence_at(self, step: str | None) -> Evidence | None:
        """The evidence for exactly the files of this step, if it has been computed."""
        proofs = {proof.step: proof.evidence for proof in self.all(EvidenceEntry)}
        if step is None:
            return proofs.get(None)
        for ancestor in reversed(self.history(step)):
            if ancestor.id in proofs:
                return proofs[ancestor.id]
            if ancestor.changes is not None or ancestor.agent in ("reproducer", "patch", "solo"):
                break
        return None

    def bisected_at(self, step: str | None) -> BisectionEntry | None:
        """The latest bisection with a test from the history of a step."""
        steps = {each.id for each in self.history(step)}
        return next((entry for entry in reversed(self.all(BisectionEntry)) if entry.step in steps), None)

    def evidence_before(self, step: str) -> Evidence | None:
        """The latest evidence that the step's agent can have been shown."""
        proofs = {proof.step: proof.evidence for proof in self.all(EvidenceEntry)}
        return next((proofs[s.id] for s in reversed(self.history(step)[:-1]) if s.id in proofs), None)

    def warnings_at(self, step: str | None) -> list[tuple[PatchWarning, str | None]]:
        """The evidence's warnings, each with what the reviewer, or else the author, said of it."""
        evidence, said = self.evidence_at(step), {}
        judges = (s for s in reversed(self.history(step)) if s.submission and s.agent != "select")
        last = next((s for s in judges if s.agent != "self-fix"), None)
        if last and (shown := self.evidence_before(last.id)):
            answers = {
                each.warning: each.text
                for each in AnsweringSubmission.model_validate(last.submission).warnings
            }
            said = {each.subject: answers.get(number) for number, each in enumerate(shown.warnings, 1)}
        return [(each, said.get(each.subject)) for each in evidence.warnings] if evidence else []

    def replied_with_question(self, ending: Ending) -> bool:
        """Whether the ending is an agent's reply, and that asks something."""
        step = self.steps.get(ending.step or "")
        return bool(step and step.answer and has_question(step.answer))

    def answers(self, ending: Ending) -> dict[str, Answer]:
        """By feedback id, what the agents said of each remark on the way to this ending."""
        fresh = {entry.id for entry in self.request(ending) if isinstance(entry, Step)}
        steps = [step for step in self.history(ending.step) if step.id in fresh and step.submission]
        return {a.feedback: a for step in steps for a in Submission.model_validate(step.submission).answers}


def spent(entries: Iterable[Entry]) -> Usage:
    total = Usage()
    for entry in entries:
        if isinstance(entry, Step | SetupEntry | RoutingCost):
            total += entry.usage
        elif isinstance(entry, StepResults | EvidenceEntry):
            total += Usage(seconds=entry.seconds)
    return total
