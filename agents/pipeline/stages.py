"""Runs one round: the workflow's agents in order, from the one that the round starts with."""

from itertools import takewhile
from typing import Any

from agents.environments.lock_merges import lock_again, taken_locks
from agents.evidence import check_reproducer
from agents.journal import EvidenceEntry, Round, Run, Step, StepResults
from agents.journal.submissions import Reproduction
from agents.loop import Loop
from agents.pipeline.merging_back import merge_patch_back, set_patch_aside
from agents.pipeline.proof import prove
from agents.roles import handoffs, revisions
from agents.roles.context import CONTEXT, handed_on
from agents.roles.patch import PATCH
from agents.roles.reproducer import REPRODUCER
from agents.roles.review import REVIEW
from agents.roles.role import Role
from agents.roles.select import SELECT
from agents.roles.self_fix import objections
from agents.roles.solo import SOLO
from agents.runtime.context import RunContext, ToolContext
from agents.runtime.feedback_targets import AUTHOR, STAGES, rewinds
from agents.workspace.repository import Changes

ROLES: dict[str, Role[Any]] = {role.name: role for role in (REPRODUCER, CONTEXT, PATCH, REVIEW, SELECT, SOLO)}


class RoundUnfinished(Exception):
    """An agent ended without a submission, so later agents have nothing to work on."""

    def __init__(self, step: Step) -> None:
        self.step = step


class RepeatedPatch(Exception):
    """Self-Fix led to a patch that had already failed."""


class SentBack(Exception):
    """The patch agent found a mistake in the reproducer's files."""

    def __init__(self, step: Step, mistake: str) -> None:
        self.step, self.mistake = step, mistake


class Stages:
    """Runs the agents and the evidence stage of one round in order."""

    def __init__(self, ctx: RunContext, round: Round) -> None:
        self.ctx, self.run, self.round = ctx, ctx.run, round
        self.agent = round.agent
        """The agent that is running, or that ran last."""
        self.author = ROLES[AUTHOR[ctx.run.task.workflow]]

    def play(self) -> Step:
        """Run the round from its first agent on, and return the last step of the best candidate patch.

        The round's starting point decides the work: finishing a rebase, recording an acceptance, choosing or
        judging again, revising the test, or writing new candidates.
        """
        first, at = self.round.agent, self.round.start
        if first == "rebase":
            return self._finish_rebase()
        if first == "evidence":
            return self._record_acceptance()
        if first == "select":
            assert at
            return self.ask(SELECT, at, among=self.run.steps[at].among)
        if first in self._stages(self.author.name, "select")[1:]:
            assert at
            return self._judge(self.run.steps[at])
        remarks = [remark for remark in self.run.feedback if remark.id in self.round.feedback]
        if first == "reproducer" and at and not rewinds(self.run, remarks):
            if self.run.steps[at].agent != "reproducer":
                at = set_patch_aside(self.ctx, at).id
            if patched := revisions.patch_set_aside(self.run, at):
                return self._revise_test(patched, at)
        for agent in self._stages(first, self.author.name):
            at = self.prepare(agent, at).id
        if not (at and self.run.steps[at].agent == "context"):
            return self._candidate(at)
        return self._choose(at, [self._candidate(at, n) for n in range(1, self.ctx.candidates + 1)])

    def prepare(self, agent: str, at: str | None) -> Step:
        """Run the reproducer or context agent and return its last step. A known result skips the model."""
        return self._without_model(agent, at) or self.ask(ROLES[agent], at)

    def _stages(self, first: str, until: str) -> list[str]:
        """Return the workflow's stage names from `first` up to, but not including, `until`."""
        stages = STAGES[self.run.task.workflow]
        return list(takewhile(lambda stage: stage != until, stages[stages.index(first) :]))

    def ask(
        self, role: Role[Any], at: str | None, candidate: int = 1, among: list[str] | None = None
    ) -> Step:
        """Run one agent from step `at` and return its last step.

        Raises RoundUnfinished if it did not submit, unless it is an author whose edits kept failing.
        """
        self.agent = role.name
        step = Loop(self.ctx, role, self.round, candidate, among or ()).run(at)
        edits_failed = role.name in ("patch", "solo") and step.misfire == "refused"
        if step.submission is None and not edits_failed:
            raise RoundUnfinished(step)
        return step

    def _candidate(self, at: str | None, number: int = 1) -> Step:
        """Have the author write one candidate patch, prove and review it, and return the last step.

        Raises SentBack if the author rejects the reproducer's test, and RepeatedPatch if the patch was tried
        before.
        """
        step = self.ask(self.author, at, number)
        if step.submission is None:
            return step
        if mistake := step.submission.get("reproducer_mistake"):
            raise SentBack(step, mistake)
        if self._repeats(step):
            if self.ctx.candidates > 1 and at and self.run.steps[at].agent == "context":
                return step  # The other candidates may still be new.
            raise RepeatedPatch
        return self._judge(step, number)

    def _revise_test(self, patched: Step, at: str) -> Step:
        """Have the reproducer revise its test, merge the patch back and judge it. Returns the last step.

        The patch agent runs only if it has feedback of its own, the merge is incomplete, or the evidence
        finds a fault.
        """
        step = merge_patch_back(self.ctx, patched, self.ask(REPRODUCER, at).id)
        if step.submission is None or self._has_unheard_remarks("patch", step.id):
            return self._candidate(step.id)
        prove(self.ctx, step.id)
        evidence = self.run.evidence_at(step.id)
        return self._candidate(step.id) if evidence and evidence.faults else self._judge(step)

    def _has_unheard_remarks(self, agent: str, at: str) -> bool:
        """Whether current feedback for the agent was not shown to it in the history of step `at`."""
        heard = {remark for step in self.run.history(at) if step.agent == agent for remark in step.heard}
        return any(each.target == agent and each.id not in heard for each in handoffs.open_remarks(self.run))

    def _judge(self, step: Step, candidate: int = 1) -> Step:
        """Compute a patch's evidence, review it if the workflow does that, and return the last step."""
        for stage in self._stages(self.author.name, "select")[1:]:
            if stage == "evidence":
                prove(self.ctx, step.id)
            else:
                step = self.ask(ROLES[stage], step.id, candidate)
        return step

    def _choose(self, fork: str | None, candidates: list[Step]) -> Step:
        """Return the step of the best reviewed candidate. The select agent breaks a tie between good ones.

        `fork` is the step that the candidates share. If none was reviewed, it raises RepeatedPatch when any
        was submitted, and otherwise returns the first.
        """
        judged = [step for step in candidates if step.agent == "review"]
        if not judged:
            if any(step.submission for step in candidates):
                raise RepeatedPatch
            return candidates[0]
        best = max(merit(self.run, step) for step in judged)
        survivors = [step for step in judged if merit(self.run, step) == best]
        if len(survivors) == 1 or objections(self.run, survivors[0].id):
            return survivors[0]
        return self.ask(SELECT, fork, among=[step.id for step in survivors])

    def _finish_rebase(self) -> Step:
        """Finish a rebase round, and return its last step.

        If the merge has conflicts, the author resolves them and its patch is judged. Otherwise lock files are
        regenerated where needed and the evidence is computed, with no model call.
        """
        step = self.run.last_step("rebase", self.round.start)
        assert step
        assert step.merge
        if step.merge.conflicts:
            return self._candidate(step.id)  # A patch is locked again when it is submitted.
        if (locks := taken_locks(step.merge.methods)) and not self.run.evidence_at(step.id):
            self._lock_again(step, locks)
        prove(self.ctx, step.id)
        return self.run.steps[step.id]

    def _lock_again(self, step: Step, locks: list[str]) -> None:
        """Regenerate these lock files after a rebase, and journal the result as the step's changes."""
        tree = lock_again(self.ctx.environment(step.baseline), self.ctx.files_at(step.id).tree, locks)
        changes = self.ctx.repository.changes(step.baseline, tree)
        self.ctx.journal.write(StepResults(step=step.id, parent=step.parent, calls=[], changes=changes))

    def _record_acceptance(self) -> Step:
        """Journal the starting step's evidence as accepted by the feedback's author; return that step."""
        step, evidence = self.round.start, self.run.evidence_at(self.round.start)
        assert step and evidence
        writer = next(remark.author for remark in self.run.feedback if remark.id in self.round.feedback)
        self.ctx.journal.write(EvidenceEntry(step=step, evidence=evidence.accepted(writer)))
        return self.run.steps[step]

    def _repeats(self, step: Step) -> bool:
        """Whether a Self-Fix round produced the same files and test command as an earlier try."""
        if (
            self.round.cause != "self-fix"
            or self.run.evidence_at(step.id)
            or handoffs.explains_warnings(self.run)
        ):
            return False
        tried = set()
        for entry in self.run.request():
            if not (isinstance(entry, EvidenceEntry) and entry.step):
                continue
            if self.run.steps[entry.step].round < self.round.number:
                tried.add((entry.evidence.tree, entry.evidence.command))
        return (self.ctx.files_at(step.id).tree, handoffs.reproducer_at(self.run, step.id).command) in tried

    def _without_model(self, agent: str, at: str | None) -> Step | None:
        """Journal and return a reproducer or context step that needs no model, or None if the agent must run.

        The reproducer's step comes from the task, and the context step from the reproducer's fault locations.
        """
        return self._reproducer_from_task() if agent == "reproducer" else self._context_from_reproducer(at)

    def _context_from_reproducer(self, at: str | None) -> Step | None:
        """Journal and return a context step made from the reproducer's fault locations.

        One that this round has made already is reused. Returns None if the context agent must run: the
        locations are unusable, it has feedback, or it has begun.
        """
        run = self.run
        if earlier := [s for s in run.steps.values() if (s.round, s.agent) == (self.round.number, "context")]:
            return None if earlier[0].reply else earlier[0]
        has_feedback = any(run.agent_of(remark.target) == "context" for remark in run.feedback)
        if self.round.agent == "context" or has_feedback:
            return None
        if not (context := handed_on(ToolContext(self.ctx, at, self.ctx.files_at(at)))):
            return None
        step = Step(
            id=run.next_step_id("context"),
            agent="context",
            parent=at,
            round=self.round.number,
            baseline=run.baseline_at(at),
            done=True,
            submission=context.model_dump(mode="json"),
        )
        self.ctx.journal.write(step)
        return step

    def _reproducer_from_task(self) -> Step | None:
        """Journal and return a reproducer step taken from the task, or None if a test must be written.

        The task suffices if it has analyser findings, or a test or command that also fails in the sandbox.
        This applies only to the first round, which reuses the step if it exists.
        """
        task = self.run.task
        if self.round.cause != "task" or self.run.steps:
            first = self.run.steps.get("reproducer-1")
            return first if first and not first.reply and self.round.cause == "task" else None
        changes = None
        if task.test and self._fails_here(task.test.command, task.test.files):
            submission, changes = task.test.submission, task.test.files
        elif task.findings:
            submission = {"command": None, "summary": "The analyser is run before and after the patch."}
        elif task.check and task.check.command and self._fails_here(task.check.command, {}):
            submission = {"command": task.check.command, "summary": "It is the check that failed."}
        else:
            return None
        step = Step(
            id="reproducer-1",
            agent="reproducer",
            parent=None,
            round=self.round.number,
            baseline=task.baseline,
            done=True,
            changes=changes,
            submission=Reproduction.model_validate(submission).model_dump(mode="json"),
        )
        self.ctx.journal.write(step)
        return step

    def _fails_here(self, command: str, tests: Changes) -> bool:
        """Whether the command fails as a reproducer should, on the baseline with these test files."""
        task = self.run.task
        self.ctx.ready()
        tree = self.ctx.repository.tree_with(task.baseline, tests)
        reproducer = handoffs.reproducer_for(task.check, command, tests)
        return not check_reproducer(self.ctx.environment(task.baseline), tree, reproducer)


def merit(run: Run, step: Step) -> tuple[bool, bool, bool]:
    """Return a sort key for a candidate patch, higher being better: no objections, proven, no faults."""
    evidence = run.evidence_at(step.id)
    assert evidence
    return not objections(run, step.id), evidence.holds or evidence.clean, not evidence.faults
