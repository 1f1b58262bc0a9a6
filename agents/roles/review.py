from typing import Any

from agents.journal.submissions import Review
from agents.roles import work
from agents.roles.role import Role
from agents.run_context import RunContext, ToolContext
from agents.tools import READ, RunCommand, Tool
from agents.workspace.files import Files


class WriteTest(Tool):
    """Write a test to try with `run`, in a throwaway checkout. It never becomes part of the patch."""

    tool = "write_file"
    path: str
    content: str

    def use(self, ctx: ToolContext) -> str:
        ctx.files.write(self.path, self.content.encode(errors="replace"))
        return f"Wrote {self.path}."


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
    }


REVIEW = Role(
    name="review",
    duty="judges the patch and the test. It is at fault only if it rejects for a defect that is not there.",
    tools=(*READ, WriteTest, RunCommand),
    submit="submit_review",
    submission=Review,
    facts=facts,
    files=files,
)
