"""`plan` begins a repair that says what it would change, and waits for the go-ahead."""

from bot.jobs.authorize import AuthorizedComment
from bot.jobs.commands import task
from bot.jobs.context import JobContext
from bot.lifecycle import Goal


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Begin a repair that posts a plan first, using the findings of a review or reproduction just before."""
    latest = next(reversed(ctx.thread.state.agent_runs), None)
    is_report = latest and latest.goal in (Goal.REPRODUCE, Goal.REVIEW)
    is_here = latest and latest.comment.number == comment.message.number
    task.begin_repair(ctx, comment, latest if is_report and is_here else None)
