"""What a person says becomes feedback on the thread's run, or begins one."""

from dataclasses import dataclass, replace

from agents import pipeline
from agents.errors import InputError
from agents.journal import Entry, Run
from bot.github.models import Review, ReviewComment
from bot.jobs import repair, tasks
from bot.jobs.mail import Said
from bot.jobs.state import Asker, Work
from bot.jobs.turn import Turn
from bot.render import step_of
from bot.store import Later
from bot.triggers.commands import addressed_command
from bot.triggers.commands import remark as plain_remark
from bot.triggers.requests import Message

MAX_REMARKS = 100


@dataclass(frozen=True)
class Remark:
    key: str
    author: str
    text: str
    target: str | None = None
    path: str | None = None
    line: int | None = None
    thread: int | None = None
    quoted: str = ""


def take(turn: Turn, said: Said) -> None:
    if said.key in turn.state.seen:  # It came in with the rest of its review.
        return turn.lease.commit(take=[said.letter])
    if said.message.on_pull and not said.message.open:
        raise InputError("This pull request is closed, so nothing was changed.")
    work = _work_for(turn, said)
    return _continue(turn, work, said) if work else _begin(turn, said)


def _work_for(turn: Turn, said: Said) -> Work | None:
    """The run that a message is about, or None if it asks for a new one."""
    work, message = turn.work, said.message
    if said.note and (noted := next((w for w in turn.state.works if w.run == said.note[0]), None)):
        return noted
    if not work or turn.busy:
        return work
    pull = work.destination.pull
    if work.destination.own:
        return None if pull and not message.on_pull and turn.github.pulls.get(pull).state != "open" else work
    # On a person's pull request, a finished patch has become their code. A new wish is a new run.
    finished = work.delivery.patch in ("published", "suggested") or message.command.name == "address_review"
    return None if finished and message.command.name != "steer" else work


def _begin(turn: Turn, said: Said) -> None:
    message, command = said.message, said.message.command
    own, *others = _remarks(turn, said, None)
    if command.name == "address_review" and not others:
        raise InputError("There is no review comment here that has not been dealt with.")
    wish = f"{command.target}: {own.text}" if command.name == "steer" else own.text
    work, run = repair.prepare(turn, message, "" if message.source == "issue" else wish)
    if own.thread:
        others.insert(0, replace(own, target=None))
    _add(turn, work, run, message, [remark for remark in others if remark.text])
    turn.state.seen.append(said.key)
    turn.begin(work, run, [said.letter])


def _continue(turn: Turn, work: Work, said: Said) -> None:
    message, run = said.message, turn.run_of(work)
    if work is not turn.work and turn.busy:
        raise Later(1)
    own, *others = _remarks(turn, said, run)
    if message.source in ("issue", "label") or not (own.text or others):
        # Such as the label on an issue that also mentions Remend.
        if turn.busy or run.outcome in ("verified", "checked", "unverified"):
            return turn.lease.commit(take=[said.letter])
        own = replace(own, text="Go on.")
    if message.command.name == "address_review" and not others:
        raise InputError("There is no review comment here that has not been dealt with.")
    if not turn.busy:
        work.config = turn.default_branch()[1]
    if message.source == "comment":
        own = replace(own, quoted=_newer_comments(turn, run, message))
    entries = _add(turn, work, run.copy(), message, [remark for remark in (own, *others) if remark.text])
    turn.state.seen.append(said.key)
    turn.state.works = [*(other for other in turn.state.works if other is not work), work]
    return turn.journal(work, [said.letter]).write(*entries)


def _add(turn: Turn, work: Work, run: Run, message: Message, remarks: list[Remark]) -> list[Entry]:
    """Add the remarks to `run`. Only once all are valid is anything else changed."""
    entries: list[Entry] = []
    askers = []
    for remark in remarks:
        text = turn.redact(remark.text)
        entry = pipeline.feedback(
            run, remark.author, text, remark.target, path=remark.path, line=remark.line, quoted=remark.quoted
        )
        run.add(entry)
        entries.append(entry)
        askers.append(Asker(feedback=entry.id, number=message.number, thread=remark.thread))
    work.askers += askers
    work.automatic, turn.state.attempts = False, 0
    turn.state.seen += [remark.key for remark in remarks]
    return entries


def _remarks(turn: Turn, said: Said, run: Run | None) -> list[Remark]:
    """The message itself, then the review comments that come with it."""
    message, command = said.message, said.message.command
    target = command.target if command.name == "steer" else said.note[1] if said.note and run else None
    text = command.text or ("Address the review." if command.name == "address_review" else "")
    own = Remark(said.key, message.sender.login, text, target, message.path, message.line, message.reply_to)
    if message.source == "review_comment" and not (command.name == "address_review" or run):
        return [own]
    if not message.on_pull or not (message.review_id or command.name == "address_review"):
        return [own]
    return [own, *(remark for remark in _review(turn, message, run) if remark.key != own.key)][:MAX_REMARKS]


def _review(turn: Turn, message: Message, run: Run | None) -> list[Remark]:
    """GitHub sends an event for each comment of a review, at any time. The first brings them all."""
    github, everything = turn.github, message.command.name == "address_review"
    comments = github.reviews.comments(message.number)
    notes = {c.id: step_of(c.body) for c in comments if github.bot.owns(c.user)}
    posts: list[Review | ReviewComment] = [
        comment
        for comment in comments
        if (everything and comment.line)
        or (comment.pull_request_review_id == message.review_id and message.review_id)
    ]
    if everything:
        posts += [review for review in github.reviews.all(message.number) if review.state != "APPROVED"]
    posts = [post for post in posts if not github.bot.owns(post.user) and _key(post) not in turn.state.seen]
    writers = {login for login in {post.user.login for post in posts} if github.can_write(login)}
    remarks = []
    for post in posts:
        command = addressed_command(post.body, github.bot.slug) or plain_remark(post.body)
        if command.name not in ("task", "steer") or not command.text:
            continue
        remark = Remark(_key(post), post.user.login, command.text, command.target if run else None)
        if isinstance(post, ReviewComment):
            note = notes.get(post.thread)
            target = remark.target or (note[1] if note and run and note[0] == run.id else None)
            remark = replace(remark, target=target, path=post.path, line=post.line, thread=post.thread)
        if post.user.login not in writers:
            text = f"Weigh this comment by {post.user.login}, who has no write access."
            remark = replace(
                remark, author=message.sender.login, text=text, quoted=turn.redact(remark.text), target=None
            )
        remarks.append(remark)
    return remarks


def _key(post: Review | ReviewComment) -> str:
    return f"{'review' if isinstance(post, Review) else 'review_comment'}:{post.id}"


def _newer_comments(turn: Turn, run: Run, message: Message) -> str:
    since = int(max(entry.at for entry in (run.task, *run.feedback)))
    newer = [
        comment
        for comment in turn.github.issues.comments(message.number)
        if comment.created_at and comment.created_at.timestamp() >= since
        if comment.id < (message.comment_id or 0) and f"comment:{comment.id}" not in turn.state.seen
    ]
    return tasks.quote(turn, newer)
