"""The agent loop: ask the model, store its reply, run its tool calls, store their results.

It keeps no state of its own. Called again after a crash, it finds its steps in the journal and continues.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agents.errors import Cancelled
from agents.journal import Round, Run, Step
from agents.journal.endings import Resume
from agents.loop.conversation import DECLINED, Prompt, next_prompt, prompt_after
from agents.loop.resuming import step_to_resume
from agents.loop.tool_calls import act
from agents.model import Model, ModelReply, RequestRejected, WindowFull
from agents.roles.role import Role
from agents.runtime.context import RunContext, ToolContext
from agents.runtime.feedback_targets import Redirected, turns_back

MAX_MISFIRES = 4


@dataclass(frozen=True)
class Loop:
    """Runs one agent for one round and candidate, alternating model calls and tool calls."""

    ctx: RunContext
    role: Role[Any]
    round: Round
    candidate: int = 1
    among: Sequence[str] = ()

    def run(self, start: str | None) -> Step:
        """Alternate model calls and tool calls from step `start`, journalling each, and return the last step.

        It ends when the agent submits or replies, the provider refuses, or too many replies in a row are
        unusable. Steps that are already journalled are not repeated. Raises Cancelled, Redirected, OverBudget
        or ModelError if it cannot go on.
        """
        while True:
            steps = self._steps()
            if not steps:
                self._add_model_step(start)
                continue
            last = steps[-1]
            if not last.done:
                if any(call.name in ("run", "run_on_both", self.role.submit) for call in last.calls):
                    self.ctx.ready()
                self.ctx.journal.write(act(self.role, self._tool_context(last.parent), last))
            elif last.submission is not None or last.answer is not None or _is_stuck(self.ctx.run, steps):
                return last
            else:
                self._add_model_step(last.id)

    def _steps(self) -> list[Step]:
        """Return the model replies that this agent has journalled for this round and candidate."""
        mine = (self.round.number, self.role.name, self.candidate)
        return [s for s in self.ctx.run.steps.values() if s.reply and (s.round, s.agent, s.candidate) == mine]

    def _tool_context(self, at: str | None) -> ToolContext:
        """Build the context for the agent's tools, with the files as they are after step `at`."""
        return ToolContext(self.ctx, at, self.role.files(self.ctx, at), self.among)

    def _add_model_step(self, at: str | None) -> None:
        """Ask the model for its next reply, and journal it as a new step after `at`. Its tools do not run.

        It first raises if the run is cancelled, redirected or over budget. If the provider rejects the
        prompt, one different prompt is tried where that could help.
        """
        run = self.ctx.run
        self._check_may_continue()
        model = self.ctx.models.for_agent(self.role.name)
        tool_ctx = self._tool_context(at)
        prompt = next_prompt(self.role, tool_ctx, model, step_to_resume(run, self.role, at))
        try:
            reply = self._ask(model, prompt)
        except (WindowFull, RequestRejected) as error:
            if not (retry_prompt := prompt_after(error, prompt, self.role, tool_ctx, model)):
                raise
            prompt, reply = retry_prompt, self._ask(model, retry_prompt)
        step = Step(
            id=run.next_step_id(self.role.name),
            agent=self.role.name,
            parent=at,
            round=self.round.number,
            candidate=self.candidate,
            baseline=run.baseline_at(at),
            continues=prompt.continues,
            setup=self.role.setup(model),
            model=model.name,
            prompt=prompt.added,
            reply=reply.message,
            stop=reply.stop,
            refused_images=prompt.refused_images,
            heard=prompt.heard,
            among=list(self.among),
            usage=reply.usage,
            calls=reply.calls,
        )
        self.ctx.journal.write(step)

    def _check_may_continue(self) -> None:
        """Take in new feedback, and raise if the run is cancelled, redirected or over budget."""
        if self.ctx.cancel.is_set():
            raise Cancelled
        self.ctx.listen()
        if turns_back(self.ctx.run, self.role.name):
            raise Redirected
        self.ctx.limits.check(self.ctx.run.budget_used)

    def _ask(self, model: Model, prompt: Prompt) -> ModelReply:
        """Send the prompt to the model and return its reply. Raises OverBudget if time runs out."""
        limits = self.ctx.limits
        seconds = limits.seconds_left(self.ctx.run.budget_used)
        try:
            return model.complete(prompt.messages, self.role.schemas, self.ctx.cancel, seconds)
        except TimeoutError:
            raise limits.out_of_time() from None


def _is_stuck(run: Run, steps: list[Step]) -> bool:
    """Whether the agent should give up: the provider refused, or too many replies in a row were unusable.

    Replies from before the run was resumed do not count.
    """
    forgiven = {resume.forgives for resume in run.all(Resume)}
    if steps[-1].stop in DECLINED and steps[-1].id not in forgiven:
        return True
    misfires = [step for step in steps[-MAX_MISFIRES:] if step.misfire and step.id not in forgiven]
    return len(misfires) == MAX_MISFIRES
