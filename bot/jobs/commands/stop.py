"""`stop` ends whatever is under way or waiting. Closing a pull request ends its run too."""

from collections.abc import Sequence
from contextlib import suppress

from agents import pipeline
from agents.errors import InputError
from bot import render
from bot.github.errors import FINAL
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext
from bot.jobs.report import ending_to_report
from bot.lifecycle import CLOSED, WORKING
from bot.store import InboxItem, RetryLater
from bot.triggers.requests import PullChange


def handle(ctx: JobContext, comment: AuthorizedComment, waiting: Sequence[AuthorizedComment] = ()) -> None:
    """Stop the active run, and cancel the `waiting` commands, which have not begun, with a reply.

    A run that is reporting is kept from pushing; if work may follow, RetryLater brings the comment back after
    the report. Raises InputError if there is nothing to stop.
    """
    thread, record, by = ctx.thread, ctx.thread.active, comment.message.sender.login
    for other in waiting:
        ctx.comments.reply(
            other.asker, render.message(f"This was stopped by {by} before it began."), other.key
        )
    take = [each.item for each in (*waiting, comment)]
    if not record:
        if not waiting:
            raise InputError("Nothing is running here.")
        return thread.save(take)
    run = thread.run(record)
    if record.state == WORKING:
        # Where the live comment is in sight, it is the answer.
        in_sight = (comment.message.number, comment.message.reply_to) == (record.comment.number, None)
        record.request([] if in_sight and not record.read_only else [comment.asker], record.automatic)
        pipeline.stop(thread.journal(record, take), by)
        return None
    if ending_to_report(record, run).patch:
        record.block(f"it was stopped by {by}", [] if run.busy else [comment.asker])
        if not run.busy:
            return thread.save(take)
    thread.save(take[:-1])
    raise RetryLater(0)  # It is read again once the report is made, and ends the work that follows.


def on_pull_change(ctx: JobContext, item: InboxItem, change: PullChange) -> None:
    """Close or reopen a pull request's runs to match its state on GitHub, and update their comments.

    If it is closed while one of them is active, that run is stopped and RetryLater is raised.
    """
    records = [record for record in ctx.thread.state.runs if record.pull == change.number]
    # Events come in any order, so ask GitHub for the current state.
    pull = ctx.github.pulls.get(change.number) if records else None
    closed = pull and pull.state != "open"
    if closed and ctx.thread.active in records:
        by = f"{change.sender.login}, who {change.state} the pull request"
        pipeline.stop(ctx.thread.journal(records[-1]), by)
        raise RetryLater(0)
    for record in records:
        before = record.closed_as
        if pull and pull.merged_at:
            record.closed_as = "merged"
        else:
            record.closed_as = "closed" if closed else None
        if closed:
            record.close()
        elif record.state == CLOSED:
            record.reopen()
        if record.closed_as != before:
            with suppress(*FINAL):
                ctx.comments.update_live(record, ctx.thread.run(record))
