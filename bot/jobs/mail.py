"""The letters of an inbox, opened: who sent each, and whether it is Remend's business."""

import threading
import time
from dataclasses import dataclass

import structlog

from bot import render
from bot.github.issues import Subject
from bot.jobs.turn import Turn
from bot.store import Later, Letter
from bot.triggers.requests import REQUEST, Message, Request

log = structlog.get_logger()

ADOPTION_SECONDS = 120
REACTION_SECONDS = 3600


@dataclass(frozen=True)
class Said:
    """A message by someone with write access, which is meant for Remend."""

    letter: Letter
    message: Message
    note: tuple[str, str] | None = None
    """The run and step behind the review comment that it answers."""

    @property
    def key(self) -> str:
        return key_of(self.message) or f"letter:{self.letter.key or self.letter.id}"


def key_of(message: Message) -> str | None:
    number = message.review_id if message.source == "review" else message.comment_id
    return f"{message.source}:{number}" if number else None


class Mail:
    """Both the job and its watcher read the inbox. Each message is judged once a turn."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._judged: dict[int, Said | None] = {}
        self._lock = threading.Lock()

    def read(self) -> list[tuple[Letter, Request]]:
        return [(letter, REQUEST.validate_json(letter.body)) for letter in self._turn.lease.inbox()]

    def judge(self, letter: Letter, message: Message) -> Said | None:
        with self._lock:
            if letter.id not in self._judged:
                self._judged[letter.id] = self._judge(letter, message)
            return self._judged[letter.id]

    def _judge(self, letter: Letter, message: Message) -> Said | None:
        turn, work = self._turn, self._turn.work_on(message.number)
        if message.command.name == "pleasantry" or key_of(message) in turn.state.seen:
            return None
        if not work and message.on_pull and message.author == f"{turn.app.slug()}[bot]":
            _await_adoption(letter)
        if not message.mentioned and not (work and message.open):
            return None
        note = self._note(message)
        own_pull = work and work.destination.own and work.destination.pull == message.number
        if not (message.mentioned or note or own_pull):
            return None
        if not turn.github.can_write(message.sender.login):
            log.info("ignored a message from someone without write access", sender=message.sender.login)
            return None
        self._acknowledge(letter, message)
        return Said(letter, message, note)

    def _note(self, message: Message) -> tuple[str, str] | None:
        if not (message.in_reply_to and self._turn.work):
            return None
        github = self._turn.github
        first = next(
            (c for c in github.reviews.comments(message.number) if c.id == message.in_reply_to), None
        )
        return render.step_of(first.body) if first and github.bot.owns(first.user) else None

    def _acknowledge(self, letter: Letter, message: Message) -> None:
        # A review takes no reaction, and a letter that waits is read in many turns.
        key = f"reaction:{self._turn.lease.thread}:{letter.id}:{letter.received}"
        if message.source != "review" and self._turn.store.once(key, REACTION_SECONDS):
            subject: Subject = "issue" if message.source in ("issue", "label") else message.source
            self._turn.github.issues.react(subject, message.comment_id or message.number)


def _await_adoption(letter: Letter) -> None:
    """Remend's pull request joins its issue's thread after it opens: late, if the worker died just then."""
    if time.time() < letter.received + ADOPTION_SECONDS:
        raise Later(1)
