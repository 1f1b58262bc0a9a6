import re
from typing import Any

from agents.errors import ToolError
from agents.journal import Run
from agents.journal.submissions import Change
from agents.roles import reading, work
from agents.roles.role import Role
from agents.run_context import ToolContext
from agents.tools import ACT, READ

CONFLICT_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)


def facts(ctx: ToolContext) -> dict[str, Any]:
    context = work.context_at(ctx.run, ctx.at)
    return {
        "reproduction": work.reproduction_at(ctx.run, ctx.at),
        "test_diff": work.reproducer_diff(ctx),
        "context": context,
        "sources": reading.sources(ctx, context.locations[:6] if context else []),
        "changelog": reading.changelog(ctx),
        "merge": work.merge_at(ctx.run, ctx.at),
        "diff": ctx.files.diff,
        "environment": ctx.environment.describe(),
    }


def frozen(run: Run, at: str | None) -> list[str]:
    merge = work.merge_at(run, at)
    return [path for path in work.reproducer_at(run, at).paths if not (merge and path in merge.conflicts)]


def accept(ctx: ToolContext, change: Change) -> None:
    ctx.files.tree = ctx.environment.relock(ctx.files.tree)
    changes = ctx.files.changes
    if not changes.keys() - ctx.files.frozen:
        raise ToolError(
            "There is no patch: you have changed no file. Edit first, or use `reply` to say why not."
        )
    if leaks := [
        path for path, file in changes.items() if file and ctx.run_context.redact.holds_secret(file.content)
    ]:
        raise ToolError(f"A patch may not hold one of the server's secrets: {', '.join(leaks)}")
    merge = work.merge_at(ctx.run, ctx.at)
    for path in merge.conflicts if merge else ():
        if (file := changes.get(path)) and CONFLICT_MARKER.search(file.content):
            raise ToolError(f"{path} still has conflict markers.")


PATCH = Role(
    name="patch",
    duty="edits the code. It cannot change the reproducer's files.",
    tools=READ + ACT,
    submit="submit_patch",
    submission=Change,
    facts=facts,
    accept=accept,
    frozen=frozen,
    sees_images=True,
)
