"""The solo agent, which writes both the test and the patch in one conversation."""

from typing import Any

from agents.errors import ToolError
from agents.evidence.change import Change
from agents.journal.submissions import FixSubmission
from agents.project.paths import is_test
from agents.roles import handoffs, patch, reproducer
from agents.roles.earlier_work import RestoreFile
from agents.roles.role import Role
from agents.runtime.context import ToolContext
from agents.runtime.tools import ACT, READ
from agents.workspace.files import clean_path


def facts(ctx: ToolContext) -> dict[str, Any]:
    """Return the solo agent's prompt variables: the reproducer's, plus any merge and the current diff."""
    return reproducer.facts(ctx) | {"merge": handoffs.merge_at(ctx.run, ctx.at), "diff": ctx.files.diff}


def accept(ctx: ToolContext, fix: FixSubmission) -> None:
    """Check and normalise the solo agent's patch, command and test paths. Raises ToolError if invalid."""
    fix.is_plan = False
    patch.check_patch(ctx, fix)
    fix.command = (fix.command or "").strip() or None
    if handoffs.is_revision(ctx.run):
        fix.command = patch.revised_command(ctx, fix.command)
    fix.test_paths = [clean_path(path) for path in fix.test_paths]
    tests = Change(ctx.files.repository, ctx.files.baseline, ctx.files.tree).test_paths
    others = [path for path in fix.test_paths if not (is_test(path) or path in tests)]
    if others := [path for path in others if not (tests and ctx.environment.discovery.is_manifest(path))]:
        raise ToolError(f"test_paths may name only test files, and these are not: {', '.join(others)}")


SOLO = Role(
    name="solo",
    duty="finds the fault, and writes both the test and the patch.",
    tools=(*READ, *ACT, RestoreFile),
    submit="submit_fix",
    submission=FixSubmission,
    facts=facts,
    accept=accept,
    sees_images=True,
)
