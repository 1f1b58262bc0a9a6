"""`reproduce` has the reproducer try an issue's report, and says what came of it. It changes nothing."""

from agents.errors import InputError
from bot.jobs import base_branches, tasks
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext
from bot.lifecycle import Goal


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Begin a run that tries to reproduce the issue. Raises InputError on a pull request."""
    message = comment.message
    if message.on_pull:
        verify = f"`@{ctx.github.bot.slug} verify`"
        raise InputError(
            f"That is for issues. To see whether this pull request's tests fail without it, write {verify}."
        )
    base = base_branches.named_base(ctx.clone, comment.route)
    record, run = tasks.run_for(ctx, comment, None, message.subject, Goal.REPRODUCE, base)
    record.request([comment.asker])
    ctx.thread.begin(record, run, comment.item)
