"""`verify` computes the evidence for a pull request. With `verify: always`, so does each trusted push."""

from agents.errors import InputError
from agents.journal.task import VerifySubject
from bot.jobs import pinned_commits, verify_runs
from bot.jobs.authorize import AuthorizedComment, are_trusted
from bot.jobs.context import JobContext
from bot.store import InboxItem, NewItem
from bot.triggers.commands import Command
from bot.triggers.requests import Message, PullPush


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Begin a verify run for the pull request. An automatic one is skipped if the head has moved."""
    message, automatic = comment.message, comment.message.source == "push"
    pull = pinned_commits.pull_of(ctx, comment) if automatic else pinned_commits.open_pull(ctx, comment)
    if not pull:
        raise InputError("There is no pull request here to verify.")
    if automatic and (pull.state != "open" or ctx.clone.fetch_latest(pull) != pull.head.sha):
        return  # A later push is judged, and trusted or not, for itself.
    head, marker = ctx.clone.fetch_head(pull), f"verify:{comment.key}"
    subject = VerifySubject(base=ctx.clone.fork_point(pull.base.ref, head), branch=pull.base.ref)
    author, askers = ("", []) if automatic else (message.sender.login, [comment.asker])
    verify_runs.begin(ctx, [comment.item], pull, subject, head, marker, author, askers)


def on_pull_push(ctx: JobContext, item: InboxItem, push: PullPush) -> None:
    """Queue a `verify` for a pushed pull request, if `verify: always` is set and the push is trusted.

    This runs in the repository's thread, so that a pull request gets a thread only if there is work for it.
    """
    config = ctx.default_branch()[1]
    if config.verify == "always" and are_trusted(ctx.github, config, {push.author, push.sender.login}):
        request = Message(
            **push.model_dump(include={"installation_id", "repo", "sender"}),
            number=push.pull,
            source="push",
            command=Command(name="verify", target=push.head),
            mentioned=False,
            on_pull=True,
        )
        ctx.thread.save([item], post=[NewItem(ctx.thread.sibling(push.pull), request.model_dump_json())])
