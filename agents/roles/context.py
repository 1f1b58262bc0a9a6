from typing import Any

from agents.code.hints import find_hints
from agents.errors import ToolError
from agents.journal.submissions import Context
from agents.roles import reading, work
from agents.roles.role import Role
from agents.run_context import ToolContext
from agents.tools import READ


def facts(ctx: ToolContext) -> dict[str, Any]:
    task, failure, hints = ctx.run.task, _failure(ctx), ctx.run.hints
    reproduction = work.reproduction_at(ctx.run, ctx.at)
    # The reproducer has often seen the faulty code already, and said so.
    thoughts = [step.thought for step in ctx.run.history(ctx.at) if step.agent == "reproducer"][-3:]
    if failure:
        text = "\n".join([task.text, task.request, *thoughts])
        hints = find_hints(ctx.code, text, discussion=task.discussion, failure=failure, places=task.places)
    return {
        "reproduction": reproduction,
        "thoughts": "\n".join(filter(None, thoughts)),
        "test_diff": work.reproducer_diff(ctx),
        "failure": failure,
        "hints": hints,
        "sources": reading.likeliest(ctx, hints),
    }


def _failure(ctx: ToolContext) -> str:
    step = ctx.run.last_step("reproducer", ctx.at)
    calls = (
        [call for call in step.calls if call.name == "submit_reproducer" and not call.failed] if step else []
    )
    return calls[0].result.partition("\n")[2] if calls else ""


def accept(ctx: ToolContext, context: Context) -> None:
    misses = []
    for location in context.locations:
        try:
            location.path = ctx.code.locate(location.path, location.symbol).path
        except ToolError as miss:
            misses.append(str(miss))
    if misses:
        raise ToolError("\n".join(misses))


CONTEXT = Role(
    name="context",
    duty="finds where the fault is, and says what each place is meant to do. The patch starts from that.",
    tools=READ,
    submit="submit_context",
    submission=Context,
    facts=facts,
    accept=accept,
    sees_images=True,
)
