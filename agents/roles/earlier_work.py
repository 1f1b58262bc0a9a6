"""Keeps an agent that revises a patch from losing any of it by accident."""

import json

from agents.errors import ToolError
from agents.journal import ModelToolCall, Step
from agents.journal.endings import DroppedChange
from agents.roles import handoffs, revisions
from agents.roles.prompts import render
from agents.runtime.context import ToolContext
from agents.runtime.feedback_targets import AUTHOR
from agents.runtime.tools import DeleteFile, EditFile, RevertFile, Tool
from agents.workspace.files import clean_path

DROPS = "Not submitted yet: this drops parts of the earlier patch."


class RestoreFile(Tool):
    """Restore a file from the earlier patch, or `preview` that."""

    tool = "restore_file"
    edits = True
    path: str
    preview: bool = False

    def use(self, ctx: ToolContext) -> str:
        """Restore the file to its version in the earlier patch, or with `preview` return that diff."""
        if not (earlier := revisions.earlier_patch(ctx.run)):
            raise ToolError("There is no earlier patch.")
        repository, path = ctx.files.repository, clean_path(self.path)
        carried = revisions.carry_files(ctx.run_context, earlier, ctx.at)
        file = repository.read(carried.tree, path)
        if file == repository.read(ctx.files.tree, path):
            return f"{path} is already as the earlier patch had it."
        restored = repository.tree_with(ctx.files.tree, {path: file})
        if self.preview:
            return repository.diff(ctx.files.tree, restored).decode(errors="replace")
        if path in carried.conflicts:
            raise ToolError(f"Others have changed {path} too, and that would be lost. Preview it, and edit.")
        if cause := ctx.files.adopt(restored).get(path):
            raise ToolError(f"{path} cannot be restored: {cause}.")
        return f"Restored {path}."


def check_dropped(ctx: ToolContext) -> None:
    """Raise ToolError if the revision silently drops parts of the patch that it replaces.

    Each file is reported only once. Nothing is checked if a person asked to go back to an earlier step.
    """
    run, earlier = ctx.run, revisions.reviewed_patch(ctx.run_context)
    if not earlier:
        return
    assert run.round
    named = any(remark.target == run.round.start for remark in handoffs.open_remarks(run))
    if named and run.round.agent == AUTHOR[run.task.workflow] and revisions.is_rewind(run, earlier, ctx.at):
        return  # A person asked for the files of that step.
    _send_back_losses(ctx, earlier, can_restore=True)


def check_dropped_tests(ctx: ToolContext) -> None:
    """Raise ToolError if the reproducer, while the patch is set aside, silently drops earlier tests."""
    if patched := revisions.patch_set_aside(ctx.run, ctx.at):
        _send_back_losses(ctx, revisions.step_after(ctx.run, patched, ctx.at).id, can_restore=False)


def _send_back_losses(ctx: ToolContext, earlier: str, can_restore: bool) -> None:
    """Raise ToolError listing the changes of step `earlier` that the current files have dropped.

    Each file is reported once, and only for what the agent did not remove explicitly.
    """
    calls = [call for step in _steps_since(ctx, earlier) for call in step.calls]
    dropped = revisions.compare(ctx.run_context, earlier, ctx.at, ctx.files).dropped
    if unnoticed := [change for change in dropped if not _is_known(change, calls)]:
        raise ToolError(f"{DROPS}\n{render('dropped', dropped=unnoticed, can_restore=can_restore)}")


def was_told(ctx: ToolContext, text: str) -> bool:
    """Whether a failed tool call in the current round has already given an agent this error text."""
    calls = (call for step in handoffs.steps_of_round(ctx.run) for call in step.calls)
    return any(call.failed and text in call.result for call in calls)


def _steps_since(ctx: ToolContext, earlier: str) -> list[Step]:
    """Return the steps that lead to the run's tip and are not in the history of step `earlier`."""
    old = {step.id for step in ctx.run.history(earlier)}
    return [step for step in ctx.run.history(ctx.run.tip) if step.id not in old]


def _is_known(change: DroppedChange, calls: list[ModelToolCall]) -> bool:
    """Whether the agent was already told of a dropped change, or removed it with an explicit edit."""
    spelled_out = ""
    for call in calls:
        if call.failed and DROPS in call.result and f"- {change.path}:" in call.result:
            return True
        if call.failed or call.name not in (EditFile.tool, DeleteFile.tool, RevertFile.tool):
            continue
        try:
            arguments = json.loads(call.arguments)
            is_this_file = clean_path(arguments["path"]) == change.path
        except (ValueError, LookupError, TypeError, ToolError):
            continue  # The calls of the running step have not been validated.
        if is_this_file and call.name != EditFile.tool:
            return True
        if is_this_file:
            spelled_out += f"{arguments.get('old')}\n{arguments.get('new')}\n"
    return bool(change.lines) and all(line[1:].strip() in spelled_out for line in change.lines)
