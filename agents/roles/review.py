from typing import TYPE_CHECKING, Any

from agents.journal.submissions import Review
from agents.roles import reading, work
from agents.roles.role import Role
from agents.run_context import RunContext, ToolContext
from agents.tools import READ, RunCommand, Tool
from agents.workspace.files import Files

if TYPE_CHECKING:
    from agents.environments import Result


class WriteTest(Tool):
    """Write a throwaway test."""

    tool = "write_file"
    path: str
    content: str

    def use(self, ctx: ToolContext) -> str:
        ctx.files.write(self.path, self.content.encode(errors="replace"))
        return f"Wrote {self.path}."


class TryCommand(RunCommand):
    """Run Bash. No file is kept, even in /tmp."""

    def _keep(self, ctx: ToolContext, result: "Result") -> list[str]:
        return ["[What it changed was thrown away.]"] if result.tree != ctx.files.tree else []


def files(ctx: RunContext, at: str | None) -> Files:
    """The patch with the reviewer's own tests. They are written again from its calls, and never stored."""
    files = ctx.files_at(at)
    for call in work.review_calls(ctx.run, at):
        if call.name == WriteTest.tool:
            WriteTest.model_validate_json(call.arguments).use(ToolContext(ctx, at, files))
    return files


def facts(ctx: ToolContext) -> dict[str, Any]:
    return {
        "reproduction": work.reproduction_at(ctx.run, ctx.at),
        "context": work.context_at(ctx.run, ctx.at),
        "candidate": work.candidate_at(ctx.run_context, ctx.at),
        "sources": reading.changed(ctx),
    }


REVIEW = Role(
    name="review",
    duty="judges the patch and the test. It is at fault only if it rejects for a defect that is not there.",
    tools=(*READ, WriteTest, TryCommand),
    submit="submit_review",
    submission=Review,
    facts=facts,
    files=files,
)
