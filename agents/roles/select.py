from typing import Any

from agents.bench import Desk
from agents.errors import ToolError
from agents.journal.submissions import Choice
from agents.roles import work
from agents.roles.role import Role


def facts(desk: Desk) -> dict[str, Any]:
    attempts = [work.attempt_at(desk.bench, step) for step in desk.among]
    return {"context": work.context_at(desk.run, desk.at), "attempts": attempts}


def accept(desk: Desk, choice: Choice) -> None:
    if not 1 <= choice.candidate <= len(desk.among):
        raise ToolError(f"The candidates are numbered from 1 to {len(desk.among)}.")


SELECT = Role(
    name="select",
    duty="chooses among candidate patches.",
    tools=(),
    submit="submit_choice",
    submission=Choice,
    facts=facts,
    accept=accept,
)
