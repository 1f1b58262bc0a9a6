"""The Self-Fix agent, which decides which agent caused a failed patch and writes it feedback."""

from typing import Any

from agents.errors import ToolError
from agents.journal import Ending, Run
from agents.journal.submissions import Diagnosis
from agents.roles import handoffs, preloaded_code
from agents.roles.context import CONTEXT
from agents.roles.patch import PATCH
from agents.roles.reproducer import REPRODUCER
from agents.roles.review import REVIEW
from agents.roles.role import Role
from agents.roles.solo import SOLO
from agents.runtime.context import ToolContext
from agents.runtime.tools import READ, TryCommand


def objections(run: Run, at: str | None) -> list[str]:
    """Return the reasons to retry the patch at a step: failed edits, faults in its evidence, a rejection."""
    last = next(step for step in reversed(run.history(at)) if step.agent != "self-fix")
    if last.misfire:
        errors = dict.fromkeys(call.result for call in last.calls if call.failed)
        return [f"No patch applied: the {last.agent} agent's edits kept failing.", *errors]
    evidence, review = run.evidence_at(at), run.review_at(at)
    rejection = [f"The reviewer rejected it: {review.text}"] if review and not review.approves else []
    return [*(evidence.faults if evidence else []), *rejection]


def suspects(run: Run, at: str | None) -> list[Role[Any]]:
    """Return the agents that Self-Fix may blame: the author, and any that ran since a delivery or rebase."""
    if run.task.workflow == "solo":
        return [SOLO]
    # Work that a person has seen is not rewound unasked, and what came before a rebase has the old baseline.
    history = run.history(at)
    shown = {handoffs.last_edit(run, ending.step) for ending in run.all(Ending) if ending.patch}
    start = max((n + 1 for n, step in enumerate(history) if step.merge or step.id in shown), default=0)
    agents = {"patch", *(step.agent for step in history[start:])}
    roles: list[Role[Any]] = [REPRODUCER, CONTEXT, PATCH, REVIEW]
    return [role for role in roles if role.name in agents]


def facts(ctx: ToolContext) -> dict[str, Any]:
    """Return Self-Fix's prompt variables: the agents it may blame, their work, and the objections."""
    return {
        "roles": suspects(ctx.run, ctx.at),
        "reproduction": handoffs.reproduction_at(ctx.run, ctx.at),
        "context": handoffs.context_at(ctx.run, ctx.at),
        "candidate": handoffs.candidate_at(ctx.run_context, ctx.at),
        "sources": preloaded_code.changed(ctx, ctx.files.baseline),
        "reasons": objections(ctx.run, ctx.at),
    }


def accept(ctx: ToolContext, diagnosis: Diagnosis) -> None:
    """Normalise the name of the blamed agent. Raises ToolError if that agent may not be blamed."""
    names = [role.name for role in suspects(ctx.run, ctx.at)]
    diagnosis.agent = diagnosis.agent.strip().lower()
    if diagnosis.agent not in names:
        raise ToolError(f"The agent must be one of: {', '.join(names)}.")


SELF_FIX = Role(
    name="self-fix",
    duty="names the agent at fault, and writes it feedback.",
    tools=(*READ, TryCommand),
    submit="submit_diagnosis",
    submission=Diagnosis,
    facts=facts,
    accept=accept,
)
