"""`fix ci` repairs a pull request's failing checks. On an issue with none, those of the default branch."""

from agents.errors import InputError
from bot.jobs import pinned_commits
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.ci import branch, pull
from bot.jobs.ci.failed_commit import FailedCommit
from bot.jobs.context import JobContext


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Start a repair of the failing checks of the open pull request, or else of the default branch.

    If nothing fails or the repair is declined, it replies with the reason. Raises InputError for a comment on
    a closed pull request.
    """
    message, request = comment.message, pinned_commits.pull_of(ctx, comment)
    if request and request.state != "open":
        if message.on_pull:
            raise InputError(pinned_commits.CLOSED)
        request = None
    tip, config = ctx.default_branch()
    sha = request.head.sha if request else tip
    with FailedCommit(ctx, comment.item, sha, config, request, message.sender.login, comment) as commit:
        repair = pull.repair if request else branch.repair
        repair(commit, commit.failing_checks())
