"""`help` lists the commands."""

from bot import render
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Reply to the comment with the list of commands."""
    ctx.comments.reply(comment.asker, render.help_text(ctx.github.bot.slug), comment.key)
