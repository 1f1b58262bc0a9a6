"""The select agent, which chooses among equally good candidate patches."""

from typing import Any

from agents.errors import ToolError
from agents.journal.submissions import Choice
from agents.roles import handoffs
from agents.roles.role import Role
from agents.runtime.context import ToolContext


def facts(ctx: ToolContext) -> dict[str, Any]:
    """Return the select agent's prompt variables: the fault locations and the candidate patches."""
    candidates = [handoffs.candidate_at(ctx.run_context, step, context_lines=10) for step in ctx.among]
    return {"context": handoffs.context_at(ctx.run, ctx.at), "candidates": candidates}


def accept(ctx: ToolContext, choice: Choice) -> None:
    """Raise ToolError unless the choice is the number of one of the candidates."""
    if not 1 <= choice.candidate <= len(ctx.among):
        raise ToolError(f"The candidates are numbered from 1 to {len(ctx.among)}.")


SELECT = Role(
    name="select",
    duty="chooses among candidate patches.",
    tools=(),
    submit="submit_choice",
    submission=Choice,
    facts=facts,
    accept=accept,
)
