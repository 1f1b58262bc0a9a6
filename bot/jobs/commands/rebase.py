"""`rebase` brings a pull request up to date with its base."""

from agents.errors import InputError
from bot.jobs import pinned_commits, tasks
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext
from bot.jobs.publish import revision_of
from bot.jobs.rebase import rebase
from bot.lifecycle import AWAITING_APPLY, find_run
from bot.store import NewItem
from bot.triggers.commands import Command


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Start a rebase of the pull request onto its base, in Remend's own run for it or in a new one.

    A further request in the comment is queued. Raises InputError if no rebase is possible or needed.
    """
    message, thread = comment.message, ctx.thread
    if comment.route.also_change:  # It becomes a request of its own. The key makes that happen once.
        change = Command(name="task", text=message.command.remark or message.command.text, routed=True)
        rest = message.model_copy(update={"command": change})
        thread.save(post=[NewItem(thread.lease.thread, rest.model_dump_json(), f"remark:{comment.item.key}")])
    record = find_run(thread.state.runs, message.number, lambda each: each.own)
    if not (pull := pinned_commits.open_pull(ctx, comment)):
        raise InputError("There is no pull request here to rebase.")
    if pull.moved:  # A rebase takes in the whole branch, so it cannot leave the later commits out.
        raise InputError(
            f"This pull request has moved on from `{pull.head.sha[:7]}` since you asked, so it was not "
            "rebased. Check its latest commit, then ask again."
        )
    number, clone, bot = pull.number, ctx.clone, ctx.github.bot.login
    if pull.from_fork and not (pull.head.repo and pull.maintainer_can_modify):
        raise InputError("Remend may not push to this fork: it must allow edits by maintainers.")
    head, onto = clone.fetch_head(pull), clone.fetch_branch(pull.base.ref)
    if clone.repository.merge_base(onto, head) == onto:
        raise InputError(f"This pull request is already up to date with `{pull.base.ref}`.")
    if record and record.own and record.pull == number:
        record.config, run = ctx.default_branch()[1], thread.run(record)
        entries = rebase(clone, bot, record, run, pull, head, onto)
        if run.result and record.state == AWAITING_APPLY:
            record.put_aside(revision_of(run.result))
        record.request([comment.asker])
        return thread.resume(record, entries, [comment.item])
    request = f"Bring this pull request up to date with `{pull.base.ref}`, and keep what it does."
    record, run = tasks.new_run(
        ctx, number, pull, message.subject, request=request, author=message.sender.login
    )
    for entry in rebase(clone, bot, record, run, pull, record.destination.head, onto):
        run.add(entry)
    record.request([comment.asker])
    return thread.begin(record, run, comment.item)
