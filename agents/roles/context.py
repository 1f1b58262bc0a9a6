from typing import Any

from agents.bench import Desk
from agents.code.hints import find_hints
from agents.errors import ToolError
from agents.journal.submissions import Context
from agents.roles import reading, work
from agents.roles.role import Role
from agents.tools import READ


def facts(desk: Desk) -> dict[str, Any]:
    task, failure, hints = desk.run.task, _failure(desk), desk.run.hints
    reproduction = work.reproduction_at(desk.run, desk.at)
    # The reproducer has often seen the faulty code already, and said so.
    thoughts = [step.thought for step in desk.run.history(desk.at) if step.agent == "reproducer"][-3:]
    if failure:
        text = "\n".join([task.text, task.request, *thoughts])
        hints = find_hints(desk.code, text, discussion=task.discussion, failure=failure, places=task.places)
    return {
        "reproduction": reproduction,
        "thoughts": "\n".join(filter(None, thoughts)),
        "test_diff": work.reproducer_diff(desk),
        "failure": failure,
        "hints": hints,
        "sources": reading.likeliest(desk, hints),
    }


def _failure(desk: Desk) -> str:
    step = desk.run.last_step("reproducer", desk.at)
    calls = (
        [call for call in step.calls if call.name == "submit_reproducer" and not call.failed] if step else []
    )
    return calls[0].result.partition("\n")[2] if calls else ""


def accept(desk: Desk, context: Context) -> None:
    misses = []
    for location in context.locations:
        try:
            location.path = desk.code.locate(location.path, location.symbol).path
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
