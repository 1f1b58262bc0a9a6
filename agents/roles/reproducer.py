"""The reproducer agent, which writes a test that fails because of the bug."""

from typing import Any

from agents.bisect.failures import has_passed
from agents.errors import ToolError
from agents.evidence import check_reproducer, failure_of
from agents.evidence.change import Change
from agents.evidence.record import clip
from agents.journal.submissions import Reproduction
from agents.reports.runner_output import failures_only
from agents.roles import earlier_work, handoffs, preloaded_code
from agents.roles.role import Role
from agents.runtime.context import ToolContext
from agents.runtime.tools import ACT, READ


def facts(ctx: ToolContext) -> dict[str, Any]:
    """Return the reproducer's prompt variables: hints, likely source code, and how tests run."""
    return {
        "hints": ctx.run.hints,
        "sources": preloaded_code.likeliest(ctx),
        "environment": ctx.environment.describe(),
    }


def accept(ctx: ToolContext, reproduction: Reproduction) -> str | None:
    """Format the reproducer's files, check that its test fails properly, and return the failure's output.

    With no command and no new test, its files are discarded. Raises ToolError to send the test back, or if it
    drops earlier tests. In a `bisect` run a passing test is accepted too.
    """
    files = ctx.files
    reproduction.command = (reproduction.command or "").strip() or None
    if not (reproduction.command or Change(files.repository, files.baseline, files.tree).edits.new_tests):
        files.tree = files.repository.tree_of(files.baseline)  # What it wrote was only to try things out.
    handoffs.format_changes(ctx)
    may_pass = ctx.run.task.workflow == "bisect"  # The bug may have been fixed since it was reported.
    command = reproduction.command
    if may_pass and command and has_passed(ctx.environment.results.observe(files.tree, command)):
        return "The test passes now."
    reproducer = handoffs.reproducer_for(ctx.run.task.check, reproduction.command, files.changed_paths)
    if problem := check_reproducer(ctx.environment, files.tree, reproducer):
        raise ToolError(problem)
    earlier_work.check_dropped_tests(ctx)
    failure = failure_of(ctx.environment, files.tree, reproducer)
    return clip(failures_only(failure.output)) if failure else None


REPRODUCER = Role(
    name="reproducer",
    duty="writes the test that must fail before the patch and pass after it. "
    "Only it may change what a test expects.",
    tools=READ + ACT,
    submit="submit_reproducer",
    submission=Reproduction,
    facts=facts,
    accept=accept,
    sees_images=True,
)
