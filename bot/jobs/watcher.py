"""While a job works, a second thread watches the inbox for `stop`, and keeps the run's comment live."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context

import structlog

from agents.errors import Cancelled
from agents.text import clip
from bot.github.errors import GitHubError, RateLimited
from bot.jobs.authorize import Authorizer
from bot.jobs.context import JobContext
from bot.jobs.thread_state import RunRecord
from bot.lifecycle import Goal
from bot.render.publication import IncomingRemark
from bot.store import RetryLater, StoreDown
from bot.triggers.requests import Message

log = structlog.get_logger()

LOOK_SECONDS = 0.25
EDIT_SECONDS = 2
RETRY_SECONDS = 10
MAX_INCOMING, MAX_INCOMING_TEXT = 20, 2000


@contextmanager
def watching(ctx: JobContext, authorize: Authorizer, record: RunRecord | None = None) -> Iterator[None]:
    """Watch the inbox from a background thread during the block, and set `ctx.cancel` on a `stop`.

    With `record`, it also keeps that run's live comment up to date.
    """
    outer, ctx.cancel = ctx.cancel, threading.Event()
    watcher = _JobWatcher(ctx, authorize, record)
    thread = threading.Thread(target=copy_context().run, args=[watcher.watch], daemon=True)
    thread.start()
    try:
        yield
    finally:
        # An edit that is still on its way must not land after the final one.
        watcher.done.set()
        thread.join()
        ctx.cancel = outer


class _JobWatcher:
    """The background loop of `watching`."""

    def __init__(self, ctx: JobContext, authorize: Authorizer, record: RunRecord | None) -> None:
        self.ctx, self.authorize, self.record, self.cancel = ctx, authorize, record, ctx.cancel
        self.done = threading.Event()
        self.shown = 0
        self.next_edit = self.next_try = 0.0

    def watch(self) -> None:
        """Poll the inbox and update the live comment until `done`. Cancels the job if the lease ends."""
        while not self.ctx.thread.lease.ending.is_set():
            try:
                if time.monotonic() >= self.next_try:
                    self._read_inbox()
                    if self.record:
                        self._update_comment(self.record)
            except (GitHubError, StoreDown, Cancelled, RetryLater) as error:
                log.warning("the live comment is behind", cause=str(error))
                wait = error.retry_after if isinstance(error, RateLimited) else RETRY_SECONDS
                self.next_try = time.monotonic() + wait
            if self.done.wait(LOOK_SECONDS):
                return
        self.cancel.set()

    def _read_inbox(self) -> None:
        """Read the inbox: cancel the work for a `stop`, and show waiting remarks on the run's page."""
        incoming = []
        for item, request in self.ctx.thread.inbox():
            if not (isinstance(request, Message) and (comment := self.authorize(item, request))):
                continue
            command = comment.message.command
            if command.name == "stop":
                self.cancel.set()
            elif command.name in ("task", "steer") and command.text and request.source != "issue":
                text = clip(self.ctx.redact(command.text), MAX_INCOMING_TEXT)
                incoming.append(IncomingRemark(item=item.id, author=request.sender.login, text=text))
        record = self.record if self.record and self.record.goal != Goal.VERIFY else None  # It has no agent.
        if record and self.ctx.thread.show_incoming(record, incoming[:MAX_INCOMING]):
            self.shown = 0

    def _update_comment(self, record: RunRecord) -> None:
        """Update the run's live comment if there is new progress, within the rate limits on edits."""
        thread, run = self.ctx.thread, self.ctx.thread.run(record)
        size = len(run.entries)
        if size == self.shown or time.monotonic() < self.next_edit or not run.busy:
            return
        self.next_edit = time.monotonic() + EDIT_SECONDS
        # All workers share one budget for an installation. Only progress is held to it.
        budget = f"edit:{thread.state.installation_id}", 3600 / self.ctx.settings.edits_per_hour
        if not record.comment.id or thread.store.once(*budget):
            self.ctx.comments.update_live(record, run)
            self.shown = size
