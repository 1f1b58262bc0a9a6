"""The reviewer's tools. It keeps the tests and new files that it writes, and never changes the code."""

from difflib import unified_diff

from agents.environments import Result, advice
from agents.evidence.command_results import by_id
from agents.evidence.record import name_some
from agents.journal.submissions import Text
from agents.roles.review_trees import ReviewTrees
from agents.runtime.context import ToolContext
from agents.runtime.tools import (
    MAX_OUTPUT,
    EditFile,
    RunCommand,
    Tool,
    WriteFile,
    describe_result,
    save_output,
)
from agents.text import clip

MAX_COMPARED_LINES = 5000
MAX_LISTED_TESTS = 30
SIDE_ROOM = MAX_OUTPUT // 2 - 1500


class WriteTest(WriteFile):
    """Write a test or another new file. It is yours, and no part of the change under review."""

    edits = False

    def use(self, ctx: ToolContext) -> str:
        """Write the reviewer's file, but undo the write if it changes the code under review."""
        result = super().use(ctx)
        return _undo_edits_to_code(ctx) or result


class EditTest(EditFile):
    """In a test or a file of yours, replace the text `old`, which must occur once, with `new`."""

    edits = False

    def use(self, ctx: ToolContext) -> str:
        """Edit the reviewer's file, but undo the edit if it changes the code under review."""
        result = super().use(ctx)
        return _undo_edits_to_code(ctx) or result


class RunOnNew(RunCommand):
    """Run Bash on the new code. Tests and new files that it writes are kept; other edits are undone."""

    def _keep(self, ctx: ToolContext, result: Result) -> list[str]:
        """Keep the tests and new files that the command wrote, undo other edits, and return a note on it."""
        ctx.files.adopt(result.tree)
        note = _undo_edits_to_code(ctx)
        return [note] if note else []


class RunOnBoth(Tool):
    """Run Bash on the old code and on the new, and show how the results differ.

    Both sides have the change's tests and your files. Nothing that it writes in the repository is kept.
    """

    tool = "run_on_both"
    command: Text

    def use(self, ctx: ToolContext) -> str:
        """Run the command on the old and the new code, and describe how the results differ."""
        trees = ReviewTrees.of(ctx)
        old_tree = trees.old_with(trees.repository.changes(trees.new, ctx.files.tree))
        environment = ctx.environment
        old, new = (
            environment.test(tree, self.command, whole_output=True, scratch_space=environment.scratch_space)
            for tree in (old_tree, ctx.files.tree)
        )
        if _outcome(old) == _outcome(new):
            return f"The same on both.\n{describe_result(ctx, new)}"
        if old.cases or new.cases or _ending(old) != _ending(new):
            sides = [
                f"# {name} code\n{describe_result(ctx, side, SIDE_ROOM)}"
                for name, side in (("Old", old), ("New", new))
            ]
            return "\n\n".join(filter(None, [_changed_tests(old, new), *sides]))
        return _output_diff(ctx, old, new)


def _ending(result: Result) -> object:
    """Return a comparable value for whether a command failed to finish, hit a limit or was blocked."""
    return result.exit_code is None, result.limit, result.blocked


def _outcome(result: Result) -> object:
    """Return a comparable value for a command's whole result: how it ended, output and test statuses."""
    statuses = {case.id: case.status for case in result.cases or ()}
    return _ending(result), result.exit_code, result.output, statuses


def _changed_tests(old: Result, new: Result) -> str:
    """List the tests whose status differs between two results, as text. "" if neither reports tests."""
    if not (old.cases or new.cases):
        return ""
    sides = by_id(old), by_id(new)
    rows = []
    for name in sides[0] | sides[1]:
        before, after = (side[name].status if name in side else "did not run" for side in sides)
        if before != after:
            rows.append(f"{name}: {before} -> {after}")
    if not rows:
        return "Each test has the same status on both."
    more = [f"and {len(rows) - MAX_LISTED_TESTS} more"] if len(rows) > MAX_LISTED_TESTS else []
    return clip("\n".join(["Tests that differ, old -> new:", *rows[:MAX_LISTED_TESTS], *more]), 2500)


def _output_diff(ctx: ToolContext, old: Result, new: Result) -> str:
    """Return both exit codes and a unified diff of two results' output, saving the full outputs to files."""
    outputs = [advice.without_colours(result.output) for result in (old, new)]
    before, after = (output.splitlines() for output in outputs)
    rows = unified_diff(
        before[:MAX_COMPARED_LINES], after[:MAX_COMPARED_LINES], "old", "new", n=20, lineterm=""
    )
    diff = "\n".join(rows)
    lines = [f"Exit code {old.exit_code} on the old code, and {new.exit_code} on the new."]
    if max(len(before), len(after)) > MAX_COMPARED_LINES:
        lines.append(f"[Only the first {MAX_COMPARED_LINES:,} lines were compared.]")
    lines.append(f"[Whole outputs: old {save_output(ctx, outputs[0])}, new {save_output(ctx, outputs[1])}]")
    return "\n".join([*lines, clip(diff, MAX_OUTPUT)])


def _undo_edits_to_code(ctx: ToolContext) -> str:
    """Revert the reviewer's edits to existing non-test code, and its deletions of existing files.

    Returns a note on what was undone, or "".
    """
    drafts = ReviewTrees.of(ctx).drafts
    originals = {
        path: file.old_file
        for path, file in drafts.files.items()
        if file.old_file and not (file.new_file and drafts.changes_only_tests(path))
    }
    if not originals:
        return ""
    ctx.files.tree = drafts.repository.tree_with(ctx.files.tree, dict(originals))
    hint = "To try a change to the code, make it and test it in one command."
    return f"[The changes to {name_some(originals)} were thrown away. {hint}]"
