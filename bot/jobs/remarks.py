"""Reads a comment, and the review that it came with, into remarks for the agents."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from agents.errors import InputError
from agents.journal import Run
from agents.runtime.feedback_targets import check_target
from bot.github import Identity, Repo
from bot.github.models import PullReview, ReviewComment
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.discussion import quote
from bot.render import step_of
from bot.triggers import commands
from bot.triggers.requests import Message

MAX_REMARKS = 100


@dataclass(frozen=True)
class Remark:
    """One comment as feedback: its text, the agent that it is for, and its place in the diff."""

    key: str
    author: str
    text: str
    target: str | None = None
    path: str | None = None
    line: int | None = None
    reply_to: int | None = None
    quoted: str = ""
    images: tuple[str, ...] = ()


def read_remarks(
    github: Repo, comment: AuthorizedComment, run: Run | None, seen: Collection[str]
) -> list[Remark]:
    """Return remarks for the comment itself, and then for its review's comments not yet `seen`.

    `address the review` takes those of all reviews, and raises InputError if none is left. Without a `run`, a
    comment on one line does not bring in the rest of its review.
    """
    message, command = comment.message, comment.message.command
    everything = command.name == "address_review"
    target = command.target if command.name == "steer" else _author_of(run, comment.note)
    own = Remark(
        comment.key, message.sender.login, command.text, target, message.path, message.line, message.reply_to
    )
    if not message.on_pull or not (message.review_id or everything):
        return [own]
    comments = github.reviews.comments(message.number)
    own = replace(own, quoted=_earlier_replies(comments, message.in_reply_to, message.comment_id))
    # On a person's pull request, a mention under one line does not ask for the rest of that review.
    if message.source == "review_comment" and not (everything or run):
        return [own]
    others = _review_remarks(github, message, run, comments, {*seen, own.key})
    if everything and not others:
        raise InputError("There is no review comment here that has not been dealt with.")
    return [own, *others[:MAX_REMARKS]]


def _review_remarks(
    github: Repo, message: Message, run: Run | None, comments: list[ReviewComment], seen: Collection[str]
) -> list[Remark]:
    """Return remarks for the unseen posts of the message's review, or of all for `address the review`.

    A post by someone without write access is only quoted. GitHub sends an event for a review and for each of
    its comments, in any order, so the first event brings in all of them.
    """
    reviews = github.reviews.all(message.number)
    posts: list[PullReview | ReviewComment]
    if message.command.name == "address_review":  # A comment has no line once its code has changed.
        posts = [*(r for r in reviews if r.state != "APPROVED"), *(c for c in comments if c.line)]
    else:
        posts = [review for review in reviews if review.id == message.review_id]
        posts += [comment for comment in comments if comment.pull_request_review_id == message.review_id]
    posts = [post for post in posts if not github.bot.owns(post.user) and _key(post) not in seen]
    writers = {login for login in {post.user.login for post in posts} if github.can_write(login)}
    remarks = []
    for post in posts:
        remark = _remark(github.bot, post, run, comments)
        if not remark:
            continue
        if remark.author not in writers:
            text = f"Weigh this comment by {remark.author}, who has no write access."
            remark = replace(remark, author=message.sender.login, text=text, quoted=remark.text, target=None)
        remarks.append(remark)
    return remarks


def _remark(
    bot: Identity, post: PullReview | ReviewComment, run: Run | None, comments: list[ReviewComment]
) -> Remark | None:
    """Convert a review or a review comment to a Remark.

    Returns None if it is empty, is a command, or names an invalid target: its own event deals with those.
    """
    command = commands.addressed_command(post.body, bot.slug) or commands.remark(post.body)
    if command.name not in ("task", "steer") or not command.text:
        return None
    try:
        if run and command.target:
            check_target(run, command.target)
    except InputError:
        return None
    remark = Remark(_key(post), post.user.login, command.text, command.target if run else None)
    if isinstance(post, PullReview):
        return remark
    note = next((step_of(c.body) for c in comments if c.id == post.thread and bot.owns(c.user)), None)
    target, quoted = remark.target or _author_of(run, note), _earlier_replies(comments, post.thread, post.id)
    return replace(remark, target=target, path=post.path, line=post.line, reply_to=post.thread, quoted=quoted)


def _author_of(run: Run | None, note: tuple[str, str] | None) -> str | None:
    """Return the agent that wrote the review note that is replied to, or None if not from this run.

    `note` is its run and step. Targeting the step itself would rewind the run to it.
    """
    if not (run and note and note[0] == run.id and note[1] in run.steps):
        return None
    return run.steps[note[1]].agent


def _earlier_replies(comments: list[ReviewComment], thread: int | None, reply: int | None) -> str:
    """Quote the comments of a review thread that come before the comment `reply`.

    Without its thread, a reply such as "do that" means nothing.
    """
    return quote([comment for comment in comments if comment.thread == thread and comment.id < (reply or 0)])


def _key(post: PullReview | ReviewComment) -> str:
    """Return `review:<id>` or `review_comment:<id>`, which marks the post as seen."""
    return f"{'review' if isinstance(post, PullReview) else 'review_comment'}:{post.id}"
