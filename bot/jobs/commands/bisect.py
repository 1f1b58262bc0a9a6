"""`bisect` reproduces an issue, and names the commit that broke it or that fixed it. It changes nothing."""

from agents.errors import InputError
from agents.journal import Run
from bot.jobs import base_branches, tasks
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext
from bot.lifecycle import Goal


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Begin a run that reproduces the issue and bisects it. Raises InputError on a pull request."""
    message = comment.message
    if message.on_pull:
        raise InputError("That is for issues. Write it on the issue that reports the bug.")
    base = base_branches.named_base(ctx.clone, comment.route)
    # To the thread it is a reproduction: remarks go to its reproducer, and a fix starts from its test.
    record, run = tasks.run_for(ctx, comment, None, message.subject, Goal.REPRODUCE, base)
    record.request([comment.asker])
    ctx.thread.begin(record, Run(run.task.model_copy(update={"workflow": "bisect"})), comment.item)
