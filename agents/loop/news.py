"""What the baseline's tests have shown. They run beside the agents, so it may come in mid-conversation."""

from collections.abc import Collection

from agents.evidence.record import name_some
from agents.roles.prompts import data
from agents.run_context import ToolContext

SETUP, FAILING = "setup", "failing-tests"
MAX_NAMED = 10


def news(ctx: ToolContext, heard: Collection[str]) -> dict[str, str]:
    """Each item under the name by which a step records that it was heard."""
    items = {}
    if SETUP not in heard and ctx.run.setup_lines:
        items[SETUP] = f"Tests now run in another way.\n{ctx.environment.describe()}"
    if FAILING not in heard and (failing := ctx.environment.baseline_tests.failing):
        names = data(name_some(failing, MAX_NAMED), "tests", 2000)
        items[FAILING] = f"These tests fail without any change.\n{names}"
    return items
