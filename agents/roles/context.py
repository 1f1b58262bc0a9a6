"""The context agent, which finds where the fault is before the patch is written."""

from typing import Any

from agents.errors import ToolError
from agents.journal.submissions import ContextSubmission
from agents.project.paths import is_test
from agents.reports.runner_output import failures_only
from agents.roles import handoffs, preloaded_code
from agents.roles.role import Role
from agents.runtime.context import ToolContext
from agents.runtime.tools import READ, TryCommand


def facts(ctx: ToolContext) -> dict[str, Any]:
    """Return the context agent's prompt variables: the reproducer's work, hints and suspect code."""
    # The reproducer has often seen the faulty code already, and said so.
    thoughts = [step.thought for step in ctx.run.history(ctx.at) if step.agent == "reproducer"][-3:]
    failure = handoffs.failure_at(ctx)
    return {
        "reproduction": handoffs.reproduction_at(ctx.run, ctx.at),
        "handed_on": handed_on(ctx),
        "thoughts": "\n".join(filter(None, thoughts)),
        "test_diff": handoffs.reproducer_diff(ctx),
        "failure": failure and failures_only(failure.output),
        "hints": ctx.run.hints,
        "sources": preloaded_code.suspected(ctx, failure),
    }


def handed_on(ctx: ToolContext) -> ContextSubmission | None:
    """Return the reproducer's non-test fault locations as a context, or None unless they all exist."""
    reproduction = handoffs.reproduction_at(ctx.run, ctx.at)
    locations = [each for each in reproduction.locations if not is_test(each.path)] if reproduction else []
    if not locations:
        return None
    try:
        accept(ctx, context := ContextSubmission(locations=locations))
    except ToolError:
        return None
    return context


def accept(ctx: ToolContext, context: ContextSubmission) -> None:
    """Normalise the submitted locations' paths. Raises ToolError for any that is neither found nor new."""
    misses = []
    for location in context.locations:
        try:
            location.path = ctx.code.locate(location.path, location.symbol).path
        except ToolError as miss:
            if not location.new_file:
                misses.append(str(miss))
    if misses:
        raise ToolError("\n".join(misses))


CONTEXT = Role(
    name="context",
    duty="finds where the fault is, and says what each place is meant to do. The patch starts from that.",
    tools=(*READ, TryCommand),
    submit="submit_context",
    submission=ContextSubmission,
    facts=facts,
    accept=accept,
    sees_images=True,
)
