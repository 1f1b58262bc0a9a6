"""The state of a run, derived from its journal entries."""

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
    """A task's journal entries in memory, with queries for its status and its tree of steps."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.entries: list[Entry] = [task]
        self.steps: dict[str, Step] = {}
        """Every step by id, including those on abandoned branches, oldest first."""

    @classmethod
    def load(cls, records: Iterable[str]) -> "Run":
        """Rebuild a run from its stored JSON entries. Raises InputError if one is in an unknown format."""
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
        """Append an entry to the in-memory run and update `steps`, without storing it.

        `StepResults` completes its step. An entry that resumes the run removes the last ending, and a
        `Resume` may also reset a step to not done, so that its tool calls run.
        """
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
        """Remove an entry from the in-memory list. The stored journal keeps it."""
        self.entries = [earlier for earlier in self.entries if earlier is not withdrawn]

    def copy(self) -> "Run":
        """Return a snapshot of the run, which another thread can read while this one grows."""
        run = Run(self.task)
        run.entries = list(self.entries)
        run.steps = dict(self.steps)
        return run

    def after(self, entries: Iterable[Entry]) -> "Run":
        """Return a copy of the run with these entries added."""
        run = self.copy()
        for entry in entries:
            run.add(entry)
        return run

    def until(self, ending: Ending) -> "Run":
        """Return a copy of the run as it was just after `ending` was written."""
        past = Run(self.task)
        past.entries = [*self.entries[: self.entries.index(ending)], ending]
        past.steps = {entry.id: self.steps[entry.id] for entry in past.entries if isinstance(entry, Step)}
        return past

    def all(self, kind: type[E]) -> list[E]:
        """Return the run's entries of one type, oldest first."""
        return [entry for entry in self.entries if isinstance(entry, kind)]

    @property
    def id(self) -> str:
        """The run's id, which was generated with its task."""
        return self.task.run

    @property
    def hints(self) -> list[Hint]:
        """The files that ranking suggested for the task, most likely first."""
        return [hint for entry in self.all(Hints) for hint in entry.hints]

    @property
    def notes(self) -> list[str]:
        """Caveats for the user: input that was cut, a failed test setup, and unread screenshots."""
        given_up = [entry.note for entry in self.all(SetupEntry) if entry.note]
        refusers = dict.fromkeys(step.model for step in self.steps.values() if step.refused_images)
        unread = [f"The screenshots were not read: {model} refused them." for model in refusers]
        from_hints = [note for entry in self.all(Hints) for note in entry.notes]
        return self.task.notes + from_hints + given_up + unread

    @property
    def setup_lines(self) -> str:
        """The configuration that the setup agent found in this run, as lines for remend.yml."""
        return "".join(entry.lines for entry in self.all(SetupEntry))

    @property
    def feedback(self) -> list[Feedback]:
        """All feedback entries of the run, handled or not, oldest first."""
        return self.all(Feedback)

    @property
    def usage(self) -> Usage:
        """The total model usage and time of the whole run."""
        return spent(self.entries)

    @property
    def budget_used(self) -> Usage:
        """The usage of the current request since it began or was last resumed."""
        entries = self.request()
        resumed_at = [at for at, entry in enumerate(entries) if isinstance(entry, Resume)]
        return spent(entries[max(resumed_at, default=0) :])

    @property
    def usage_by_agent(self) -> dict[str, Usage]:
        """The total usage of each agent that called a model, including abandoned steps."""
        totals: dict[str, Usage] = {}
        for entry in self.entries:
            if isinstance(entry, Step | SetupEntry | RoutingCost) and entry.usage.calls:
                if isinstance(entry, Step):
                    agent = entry.agent
                elif isinstance(entry, SetupEntry):
                    agent = "setup"
                else:
                    agent = "route"
                totals[agent] = totals.get(agent, Usage()) + entry.usage
        return totals

    @property
    def next_round(self) -> int:
        """The number that the next round will get, counting from 1."""
        return len(self.all(Round)) + 1

    def next_step_id(self, agent: str) -> str:
        """Return the id that the agent's next step will get, such as `patch-3`."""
        return f"{agent}-{sum(step.agent == agent for step in self.steps.values()) + 1}"

    def agent_of(self, target: str) -> str:
        """Return the agent that a feedback target means. The target is a step id or an agent's name."""
        return self.steps[target].agent if target in self.steps else target

    # The run's status.

    @property
    def round(self) -> Round | None:
        """The round in progress, or None if no round has started since the last ending."""
        last = next((e for e in reversed(self.entries) if isinstance(e, Round | Ending)), None)
        return last if isinstance(last, Round) else None

    @property
    def ending(self) -> Ending | None:
        """The ending of the latest finished request, or None if none has finished."""
        return next(reversed(self.all(Ending)), None)

    @property
    def result(self) -> Ending | None:
        """The latest ending that has a patch, which is the run's current patch. None if there is none."""
        return next((ending for ending in reversed(self.all(Ending)) if ending.patch), None)

    @property
    def outcome(self) -> Outcome | None:
        """The latest ending's outcome, or None while there is work to do.

        An ending that only answers a question leaves the outcome of the current patch in place.
        """
        if self.busy or not self.ending:
            return None
        if self.result and self.ending.outcome == "answered":
            return self.result.outcome
        return self.ending.outcome

    @property
    def planning(self) -> bool:
        """True if the task asked for a plan first and none is approved yet, so no patch may be written."""
        return self.task.plan_first and not any(remark.approved_plan for remark in self.feedback)

    @property
    def busy(self) -> bool:
        """True if a round is in progress, feedback is waiting, or the run has never ended."""
        return bool(self.round or self.waiting or not self.ending)

    @property
    def waiting(self) -> list[Feedback]:
        """Feedback that no agent has been given yet. Stopping the run discards earlier feedback."""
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
        """How many workers in a row started on the run and neither made progress nor stopped cleanly."""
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
        """Return the entries between `ending` and the ending before it; by default, since the last one."""
        stop = next((at for at, entry in enumerate(self.entries) if entry is ending), len(self.entries))
        start = max((at + 1 for at in range(stop) if isinstance(self.entries[at], Ending)), default=0)
        return self.entries[start:stop]

    # The tree of steps.

    @property
    def tip(self) -> str | None:
        """The id of the step that the latest work reached, or None before any step.

        That is the newest step, unless a later round starts from another step or a later ending names one.
        """
        for entry in reversed(self.entries):
            if isinstance(entry, Step):
                return entry.id
            if isinstance(entry, Round | Ending):
                return entry.start if isinstance(entry, Round) else entry.step
        return None

    @property
    def head(self) -> str | None:
        """The id of the step that holds the current patch, or else of the latest step reached, or None."""
        return self.result.step if self.result else self.tip

    @property
    def live(self) -> list[Step]:
        """The current patch's step (or else the latest step) and its ancestors, oldest first."""
        return self.history(self.head)

    def history(self, step: str | None) -> list[Step]:
        """Return a step and its ancestors, oldest first."""
        steps = []
        while step:
            steps.append(self.steps[step])
            step = steps[-1].parent
        return steps[::-1]

    def last_step(self, agent: str, at: str | None) -> Step | None:
        """Return the agent's latest step in the history of step `at`, or None."""
        return next((step for step in reversed(self.history(at)) if step.agent == agent), None)

    def submitted(self, kind: type[S], agent: str, at: str | None) -> S | None:
        """Return the agent's latest submission in the history of step `at`, parsed as `kind`, or None."""
        steps = [step for step in self.history(at) if step.agent == agent and step.submission is not None]
        return kind.model_validate(steps[-1].submission) if steps else None

    def baseline_at(self, step: str | None) -> str:
        """Return the commit that a step's changes apply to. With no step, the task's baseline."""
        return self.steps[step].baseline if step else self.task.baseline

    def changes_at(self, step: str | None) -> Changes:
        """Return all files that differ from the baseline after a step, by path."""
        return next((s.changes for s in reversed(self.history(step)) if s.changes is not None), {})

    def drafts_at(self, step: str | None) -> Changes | None:
        """Return the test and scratch files that the reviewer had written by a step, or None.

        Only the unbroken series of review steps that ends at `step` is searched, latest first.
        """
        review = takewhile(lambda each: each.agent == "review", reversed(self.history(step)))
        return next((each.drafts for each in review if each.drafts is not None), None)

    def review_at(self, step: str | None) -> Review | None:
        """Return the review of the patch at a step, or None. It survives a clean rebase but not an edit."""
        for earlier in reversed(self.history(step)):
            if earlier.agent == "review" and earlier.submission:
                return Review.model_validate(earlier.submission)
            if earlier.agent == "patch":
                break
        return None

    def evidence_at(self, step: str | None) -> Evidence | None:
        """Return the journalled test evidence that applies to a step's files, or None if there is none.

        A step inherits its parent's evidence, unless it changed files or is the reproducer's or the author's.
        With no step, this is the evidence of a `verify` run.
        """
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
        """Return the latest bisection that used a test from the step's history, or None."""
        steps = {each.id for each in self.history(step)}
        return next((entry for entry in reversed(self.all(BisectionEntry)) if entry.step in steps), None)

    def evidence_before(self, step: str) -> Evidence | None:
        """Return the latest evidence for an ancestor of the step: what its agent may have been shown."""
        proofs = {proof.step: proof.evidence for proof in self.all(EvidenceEntry)}
        return next((proofs[s.id] for s in reversed(self.history(step)[:-1]) if s.id in proofs), None)

    def warnings_at(self, step: str | None) -> list[tuple[PatchWarning, str | None]]:
        """Return the warnings in a step's evidence, each with the reviewer's or author's answer, if any."""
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
        """Whether the ending is an agent's reply that contains a question."""
        step = self.steps.get(ending.step or "")
        return bool(step and step.answer and has_question(step.answer))

    def answers(self, ending: Ending) -> dict[str, Answer]:
        """Return the agents' answers to feedback in the request that `ending` closed, by feedback id."""
        in_request = {entry.id for entry in self.request(ending) if isinstance(entry, Step)}
        answers = {}
        for step in self.history(ending.step):
            if step.id in in_request and step.submission:
                for answer in Submission.model_validate(step.submission).answers:
                    answers[answer.feedback] = answer
        return answers


def spent(entries: Iterable[Entry]) -> Usage:
    """Add up the model usage of these entries, and the time spent on tools and evidence."""
    total = Usage()
    for entry in entries:
        if isinstance(entry, Step | SetupEntry | RoutingCost):
            total += entry.usage
        elif isinstance(entry, StepResults | EvidenceEntry):
            total += Usage(seconds=entry.seconds)
    return total
