"""Turns a comment into feedback on an existing run."""

from dataclasses import replace

from agents import pipeline
from agents.errors import InputError
from agents.journal import Entry, Run
from agents.pipeline import plan
from agents.pipeline.host_operations import replay_after
from agents.runtime.feedback_targets import AUTHOR
from agents.text import clip
from agents.text.redaction import Redactor
from bot.jobs import moved_code, pinned_commits
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext
from bot.jobs.discussion import DiscussionReader
from bot.jobs.remarks import Remark, read_remarks
from bot.jobs.tasks import MAX_DIFF
from bot.jobs.thread_state import RunRecord
from bot.lifecycle import Asker


def give_feedback(ctx: JobContext, record: RunRecord, comment: AuthorizedComment) -> None:
    """Resume a run with a comment, its review's other comments and any new discussion as feedback.

    For a run that is planning, a request for the change approves the plan. A bare mention means "go on": it
    is ignored while the run is active, and raises InputError if there is a patch and nothing new to act on.
    """
    message, run, seen = comment.message, ctx.thread.run(record).copy(), ctx.thread.state.seen
    own, *others = read_remarks(ctx.github, comment, run, seen)
    is_bare = message.source in ("issue", "label") or not (own.text or others)
    if is_bare and (record.active or message.source == "review"):  # Such as the label after a mention.
        return
    story = DiscussionReader(ctx.github, ctx.redact, comment, record.story).since(record.comment.number, seen)
    if is_bare:
        if run.ending and run.ending.patch and not (own.quoted or story.text):
            mention = f"`@{ctx.github.bot.slug}`"
            raise InputError(
                f"There is a patch already. To change it, write {mention} and what should differ."
            )
        own = replace(own, text="Do as this thread asks." if own.quoted else "Go on.")
    if not record.active:
        record.config = ctx.default_branch()[1]
    first, *rest = [remark for remark in (own, *others) if remark.text]
    quoted = "\n\n".join(filter(None, [first.quoted, story.text]))
    remarks = [replace(first, quoted=quoted, images=tuple(story.images)), *rest]
    entries = _feedback_entries(ctx, comment, record, run, remarks)
    if record.planning:
        go_ahead = comment.route.action == "change" and message.command.name != "steer"
        entries = plan.as_replies(ctx.thread.run(record), entries, go_ahead)
        record.planning = ctx.thread.run(record).after(entries).planning
    record.take_in(story.keys, story.notes)
    seen += {comment.key, *(remark.key for remark in remarks)}
    ctx.thread.resume(record, entries, [comment.item])


def _feedback_entries(
    ctx: JobContext, comment: AuthorizedComment, record: RunRecord, run: Run, remarks: list[Remark]
) -> list[Entry]:
    """Add the remarks to `run` and set it working, and return the entries to journal.

    Besides the feedback, they merge in any commits that people have added to the pull request. If a remark is
    for an earlier step than the patch's, those commits are only quoted to it as a diff.
    """
    author, result, number = AUTHOR[run.task.workflow], run.result, comment.message.number
    if record.active or not (record.pull and result) or record.destination.rebasing:
        return add_feedback(record, run, number, remarks, ctx.redact)
    clone, destination = ctx.clone, record.destination
    if (pull := pinned_commits.pull_of(ctx, comment)) and pull.number == record.pull:
        moved_code.record_pinned_head(clone, record, pull)
    if not (moves := moved_code.unmerged(destination, run, result)):
        return add_feedback(record, run, number, remarks, ctx.redact)
    if any(remark.target not in (None, author, "reproducer") for remark in remarks):
        # An earlier step has its own files, so their commits can only be shown to it.
        before, after = clone.fetch_commit(moves[0].before), clone.fetch_commit(moves[-1].after)
        diff = clip(clone.repository.diff(before, after).decode(errors="replace"), MAX_DIFF)
        quoted = f"{remarks[0].quoted}\n\nPeople have since committed this, and it will be merged in:\n{diff}"
        return add_feedback(
            record, run, number, [replace(remarks[0], quoted=quoted), *remarks[1:]], ctx.redact
        )
    entries = add_feedback(
        record, run, number, [replace(each, target=each.target or author) for each in remarks], ctx.redact
    )
    moved_code.restore_tree(clone, run, result)
    return [
        *entries,
        *replay_after(run, moved_code.carry_over(clone, destination, run, result, resumes=False)),
    ]


def add_feedback(
    record: RunRecord, run: Run, number: int, remarks: list[Remark], redact: Redactor
) -> list[Entry]:
    """Add the remarks to `run` as redacted feedback entries, set it working, and return the entries.

    Their authors are then owed an answer on issue or pull request `number`. Nothing is stored. An invalid
    remark raises InputError before the record changes.
    """
    entries: list[Entry] = []
    askers = []
    for each in remarks:
        text, quoted = redact(each.text), redact(each.quoted)
        entry = pipeline.feedback(
            run,
            each.author,
            text,
            each.target,
            path=each.path,
            line=each.line,
            quoted=quoted,
            images=each.images,
        )
        run.add(entry)
        entries.append(entry)
        askers.append(Asker(number=number, reply_to=each.reply_to, feedback=entry.id))
    record.request(askers)
    return entries
