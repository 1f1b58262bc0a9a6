"""`fix ci` repairs a pull request's failing checks. On an issue with none, those of the default branch."""

from agents.errors import InputError
from bot.jobs import tasks
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.ci import branch, pull
from bot.jobs.ci.failed_commit import FailedCommit
from bot.jobs.context import JobContext
from bot.lifecycle import find_run


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    message, record = comment.message, find_run(ctx.thread.state.runs, comment.message.number)
    number = message.number if message.on_pull else record and record.pull
    request = ctx.github.pulls.get(number) if number else None
    if request and request.state != "open":
        if message.on_pull:
            raise InputError(tasks.CLOSED)
        request = None
    tip, config = ctx.default_branch()
    sha = request.head.sha if request else tip
    with FailedCommit(ctx, comment.item, sha, config, request, message.sender.login, comment) as commit:
        (pull if request else branch).repair(commit, commit.failing_checks())
