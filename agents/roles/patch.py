import re
from typing import Any

from agents.code.paths import is_test
from agents.errors import ToolError
from agents.evidence.change import Change
from agents.journal import Feedback, Round, submissions
from agents.journal.submissions import Edit
from agents.roles import reading, work
from agents.roles.role import Role
from agents.run_context import RunContext, ToolContext
from agents.tools import ACT, READ, DeleteFile
from agents.workspace.files import Files

CONFLICT_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)


def facts(ctx: ToolContext) -> dict[str, Any]:
    context = work.context_at(ctx.run, ctx.at)
    return {
        "reproduction": work.reproduction_at(ctx.run, ctx.at),
        "test_diff": work.reproducer_diff(ctx),
        "context": context,
        "sources": reading.located(ctx, context.locations if context else []),
        "changelog": reading.changelog(ctx),
        "merge": work.merge_at(ctx.run, ctx.at),
        "diff": ctx.files.diff,
        "environment": ctx.environment.describe(),
    }


def files(ctx: RunContext, at: str | None) -> Files:
    merge = work.merge_at(ctx.run, at)
    tests = list(filter(is_test, work.reproducer_at(ctx.run, at).paths))
    if any(not each.automatic for each in ctx.run.request() if isinstance(each, Feedback)):
        # A person who asks for a change to their own commit may mean its tests too.
        theirs = {path for step in ctx.run.history(at) if step.merge for path in step.merge.by_people}
        tests = [path for path in tests if path not in theirs]
    return ctx.files_at(at, [path for path in tests if not (merge and path in merge.conflicts)])


def accept(ctx: ToolContext, edit: Edit) -> None:
    if edit.reproducer_mistake:
        _check_sending_back(ctx)
    else:
        _check_inline_tests(ctx)
        check_patch(ctx, edit)


def _check_sending_back(ctx: ToolContext) -> None:
    written = ctx.run.last_step("reproducer", ctx.at)
    tries = sum(isinstance(entry, Round) and entry.cause == "self-fix" for entry in ctx.run.request())
    if (
        not (written and (written.reply or written.changes))
        or work.merge_at(ctx.run, ctx.at)
        or tries >= ctx.run_context.self_fixes
    ):
        raise ToolError(
            "The reproducer cannot be sent back now. Submit a patch, and name the mistake in its summary."
        )


def _check_inline_tests(ctx: ToolContext) -> None:
    """A file that holds code too cannot be frozen whole."""
    written = ctx.run.last_step("reproducer", ctx.at)
    paths = [path for path in work.reproducer_at(ctx.run, ctx.at).paths if path not in ctx.files.frozen]
    if not (written and paths) or work.merge_at(ctx.run, ctx.at):
        return
    trees = (ctx.run_context.files_at(written.id).tree, ctx.files.tree)
    then, now = (Change(ctx.files.repository, ctx.files.baseline, tree) for tree in trees)
    if edited := [path for path in paths if then.inline_tests(path) not in ([], now.inline_tests(path))]:
        raise ToolError(f"The tests in {', '.join(edited)} are the reproducer's. Put them back as they were.")


def check_patch(ctx: ToolContext, said: submissions.Change) -> None:
    # A person or a failing check may know rules for titles that could not be read from the repository.
    if not any(re.search(r"(?i)\btitle", remark.text) for remark in ctx.run.feedback):
        titles = ctx.run.task.titles
        said.title, said.revision = titles.apply(said.title), said.revision and titles.apply(said.revision)
    work.format_changes(ctx)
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
    tools=(*READ, *ACT, DeleteFile),
    submit="submit_patch",
    submission=Edit,
    facts=facts,
    accept=accept,
    files=files,
    sees_images=True,
)
