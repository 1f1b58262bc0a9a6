"""Builds the part of a prompt that gives an agent the feedback that it has not seen."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from agents.errors import ToolError
from agents.journal import Ending, Feedback, Run
from agents.roles import handoffs, revisions
from agents.roles.prompts import render
from agents.roles.role import Role
from agents.runtime.context import ToolContext
from agents.runtime.feedback_targets import AUTHOR

EXCERPT_REACH = 4


def feedback_prompt(role: Role[Any], ctx: ToolContext, heard: Collection[str]) -> str:
    """Render the prompt text for all feedback whose id is not in `heard`."""
    run = ctx.run
    remarks = [remark for remark in run.feedback if remark.id not in heard]
    fresh = {remark.id for remark in handoffs.open_remarks(run)}
    is_author = role.name == AUTHOR[run.task.workflow] and not run.task.review
    missing = _missing_files(ctx) if is_author else []
    # The reviewer and Self-Fix are shown the patch anyway, and its author has it in the files.
    lacks_patch = missing or role.name in ("reproducer", "context")
    to_answer = [
        remark.id
        for remark in remarks
        if remark.id in fresh and not remark.automatic and run.agent_of(remark.target) == role.name
    ]
    return render(
        "feedback",
        remarks=remarks,
        fresh=fresh,
        asking=to_answer,
        replies=_replies(run, role.name),
        earlier_diff=remarks[-1].patch if lacks_patch else "",
        missing=missing,
        revises=is_author and handoffs.is_revision(run),
        set_aside=role.name == "reproducer" and revisions.patch_set_aside(run, ctx.at),
        excerpts=_excerpts(ctx, [each for each in remarks if each.id in fresh]) if is_author else {},
        run=run,
        role=role,
    )


def _replies(run: Run, reader: str) -> dict[str, Ending]:
    """Map feedback ids to the ending in which an agent other than `reader` replied and changed nothing."""
    replies = {}
    for ending in run.all(Ending):
        if ending.answer and ending.agent != reader:
            for entry in run.request(ending):
                if isinstance(entry, Feedback) and run.agent_of(entry.target) == ending.agent:
                    replies[entry.id] = ending
    return replies


def _missing_files(ctx: ToolContext) -> list[str]:
    """Return the paths that differ from the earlier patch after a rewind. Empty without a rewind."""
    earlier = revisions.earlier_patch(ctx.run)
    if not (earlier and revisions.is_rewind(ctx.run, earlier, ctx.at)):
        return []
    carried = revisions.carry_files(ctx.run_context, earlier, ctx.at)
    differing = ctx.files.repository.changed_paths(carried.tree, ctx.files.tree)
    return [path for path in differing if path not in ctx.files.frozen]


def _excerpts(ctx: ToolContext, remarks: list[Feedback]) -> dict[str, str]:
    """Return the source lines around each inline comment, by feedback id. They save the agent a turn."""
    excerpts = {}
    for remark in remarks:
        if remark.path and remark.line:
            with suppress(ToolError):
                start = max(remark.line - EXCERPT_REACH, 1)
                excerpts[remark.id] = ctx.code.read_file(remark.path, start, remark.line + EXCERPT_REACH)
    return excerpts
