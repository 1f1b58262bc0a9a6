"""A request in a person's own words. It begins a repair, or is feedback on the run that it is about."""

from dataclasses import replace

from agents import pipeline
from agents.code.places import Place
from agents.errors import InputError
from agents.journal import Entry, Run
from agents.redaction import Redactor
from bot.jobs import tasks
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext
from bot.jobs.remarks import Remark, newer_comments, read_remarks
from bot.jobs.state import RunRecord
from bot.lifecycle import Asker, find_run
from bot.store import Later


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    message, state = comment.message, ctx.thread.state
    steers = message.command.name == "steer"
    if comment.key in state.seen:  # It came in with the rest of its review.
        return
    if message.on_pull and not message.open:
        raise InputError(tasks.CLOSED)
    record = find_run(state.runs, message.number, lambda each: comment.note and each.run == comment.note[0])
    if record and record.pull and ctx.github.pulls.get(record.pull).state != "open":
        if message.on_pull or steers:
            raise InputError(tasks.CLOSED)
        record = None
    if record and not (record.own or record.active or steers or comment.note):
        record = None if record.done or message.command.name == "address_review" else record
    if (active := ctx.thread.active) and (active is not record or active.set_aside):
        raise Later(1)
    if record:
        _give_feedback(ctx, record, comment)
    else:
        _begin_repair(ctx, comment)


def _begin_repair(ctx: JobContext, comment: AuthorizedComment) -> None:
    message, command, seen = comment.message, comment.message.command, ctx.thread.state.seen
    own, *remarks = read_remarks(ctx.github, comment, None, seen)
    words = f"{command.target}: {own.text}" if command.name == "steer" else own.text
    if own.reply_to:
        remarks.insert(0, replace(own, target=None, text=words or "Do as this thread asks."))
    request = "" if message.source == "issue" else words
    text = f"{message.body}\n\n{request}"
    facts = tasks.conversation(ctx.github, ctx.redact, message.number, text, message.comment_id)
    facts |= {"request": ctx.redact(request), "author": message.sender.login}
    if message.path:
        facts["places"] = [Place(path=message.path, line=message.line, reason="the comment is on it")]
    pull = tasks.open_pull(ctx.github, message.number) if message.on_pull else None
    record, run = tasks.new_run(ctx, message.number, pull, message.subject, **facts)
    record.text.closes = None if pull else message.number
    _add_feedback(record, run, message.number, remarks, ctx.redact)
    seen += {comment.key, *(remark.key for remark in remarks)}
    ctx.thread.begin(record, run, comment.item)


def _give_feedback(ctx: JobContext, record: RunRecord, comment: AuthorizedComment) -> None:
    message, run, seen = comment.message, ctx.thread.run(record), ctx.thread.state.seen
    own, *others = read_remarks(ctx.github, comment, run, seen)
    if message.source in ("issue", "label") or not (own.text or others):
        if record.active or message.source == "review":  # Such as the label on an issue that has a mention.
            return
        if run.ending and run.ending.patch and not own.quoted:
            mention = f"`@{ctx.github.bot.slug}`"
            raise InputError(
                f"There is a patch already. To change it, write {mention} and what should differ."
            )
        own = replace(own, text="Do as this thread asks." if own.quoted else "Go on.")
    if not record.active:
        record.config = ctx.default_branch()[1]
    if message.source == "comment":
        own = replace(own, quoted=newer_comments(ctx.github, run, message, seen))
    remarks = [remark for remark in (own, *others) if remark.text]
    entries = _add_feedback(record, run.copy(), message.number, remarks, ctx.redact)
    seen += {comment.key, *(remark.key for remark in remarks)}
    ctx.thread.resume(record, entries, [comment.item])


def _add_feedback(
    record: RunRecord, run: Run, number: int, remarks: list[Remark], redact: Redactor
) -> list[Entry]:
    """Add the remarks to `run`. Only once all are valid does the record change."""
    entries: list[Entry] = []
    askers = []
    for each in remarks:
        text, quoted = redact(each.text), redact(each.quoted)
        entry = pipeline.feedback(
            run, each.author, text, each.target, path=each.path, line=each.line, quoted=quoted
        )
        run.add(entry)
        entries.append(entry)
        askers.append(Asker(number=number, reply_to=each.reply_to, feedback=entry.id))
    record.request(askers)
    return entries
