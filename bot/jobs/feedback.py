"""What a person says becomes feedback on the thread's run, or begins one."""

from dataclasses import dataclass, replace

from agents import pipeline
from agents.errors import InputError
from agents.journal import Entry, Run
from agents.routing import check_target
from bot.github.models import Review, ReviewComment
from bot.jobs import repair, tasks
from bot.jobs.mail import Said
from bot.jobs.state import Asker, Work
from bot.jobs.turn import Turn
from bot.render import step_of
from bot.store import Later
from bot.triggers import visible_text
from bot.triggers.commands import addressed_command
from bot.triggers.commands import remark as plain_remark
from bot.triggers.requests import Message

MAX_REMARKS = 100
NO_REVIEW = "There is no review comment here that has not been dealt with."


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
        raise InputError(tasks.CLOSED)
    work = _work_for(turn, said)
    return _continue(turn, work, said) if work else _begin(turn, said)


def _work_for(turn: Turn, said: Said) -> Work | None:
    """The run that a message is about, or None if it asks for a new one."""
    message, name = said.message, said.message.command.name
    noted = next((work for work in turn.state.works if said.note and work.run == said.note[0]), None)
    work = noted or turn.work_on(message.number)
    if not work:
        return None
    pull = work.destination.pull
    if pull and turn.github.pulls.get(pull).state != "open":
        if message.on_pull or name == "steer":
            raise InputError(tasks.CLOSED)
        if turn.busy:
            raise Later(1)
        return None
    if noted or turn.busy or work.destination.own or name == "steer":
        return work
    # On a person's pull request, a finished patch has become their code. A new wish is a new run.
    return None if work.delivery.patch in ("published", "suggested") or name == "address_review" else work


def _begin(turn: Turn, said: Said) -> None:
    message, command = said.message, said.message.command
    own, *others = _remarks(turn, said, None)
    wish = f"{command.target}: {own.text}" if command.name == "steer" else own.text
    work, run = repair.prepare(turn, message, "" if message.source == "issue" else wish)
    if own.thread:
        others.insert(0, replace(own, target=None, text=wish or "Do as this thread asks."))
    _add(turn, work, run, message, others)
    turn.state.seen.append(said.key)
    turn.begin(work, run, [said.letter])


def _continue(turn: Turn, work: Work, said: Said) -> None:
    message, run = said.message, turn.run_of(work)
    if work is not turn.work and turn.busy:
        raise Later(1)
    own, *others = _remarks(turn, said, run)
    if message.source in ("issue", "label") or not (own.text or others):
        if turn.busy or message.source == "review":  # Such as the label on an issue that also has a mention.
            return turn.lease.commit(take=[said.letter])
        if run.ending and run.ending.patch and not own.quoted:
            slug = work.delivery.slug
            raise InputError(
                f"There is a patch already. To change it, write `@{slug}` and what should differ."
            )
        own = replace(own, text="Do as this thread asks." if own.quoted else "Go on.")
    if not turn.busy:
        work.config = turn.default_branch()[1]
    if message.source == "comment":
        own = replace(own, quoted=_newer_comments(turn, run, message))
    entries = _add(turn, work, run.copy(), message, [remark for remark in (own, *others) if remark.text])
    turn.state.seen.append(said.key)
    turn.resume(work)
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
    # Consent to one patch does not pass to the next.
    work.automatic, work.released, turn.state.attempts = False, None, 0
    turn.state.seen += [remark.key for remark in remarks]
    return entries


def _remarks(turn: Turn, said: Said, run: Run | None) -> list[Remark]:
    """The message itself, then the review comments that come with it."""
    message, command = said.message, said.message.command
    everything = command.name == "address_review"
    target = command.target if command.name == "steer" else _author_of(run, said.note)
    own = Remark(
        said.key, message.sender.login, command.text, target, message.path, message.line, message.reply_to
    )
    if not message.on_pull or not (message.review_id or everything):
        return [own]
    comments = turn.github.reviews.comments(message.number)
    own = replace(own, quoted=_said_before(turn, comments, message.in_reply_to, message.comment_id))
    # On a person's pull request, a mention under one line does not ask for the rest of that review.
    if message.source == "review_comment" and not (everything or run):
        return [own]
    others = [remark for remark in _review(turn, message, run, comments) if remark.key != own.key]
    if everything and not others:
        raise InputError(NO_REVIEW)
    return [own, *others[:MAX_REMARKS]]


def _review(turn: Turn, message: Message, run: Run | None, comments: list[ReviewComment]) -> list[Remark]:
    """GitHub sends an event for a review and for each of its comments, in any order. The first brings all."""
    github = turn.github
    reviews = github.reviews.all(message.number)
    posts: list[Review | ReviewComment]
    if message.command.name == "address_review":  # A comment has no line once its code has changed.
        posts = [*(r for r in reviews if r.state != "APPROVED"), *(c for c in comments if c.line)]
    else:
        posts = [review for review in reviews if review.id == message.review_id]
        posts += [comment for comment in comments if comment.pull_request_review_id == message.review_id]
    posts = [post for post in posts if not github.bot.owns(post.user) and _key(post) not in turn.state.seen]
    writers = {login for login in {post.user.login for post in posts} if github.can_write(login)}
    remarks = []
    for post in posts:
        remark = _remark(turn, post, run, comments)
        if remark and remark.author not in writers:
            text = f"Weigh this comment by {remark.author}, who has no write access."
            quoted = turn.redact(remark.text)
            remark = replace(remark, author=message.sender.login, text=text, quoted=quoted, target=None)
        remarks += [remark] if remark else []
    return remarks


def _remark(
    turn: Turn, post: Review | ReviewComment, run: Run | None, comments: list[ReviewComment]
) -> Remark | None:
    """None for an order or a wrong target: the post's own event deals with those."""
    bot = turn.github.bot
    command = addressed_command(post.body, bot.slug) or plain_remark(post.body)
    if command.name not in ("task", "steer") or not command.text:
        return None
    try:
        if run and command.target:
            check_target(run, command.target)
    except InputError:
        return None
    remark = Remark(_key(post), post.user.login, command.text, command.target if run else None)
    if isinstance(post, Review):
        return remark
    note = next((step_of(c.body) for c in comments if c.id == post.thread and bot.owns(c.user)), None)
    return replace(
        remark,
        target=remark.target or _author_of(run, note),
        path=post.path,
        line=post.line,
        thread=post.thread,
        quoted=_said_before(turn, comments, post.thread, post.id),
    )


def _author_of(run: Run | None, note: tuple[str, str] | None) -> str | None:
    """Who a reply to a note is for. If its step is live, the agent keeps its later revisions."""
    if not (run and note and note[0] == run.id and note[1] in run.steps):
        return None
    step = run.steps[note[1]]
    return step.agent if any(live.id == step.id for live in run.live) else step.id


def _said_before(turn: Turn, comments: list[ReviewComment], thread: int | None, reply: int | None) -> str:
    """Without its thread, a reply such as "do that" means nothing."""
    earlier = [comment for comment in comments if comment.thread == thread and comment.id < (reply or 0)]
    return turn.redact("\n\n".join(f"{each.user.login}: {visible_text(each.body)}" for each in earlier))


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
