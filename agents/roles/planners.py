"""The agents that write a plan: the context agent, or the solo agent, which later goes on to the patch."""

from dataclasses import replace
from typing import Any

from pydantic import Field

from agents.journal.submissions import ContextSubmission, FixSubmission
from agents.roles.context import CONTEXT
from agents.roles.role import Role
from agents.roles.solo import SOLO
from agents.runtime.context import ToolContext


class ContextWithPlan(ContextSubmission):
    plan: str = Field("", description="For the maintainer: what you found, and what you would change.")


def _planning(role: Role[Any]) -> Role[Any]:
    """Return a copy of the role whose prompt asks for a plan."""
    return replace(role, facts=lambda ctx: role.facts(ctx) | {"planning": True})


def _accept_as_plan(ctx: ToolContext, fix: FixSubmission) -> None:
    """Mark the solo agent's submission as a plan, without checking for a patch."""
    fix.is_plan = True


PLANNERS: dict[str, Role[Any]] = {
    "staged": replace(_planning(CONTEXT), submission=ContextWithPlan),
    # Its tools and system prompt stay the same, so that its conversation goes on after the go-ahead.
    "solo": replace(_planning(SOLO), accept=_accept_as_plan),
}
"""By workflow."""
