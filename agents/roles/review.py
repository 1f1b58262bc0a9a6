from typing import Any

from agents.journal.submissions import Review
from agents.roles import work
from agents.roles.role import Role
from agents.run_context import ToolContext
from agents.tools import READ, RunCommand


def facts(ctx: ToolContext) -> dict[str, Any]:
    return {
        "reproduction": work.reproduction_at(ctx.run, ctx.at),
        "context": work.context_at(ctx.run, ctx.at),
        "attempt": work.candidate_at(ctx.run_context, ctx.at),
    }


REVIEW = Role(
    name="review",
    duty="judges the patch and the test. It is at fault only if it rejects for a defect that is not there.",
    tools=(*READ, RunCommand),
    submit="submit_review",
    submission=Review,
    facts=facts,
)
