from typing import Any

from agents.bench import Desk
from agents.journal.submissions import Review
from agents.roles import work
from agents.roles.role import Role
from agents.tools import READ, RunCommand


def facts(desk: Desk) -> dict[str, Any]:
    return {
        "reproduction": work.reproduction_at(desk.run, desk.at),
        "context": work.context_at(desk.run, desk.at),
        "attempt": work.attempt_at(desk.bench, desk.at),
    }


REVIEW = Role(
    name="review",
    duty="judges the patch and the test. It is at fault only if it rejects for a defect that is not there.",
    tools=(*READ, RunCommand),
    submit="submit_review",
    submission=Review,
    facts=facts,
)
