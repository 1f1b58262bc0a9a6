"""Hands each letter of a thread to the job that it asks for."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import structlog

from agents import pipeline
from agents.errors import Cancelled, InputError
from bot import render
from bot.github.errors import HOPELESS, RateLimited, Unavailable
from bot.jobs import apply, feedback, findings, rebase
from bot.jobs.ci import branch
from bot.jobs.ci import events as ci
from bot.jobs.mail import Mail, Said
from bot.jobs.turn import Turn
from bot.store import Later, Letter
from bot.triggers.requests import Button, CheckEvent, Claimed, Message, PullChange, Push, Request

log = structlog.get_logger()

REMARKS = ("task", "steer", "address_review")
LONGEST_BURST = 12
"""In waits. A burst that goes on for longer is cut short."""

# Each handler takes its letter, or raises Later to leave it for then.
COMMANDS: dict[str, Callable[[Turn, Said], None]] = {
    "apply": apply.release,
    "fix_ci": ci.on_request,
    "fix_findings": findings.on_request,
    "rebase": rebase.on_request,
}
EVENTS: dict[type[Request], Callable[[Turn, Letter, Any], None]] = {
    Button: ci.on_button,
    CheckEvent: ci.on_check,
    Claimed: branch.on_claimed,
    Push: rebase.on_push,
}


class Inbox:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.mail = Mail(turn)
        self.waits: list[float] = []
        self._in_run = False
        self._remarks: list[Said] = []

    def listen(self) -> None:
        """Between the steps of a run. Trouble with GitHub does not hold the run up: the letters can wait."""
        with suppress(RateLimited, Unavailable):
            self.attend(in_run=True)

    def attend(self, in_run: bool = False) -> None:
        """Deal with what can be dealt with now. Other jobs wait for a busy run, and for earlier remarks."""
        self.waits, self._remarks, self._in_run = [], [], in_run
        for letter, request in self.mail.read():
            with self._guard(letter, request):
                self._open(letter, request)
            if self.turn.due:
                return
        if (wait := self._burst()) > 0:
            self.waits.append(wait)
        else:
            self._take_remarks()

    def _open(self, letter: Letter, request: Request) -> None:
        turn = self.turn
        said = self.mail.judge(letter, request) if isinstance(request, Message) else None
        if isinstance(request, PullChange):
            self._pull_changed(letter, request)
        elif isinstance(request, Message) and not said:
            turn.lease.commit(take=[letter])
        elif said and said.message.command.name in REMARKS:
            self._remarks.append(said)
        elif said and said.message.command.name == "stop":
            self._take_remarks()
            self._stop(letter, said.message.sender.login)
        elif said and said.message.command.name == "help":
            help_text = render.help_text(turn.github.bot.slug)
            turn.say(said.message.number, help_text, said.key, said.message.reply_to)
            turn.lease.commit(take=[letter])
        elif not turn.busy and not self._remarks:
            self._other(letter, request, said)

    def _stop(self, letter: Letter, by: str) -> None:
        if not (self.turn.work and self.turn.busy):
            raise InputError("Nothing is running here.")
        if self._in_run:
            raise Cancelled  # The letter is read again once the agents have left off.
        pipeline.stop(self.turn.journal(self.turn.work, [letter]), by)

    def _pull_changed(self, letter: Letter, change: PullChange) -> None:
        turn = self.turn
        works = [work for work in turn.state.works if work.destination.pull == change.number]
        if not works:
            return turn.lease.commit(take=[letter])
        # Events come in any order, so ask how it stands now.
        closed = turn.github.pulls.get(change.number).state != "open"
        for work in works:
            work.closed = closed
        if closed and turn.busy and works[-1] is turn.work:
            return self._stop(letter, f"{change.sender.login}, who {change.state} the pull request")
        return turn.save([letter], pinned=turn.state.pinned)

    def _other(self, letter: Letter, request: Request, said: Said | None) -> None:
        if said and said.message.command.name in COMMANDS:
            COMMANDS[said.message.command.name](self.turn, said)
        elif type(request) in EVENTS:
            EVENTS[type(request)](self.turn, letter, request)
        else:
            self.turn.lease.commit(take=[letter])

    def _take_remarks(self) -> None:
        remarks, self._remarks = self._remarks, []
        for said in remarks:
            with self._guard(said.letter, said.message):
                feedback.take(self.turn, said)

    def _burst(self) -> float:
        """Remarks that come close together make one replay. A first request for a repair does not wait."""
        remarks = self._remarks
        if not remarks or self.turn.busy or not (self.turn.work or remarks[0].message.review_id):
            return 0
        wait = self.turn.settings.feedback_wait
        first, last = remarks[0].letter.received, remarks[-1].letter.received
        return min(last + wait, first + wait * LONGEST_BURST) - time.time()

    @contextmanager
    def _guard(self, letter: Letter, request: Request) -> Iterator[None]:
        """A request that can never work is answered with the cause, and taken, so that it blocks no other."""
        try:
            yield
        except Later as later:
            self.waits.append(later.seconds)
        except (InputError, *HOPELESS) as error:
            refuse(self.turn, letter, request, str(error))


def refuse(turn: Turn, letter: Letter, request: Request, cause: str) -> None:
    log.warning("refused a request", cause=cause)
    if isinstance(request, Message):
        with suppress(*HOPELESS):
            if turn.github.can_write(request.sender.login):
                sentence = cause if cause[:1].isupper() else f"Remend cannot do that: {cause}."
                key = Said(letter, request).key
                turn.say(request.number, render.message(sentence), key, request.reply_to)
    turn.lease.commit(take=[letter])
