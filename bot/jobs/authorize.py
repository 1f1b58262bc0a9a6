"""Decides whether a message is meant for Remend, and checks that its sender has write access."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import structlog

from agents.roles.route import Route
from bot import render
from bot.config.remend_yml import Config
from bot.github import Repo
from bot.jobs.context import JobContext
from bot.jobs.thread import Thread
from bot.jobs.thread_state import RunRecord
from bot.lifecycle import IDLE, REPORTING, Asker
from bot.store import InboxItem, RetryLater
from bot.triggers.commands import Command
from bot.triggers.requests import Message
from bot.triggers.routes import RoutingResult, words_to_read

log = structlog.get_logger()

ADOPTION_SECONDS = 120
REACTION_SECONDS = 3600
UNREAD = RoutingResult(route=Route(action="none", hold=False))


@dataclass(frozen=True)
class AuthorizedComment:
    """A message that Remend may act on, with its inbox item and its route."""

    item: InboxItem
    message: Message
    note: tuple[str, str] | None = None
    """The run and step behind the review comment that it replies to."""
    reading: RoutingResult = UNREAD
    """What it asks for, once the router has read it."""

    @property
    def route(self) -> Route:
        """The action that the comment asks for. It is `none` until the router has read it."""
        return self.reading.route

    @property
    def key(self) -> str:
        """A stable identifier for the comment, used to answer it once and to mark it as seen."""
        return self.message.key or f"letter:{self.item.key or self.item.id}"  # Posted markers have this word.

    @property
    def asker(self) -> Asker:
        """Where to answer the comment: its issue or pull request, and its review thread if any."""
        return Asker(number=self.message.number, reply_to=self.message.reply_to)


class Authorizer:
    """Authorises each message, and calls `pin` to record the commits that its writer saw.

    Both a job and its watcher read the inbox. GitHub is asked once about each message.
    """

    def __init__(self, ctx: JobContext, pin: Callable[[JobContext, AuthorizedComment], None]) -> None:
        self._ctx, self._pin = ctx, pin
        self._known: dict[int, AuthorizedComment | None] = {}
        self._lock = threading.Lock()

    def __call__(self, item: InboxItem, message: Message) -> AuthorizedComment | None:
        """Authorise a message and pin its commits, once per inbox item. None if it is to be ignored."""
        with self._lock:
            if item.id not in self._known:
                comment = self._authorize(item, message)
                if comment and comment.message.command.name != "stop":  # `stop` must wait for nothing.
                    self._pin(self._ctx, comment)
                self._known[item.id] = comment
            return self._known[item.id]

    def _authorize(self, item: InboxItem, message: Message) -> AuthorizedComment | None:
        """Return the message as authorised if it is new, meant for Remend and from a writer, or else None.

        An issue's reporter needs no write access to answer Remend's question. It may add a reaction to the
        comment. Raises RetryLater while a pull request that Remend has just opened is not yet linked to its
        run.
        """
        ctx, thread, runs = self._ctx, self._ctx.thread, self._ctx.thread.state.agent_runs
        if message.source == "push":  # Remend wrote it, having checked who pushed.
            return AuthorizedComment(item, message)
        if message.key in thread.state.seen:
            return None
        # Remend's pull request joins its issue's thread after it opens: late, if the worker died just then.
        orphan = not runs and message.on_pull and message.author == f"{ctx.app.slug()}[bot]"
        is_early = time.time() < item.received + ADOPTION_SECONDS
        if orphan and is_early and not render.is_memory(ctx.github.pulls.get(message.number).body):
            raise RetryLater(1)
        if message.command.name == "answer":
            return AuthorizedComment(item, message) if asking_run(thread, message) else None
        if not message.mentioned and not (runs and message.open):
            return None
        note = _note_replied_to(ctx.github, message) if runs and message.in_reply_to else None
        if not (message.mentioned or note or any(run.own and run.pull == message.number for run in runs)):
            return None
        if not ctx.github.can_write(message.sender.login):
            if asking_run(thread, message):  # Even if it names a command, it counts only as an answer.
                answer = Command(name="answer", text=message.command.text)
                return AuthorizedComment(item, message.model_copy(update={"command": answer}))
            log.info("ignored a message from someone without write access", sender=message.sender.login)
            return None
        comment = AuthorizedComment(item, message, note)
        if thread.active or not words_to_read([message.command]):  # Other words may ask for nothing.
            acknowledge(ctx, comment)
        return comment


def acknowledge(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Add a reaction to a comment, once however often it is read. A review cannot take one."""
    item, message = comment.item, comment.message
    key = f"reaction:{ctx.thread.lease.thread}:{item.id}:{item.received}"
    if message.source != "review" and ctx.thread.store.once(key, REACTION_SECONDS):
        ctx.github.issues.react(message.source, message.comment_id or message.number)


def asking_run(thread: Thread, message: Message) -> RunRecord | None:
    """Return the run whose open question this comment by the issue's author answers, or None.

    A question about a patch does not count: only writers may answer that.
    """
    record = next(reversed(thread.state.agent_runs), None)
    if not record or record.state not in (IDLE, REPORTING) or record.comment.number != message.number:
        return None
    if message.source != "comment" or message.sender.login != message.author:
        return None
    run = thread.run(record)
    return record if run.ending and not run.result and run.replied_with_question(run.ending) else None


def are_trusted(github: Repo, config: Config, logins: set[str]) -> bool:
    """Whether each login is a writer, a trusted bot or Remend, so that their code may run unasked."""
    return all(config.trusts_bot(login) or github.can_write(login) for login in logins - {github.bot.login})


def _note_replied_to(github: Repo, message: Message) -> tuple[str, str] | None:
    """Return the run and step ids behind Remend's review comment that `message` replies to, or None."""
    first = next((c for c in github.reviews.comments(message.number) if c.id == message.in_reply_to), None)
    return render.step_of(first.body) if first and github.bot.owns(first.user) else None
