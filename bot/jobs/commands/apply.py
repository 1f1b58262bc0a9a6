"""`apply` pushes the one patch that is waiting for it."""

from collections.abc import Sequence

from agents.errors import InputError
from bot.jobs import pinned_commits
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext
from bot.jobs.publish import revision_of
from bot.jobs.thread_state import RunRecord
from bot.lifecycle import AWAITING_APPLY, CLOSED, Asker, Goal, find_run
from bot.store import InboxItem


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Handle an `apply` comment: have the waiting patch pushed."""
    apply(ctx, comment.item, comment.message.number, comment.message.command.target, [comment.asker])


def apply(
    ctx: JobContext, item: InboxItem, number: int | None, name: str | None, askers: Sequence[Asker]
) -> None:
    """Mark the waiting patch as applied and lift any hold, so that the run's report pushes it.

    `name` is the id of a patch or of its step. Raises InputError if no patch waits, or if the person may have
    meant an earlier one.
    """
    record = _waiting_backport(ctx, number, name) or find_run(
        ctx.thread.state.runs, number, lambda each: each.state == AWAITING_APPLY
    )
    if not record:
        raise InputError("There is no patch here to apply.")
    if record.state == CLOSED:
        raise InputError(pinned_commits.CLOSED)
    run = ctx.thread.run(record)
    if record.state != AWAITING_APPLY or not ((result := run.result) and result.patch):
        raise InputError("There is no patch here that is waiting to be applied.")
    author = run.last_step("patch", result.step) or run.last_step("solo", result.step)
    named = name and (result.patch.tree.startswith(name) or (author and author.id == name))
    means_this_patch = named if name else item.received >= result.at
    if not means_this_patch:
        command = f"`@{ctx.github.bot.slug} apply {result.patch.id}`"
        raise InputError(
            f"That patch is stale, so nothing was applied. Read the latest one, then write {command}."
        )
    if not record.pushed:  # The branch has yet to be named, and `branch_prefix` may have been set since.
        record.config = ctx.default_branch()[1]
    ctx.thread.state.set_hold(False)
    record.apply(revision_of(result), askers)
    ctx.thread.resume(record, [], [item])


def _waiting_backport(ctx: JobContext, number: int | None, name: str | None) -> RunRecord | None:
    """Find the backport that was requested on `number` and awaits `apply`, or None.

    `name` selects one by its patch id. Without a name, it must be the thread's latest run.
    """
    for record in reversed(ctx.thread.state.runs):
        if (record.goal, record.state, record.comment.number) == (Goal.BACKPORT, AWAITING_APPLY, number):
            result = ctx.thread.run(record).result
            is_named = name and result and result.patch and result.patch.tree.startswith(name)
            if is_named or (not name and record is ctx.thread.state.runs[-1]):
                return record
    return None
