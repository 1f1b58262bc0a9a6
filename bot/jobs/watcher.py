"""While a run works, a second thread keeps its comment live and watches the inbox for `stop`."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context

import structlog

from agents.errors import Cancelled
from bot.github.errors import GitHubError, RateLimited
from bot.jobs.mail import Mail
from bot.jobs.state import Work
from bot.jobs.turn import Turn
from bot.store import StoreDown
from bot.triggers.requests import Message

log = structlog.get_logger()

LOOK_SECONDS = 0.25
EDIT_SECONDS = 2
RETRY_SECONDS = 10


@contextmanager
def watching(turn: Turn, work: Work, mail: Mail, cancel: threading.Event) -> Iterator[None]:
    watcher = _Watcher(turn, work, mail, cancel)
    thread = threading.Thread(target=copy_context().run, args=[watcher.watch], daemon=True)
    thread.start()
    try:
        yield
    finally:
        # An edit that is still on its way must not land after the final one.
        watcher.done.set()
        thread.join()


class _Watcher:
    def __init__(self, turn: Turn, work: Work, mail: Mail, cancel: threading.Event) -> None:
        self.turn, self.work, self.mail, self.cancel = turn, work, mail, cancel
        self.run = turn.run_of(work)
        self.done = threading.Event()
        self.shown = 0
        self.next_edit = self.next_try = 0.0

    def watch(self) -> None:
        while not self.turn.lease.ending.is_set():
            try:
                if time.monotonic() >= self.next_try:
                    self._look()
                    self._show()
            except (GitHubError, StoreDown, Cancelled) as error:
                log.warning("the live comment is behind", cause=str(error))
                wait = error.retry_after if isinstance(error, RateLimited) else RETRY_SECONDS
                self.next_try = time.monotonic() + wait
            if self.done.wait(LOOK_SECONDS):
                return
        self.cancel.set()

    def _look(self) -> None:
        for letter, request in self.mail.read():
            said = self.mail.judge(letter, request) if isinstance(request, Message) else None
            if said and said.message.command.name == "stop":
                self.cancel.set()

    def _show(self) -> None:
        size = len(self.run.entries)
        if size == self.shown or time.monotonic() < self.next_edit or not self.run.busy:
            return
        self.next_edit = time.monotonic() + EDIT_SECONDS
        if not self.work.comment_id or self._may_edit():
            self.turn.show(self.work)
            self.shown = size

    def _may_edit(self) -> bool:
        """All workers share one budget for an installation. Only progress is held to it."""
        turn = self.turn
        return turn.store.once(f"edit:{turn.state.installation_id}", 3600 / turn.settings.edits_per_hour)
