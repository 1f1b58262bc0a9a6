from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agents.journal import Step
from agents.journal.entries import DroppedChange
from agents.journal.submissions import Review
from agents.roles import reading, revisions, work
from agents.roles.prompts import render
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
    """Run Bash. No file is kept, even in /tmp. git log and blame have the real history."""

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
        "dropped": _dropped(ctx),
    }


def news(ctx: ToolContext, last: Step) -> str:
    """What differs from the patch that the reviewer judged at `last`, with the new evidence."""
    run = ctx.run
    candidate, earlier = work.candidate_at(ctx.run_context, ctx.at), run.evidence_at(last.id)
    evidence = candidate.evidence
    if evidence and earlier and evidence.holds and evidence.tests == earlier.tests:
        evidence = evidence.model_copy(update={"before": None})  # It has seen how these tests fail.
    revised = revisions.compare(ctx.run_context, last.id, ctx.at, ctx.files)
    moved = run.last_step("rebase", last.id) != run.last_step("rebase", ctx.at)
    seen = ctx.run_context.files_at(last.id)
    # The diff leaves out others' commits, so after those the changed functions are shown again.
    differing = set(ctx.files.repository.changed_paths(seen.tree, ctx.files.tree))
    unseen = differing.intersection(ctx.files.changed_paths).difference([] if moved else seen.changed_paths)
    reproduction = work.reproduction_at(run, ctx.at)
    return render(
        "review_again",
        revised=revised,
        moved=moved,
        sources=reading.changed_functions(ctx, unseen).texts,
        reproduction=reproduction if reproduction != work.reproduction_at(run, last.id) else None,
        candidate=replace(candidate, diff="", evidence=evidence),
        dropped=_dropped(ctx),
    )


def _dropped(ctx: ToolContext) -> list[DroppedChange]:
    earlier = revisions.reviewed_patch(ctx.run_context)
    return revisions.compare(ctx.run_context, earlier, ctx.at, ctx.files).dropped if earlier else []


REVIEW = Role(
    name="review",
    duty="judges the patch and the test. It is at fault only if it rejects for a defect that is not there.",
    tools=(*READ, WriteTest, TryCommand),
    submit="submit_review",
    submission=Review,
    facts=facts,
    files=files,
    news=news,
)
