"""Handles the events of finished checks, and of buttons pressed on Remend's check runs."""

import time

import structlog

from agents.errors import InputError
from bot import render
from bot.github.pulls import PinnedPull
from bot.jobs.ci import branch, follow_up, pull, routing
from bot.jobs.ci.checks import CommitChecks
from bot.jobs.ci.failed_commit import APPLY, BRANCH, FIX, FailedCommit, marker_for
from bot.jobs.commands.apply import apply
from bot.jobs.comments import Comments
from bot.jobs.context import JobContext
from bot.lifecycle import Asker, Fate, find_run
from bot.store import InboxItem, RetryLater
from bot.triggers.requests import ButtonPress, CheckEvent, RepairBegun

log = structlog.get_logger()

LOOK_SECONDS = 30
"""The last event can come while GitHub still says that its check is running, so events are not enough."""


def on_check(ctx: JobContext, item: InboxItem, check: CheckEvent) -> None:
    """Handle a finished check: forward it to its thread, or act on it for a pull request or branch.

    Of several waiting events for one commit, only one is handled.
    """
    if not routing.coalesce(ctx.thread, item, check):
        return
    if not ctx.thread.name:
        routing.route_check(ctx.thread, ctx.github, item, check)
    elif check.pulls:
        _on_pull(ctx, item, check, check.pulls[0])
    else:
        _on_branch(ctx, item, check)


def _on_pull(ctx: JobContext, item: InboxItem, check: CheckEvent, number: int) -> None:
    """Handle a finished check on pull request `number`, once all of the commit's checks are done.

    It shows CI's result in the comment of the run that made the commit. For the current head, green checks
    clear the history of attempts, and a new failure may start an automatic repair.
    """
    history, sha = ctx.thread.state.ci, check.head_sha
    record = find_run(ctx.thread.state.runs, number, lambda each: follow_up.pushed(each, sha))
    if record and not follow_up.pushed(record, sha):
        # With suggestions, it is a person who commits the patch.
        may_have_suggestions = record.ci and record.ci.commit != sha and not record.pushed
        if not may_have_suggestions:
            record = None
    if not (record or (check.failed and sha not in history.commits)):
        return
    request = PinnedPull.at(ctx.github.pulls.get(number), sha)
    current = request.state == "open" and not request.moved
    if not (current or (record and follow_up.pushed(record, sha))):
        return
    with FailedCommit(ctx, item, sha, ctx.default_branch()[1], request) as commit:
        checks = _finished_checks(commit)
        if record:
            follow_up.report_checks(ctx.comments, record, ctx.thread.run(record), checks)
        if current and checks.green:
            history.fingerprints, history.trees = [], []
        if current and checks.failed and sha not in history.commits:
            pull.repair_unasked(commit, checks)


def _on_branch(ctx: JobContext, item: InboxItem, check: CheckEvent) -> None:
    """Handle a finished check on a default-branch commit, unless that commit has been handled.

    The thread that watches the branch forwards new failures to a repair thread, and a repair thread begins
    the run. A commit that is not on the branch is ignored.
    """
    history, sha = ctx.thread.state.ci, check.head_sha
    if sha in history.commits or not (check.failed or history.repairs):
        return
    tip, config = ctx.default_branch()
    if not branch.is_on(ctx.clone.repository, tip, sha):
        return
    with FailedCommit(ctx, item, sha, config) as commit:
        if ctx.thread.name == BRANCH:
            branch.watch(commit, _finished_checks(commit), tip)
        elif (checks := commit.checks()).failed:  # Else it is being run again.
            branch.repair(commit, checks)


def _finished_checks(commit: FailedCommit) -> CommitChecks:
    """Return a commit's checks once all have finished, or `checks_wait` has passed.

    Until then it raises RetryLater, which leaves the event in the inbox.
    """
    checks = commit.checks()
    left = commit.item.received + commit.ctx.settings.checks_wait - time.time()
    if checks.pending and left > 0:
        raise RetryLater(min(left, LOOK_SECONDS))
    return checks


def on_repair_begun(ctx: JobContext, item: InboxItem, begun: RepairBegun) -> None:
    """Record, in the default branch's watching thread, the failures that another thread repairs."""
    ctx.thread.state.ci.add_repair(begun.repairer.rpartition("#")[2], list(begun.failures))


def on_button(ctx: JobContext, item: InboxItem, button: ButtonPress) -> None:
    """Handle a press of Fix or Apply fix: forward it to its thread, or carry it out for a writer."""
    if not ctx.thread.name:
        return routing.route_button(ctx.thread, item, button)
    if not ctx.github.can_write(button.sender.login):
        log.info("ignored a button pressed by someone without write access", sender=button.sender.login)
        return None
    number, sha = next(iter(button.pulls), None), button.head_sha
    record = find_run(ctx.thread.state.runs, number, lambda each: each.ci and each.ci.commit == sha)
    # A second press may have waited in the inbox while the first was served.
    repaired = record if record and record.ci and record.ci.commit == sha else None
    if button.identifier == FIX.identifier and not (repaired and item.received < repaired.reported_at):
        _on_fix_button(ctx, item, button, number)
    elif button.identifier.startswith(APPLY) and record and not (repaired and repaired.fate == Fate.PUSH):
        try:
            apply(ctx, item, number, button.identifier.removeprefix(APPLY), [])
        except InputError as error:
            if not record.comment.number:
                raise
            key = f"ci:{item.key or item.id}"
            ctx.comments.reply(Asker(number=record.comment.number), render.message(str(error)), key)
    return None


def _on_fix_button(ctx: JobContext, item: InboxItem, button: ButtonPress, number: int | None) -> None:
    """Start the repair that a Fix button asks for, on pull request `number` or the default branch."""
    request = PinnedPull.at(ctx.github.pulls.get(number), button.head_sha) if number else None
    config = ctx.default_branch()[1]
    with FailedCommit(ctx, item, button.head_sha, config, request, button.sender.login) as commit:
        if request and request.moved:
            pull.moved_on(commit)
        elif request:
            pull.repair(commit, commit.failing_checks())
        elif ctx.thread.name == BRANCH:
            branch.on_fix(commit, commit.failing_checks())
        else:
            branch.repair(commit, commit.failing_checks())


def refuse(comments: Comments, event: CheckEvent | ButtonPress, cause: str) -> None:
    """Show on a failed commit's check run why it cannot be repaired, with a Fix button.

    An event has no comment to reply to. The cause is usually a broken configuration or a missing model.
    """
    if isinstance(event, ButtonPress) or event.failed:
        summary = render.message(f"Remend cannot repair this commit: {cause.rstrip('.')}.")
        comments.check(
            event.head_sha, marker_for(next(iter(event.pulls), None)), "Not repaired", summary, [FIX]
        )
