"""The patch agent, which edits the code, and the checks on what it submits."""

import re
from dataclasses import replace
from typing import Any

from agents.errors import ToolError
from agents.evidence import failure_of
from agents.evidence.change import Change
from agents.evidence.reproducer import why_no_failure
from agents.journal import Round, submissions
from agents.journal.submissions import PatchSubmission
from agents.project.paths import is_test
from agents.roles import counterexamples, earlier_work, handoffs, preloaded_code, revised_tests
from agents.roles.earlier_work import RestoreFile
from agents.roles.role import Role
from agents.runtime.context import RunContext, ToolContext
from agents.runtime.tools import ACT, READ
from agents.workspace.files import Files

CONFLICT_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)
NO_PROOF = "Not submitted yet: with your tests, the command no longer shows the fault."


def facts(ctx: ToolContext) -> dict[str, Any]:
    """Return the patch agent's prompt variables: the test, fault locations, their source and the diff."""
    context = handoffs.context_at(ctx.run, ctx.at)
    return {
        "reproduction": handoffs.reproduction_at(ctx.run, ctx.at),
        "test_diff": handoffs.reproducer_diff(ctx),
        "context": context,
        "sources": preloaded_code.located(ctx, context.locations if context else []),
        "changelog": preloaded_code.changelog(ctx),
        "merge": handoffs.merge_at(ctx.run, ctx.at),
        "diff": ctx.files.diff,
        "environment": ctx.environment.describe(),
    }


def files(ctx: RunContext, at: str | None) -> Files:
    """Return the patch agent's files after a step, with the reproducer's tests frozen for a first patch.

    In a revision the tests may be edited, and the evidence judges those edits.
    """
    frozen = [] if handoffs.is_revision(ctx.run) else handoffs.reproducer_at(ctx.run, at).paths
    return ctx.files_at(at, list(filter(is_test, frozen)))


def accept(ctx: ToolContext, edit: PatchSubmission) -> None:
    """Check the patch agent's submission, and tidy it and its files. Raises ToolError to send it back.

    A first patch must leave the reproducer's tests and command alone. A revision gains the reviewer's tests
    that now pass, and may change the command. A report of a mistaken test is checked only for being allowed.
    """
    if edit.reproducer_mistake:
        _check_sending_back(ctx)
    elif handoffs.is_revision(ctx.run):
        counterexamples.add_to_patch(ctx)
        check_patch(ctx, edit)
        edit.command = revised_command(ctx, edit.command or handoffs.reproducer_at(ctx.run, ctx.at).command)
    else:
        edit.command = None
        _check_inline_tests(ctx)
        check_patch(ctx, edit)


def revised_command(ctx: ToolContext, command: str | None) -> str | None:
    """Return a revision's test command, updated for renamed tests, or None if it is empty.

    Raises ToolError, once in a round, if the command no longer fails without the fix.
    """
    if not (command := (command or "").strip()):
        return None
    before, files = handoffs.files_before_edits(ctx), ctx.files
    earlier = handoffs.reproducer_at(ctx.run, ctx.at).command
    if command == earlier:
        command = revised_tests.command_after_renames(ctx.run_context, before.tree, files.tree, command)
    edits_tests = Change(files.repository, before.tree, files.tree).test_paths
    if (edits_tests or command != earlier) and not earlier_work.was_told(ctx, NO_PROOF):
        reproducer = revised_tests.reproducer_of_revision(ctx.run_context, ctx.at, files)
        reproducer = replace(reproducer, command=command)
        result = failure_of(ctx.environment, files.tree, reproducer)
        if result and (objection := why_no_failure(ctx.environment, reproducer, result)):
            advice = "Give a `command` that fails without the fix, or else submit again."
            raise ToolError(f"{NO_PROOF} It is `{command}`. {objection} {advice}")
    return command


def _check_sending_back(ctx: ToolContext) -> None:
    """Raise ToolError unless the patch agent may still send the test back to the reproducer.

    It may not in a revision, if the reproducer wrote no test, or once the Self-Fix tries are used up.
    """
    if handoffs.is_revision(ctx.run):
        raise ToolError("The tests are no longer frozen. Correct the test yourself, and submit the patch.")
    written = ctx.run.last_step("reproducer", ctx.at)
    tries = sum(isinstance(entry, Round) and entry.cause == "self-fix" for entry in ctx.run.request())
    if not (written and (written.reply or written.changes)) or tries >= ctx.run_context.self_fixes:
        raise ToolError(
            "The reproducer cannot be sent back now. Submit a patch, and name the mistake in its summary."
        )


def _check_inline_tests(ctx: ToolContext) -> None:
    """Raise ToolError if the patch changed the reproducer's tests inside a source file.

    Such a file also holds code, so it cannot be frozen whole.
    """
    written = ctx.run.last_step("reproducer", ctx.at)
    paths = [path for path in handoffs.reproducer_at(ctx.run, ctx.at).paths if path not in ctx.files.frozen]
    if not (written and paths):
        return
    trees = (ctx.run_context.files_at(written.id).tree, ctx.files.tree)
    then, now = (Change(ctx.files.repository, ctx.files.baseline, tree) for tree in trees)
    if edited := [path for path in paths if then.inline_tests(path) not in ([], now.inline_tests(path))]:
        raise ToolError(f"The tests in {', '.join(edited)} are the reproducer's. Put them back as they were.")


def check_patch(ctx: ToolContext, said: submissions.ChangeSubmission) -> None:
    """Prepare a submitted patch: fix its title's style, format its files and update lock files.

    Raises ToolError if it is empty, holds a secret or conflict markers, or drops earlier work.
    """
    # A person or a failing check may know rules for titles that could not be read from the repository.
    if not any(re.search(r"(?i)\btitle", remark.text) for remark in ctx.run.feedback):
        titles = ctx.run.task.titles
        said.title = titles.apply(said.title)
        if said.revision:
            said.revision = titles.apply(said.revision)
    handoffs.format_changes(ctx)
    ctx.files.tree = ctx.environment.relock(ctx.files.tree)
    changes = ctx.files.changes
    if not changes.keys() - ctx.files.frozen:
        raise ToolError(
            "There is no patch: you have changed no file. Edit first, or use `reply` to say why not."
        )
    holds_secret = ctx.run_context.redact.holds_secret
    leaks = [path for path, file in changes.items() if file and holds_secret(file.content)]
    if leaks:
        raise ToolError(f"A patch may not hold one of the server's secrets: {', '.join(leaks)}")
    merge = handoffs.merge_at(ctx.run, ctx.at)
    for path in merge.conflicts if merge else ():
        if (file := changes.get(path)) and CONFLICT_MARKER.search(file.content):
            raise ToolError(f"{path} still has conflict markers.")
    earlier_work.check_dropped(ctx)


PATCH = Role(
    name="patch",
    duty="edits the code, and may add or correct tests. Weakening an assertion needs a maintainer's consent.",
    tools=(*READ, *ACT, RestoreFile),
    submit="submit_patch",
    submission=PatchSubmission,
    facts=facts,
    accept=accept,
    files=files,
    sees_images=True,
)
