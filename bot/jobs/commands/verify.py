"""`verify` computes the evidence for a pull request. With `verify: always`, so does each trusted push."""

from agents.errors import InputError
from bot.jobs import tasks, verdicts
from bot.jobs.authorize import AuthorizedComment, are_trusted
from bot.jobs.context import JobContext
from bot.lifecycle import find_run
from bot.store import InboxItem, NewItem
from bot.triggers.commands import Command
from bot.triggers.requests import Message, PullPush


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    message = comment.message
    record = find_run(ctx.thread.state.runs, message.number, lambda each: each.own)
    if not (number := message.number if message.on_pull else record and record.pull):
        raise InputError("There is no pull request here to verify.")
    pull = ctx.github.pulls.get(number) if message.source == "push" else tasks.open_pull(ctx.github, number)
    head, marker = ctx.clone.fetch_head(pull), f"verify:{comment.key}"
    if message.source == "push" and (pull.state != "open" or head != message.command.target):
        return  # A later push is judged, and trusted or not, for itself.
    with verdicts.in_progress(ctx, head, marker):
        verdict = verdicts.compute(ctx, pull, head)
    verdicts.show(ctx, number, verdict, marker)


def on_pull_push(ctx: JobContext, item: InboxItem, push: PullPush) -> None:
    """In the repository's inbox, so that a pull request gets a thread only if there is work for it."""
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
