"""The work of the App. A worker that holds a thread calls `Jobs.work`. See `bot.lifecycle` for the states."""

import threading
import time
from contextlib import ExitStack, suppress

import structlog

from agents.model import load_litellm
from agents.text.redaction import Redactor
from bot.config.assembly import Services
from bot.config.settings import Settings
from bot.github import GitHubApp
from bot.github.errors import FINAL, PASSING, RateLimited
from bot.jobs import report, run_agents, upgrade_threads
from bot.jobs.context import JobContext
from bot.jobs.dispatch import Dispatcher
from bot.jobs.thread import Thread
from bot.lifecycle import REPORTING
from bot.store import Lease, RetryLater, Store, StoreDown

log = structlog.get_logger()

MAX_FAILURES = 5
RETRY_SECONDS = 5
GIVE_UP_SECONDS = 15 * 60
TIDY_SECONDS = 600


class Jobs:
    def __init__(self, settings: Settings, store: Store, app: GitHubApp, redactor: Redactor) -> None:
        self._services, self._store, self._app = Services(settings, redactor), store, app
        self._tidied, self._upgraded, self._upgrading = 0.0, False, threading.Lock()
        for task in (load_litellm, self._upgrade):
            threading.Thread(target=task, daemon=True).start()

    def _upgrade(self) -> bool:
        """No job starts before this is done: it would not find a thread that still has its old key."""
        with self._upgrading:
            try:
                if not self._upgraded:
                    upgrade_threads.key_by_id(self._store, self._app)
                self._upgraded = True
            except (StoreDown, *PASSING) as error:
                log.warning("work waits for the store's upgrade", cause=str(error))
            return self._upgraded

    def work(self, lease: Lease) -> None:
        if not self._upgrade():
            raise RetryLater(RETRY_SECONDS)
        if not (thread := Thread.open(self._store, lease)):
            return
        structlog.contextvars.bind_contextvars(thread=thread.state.repo.label(lease.thread))
        with ExitStack() as stack:
            dispatcher = Dispatcher(JobContext(self._services, self._app, thread, stack))
            try:
                _serve(dispatcher)
            except PASSING as error:
                stored = Thread.open(self._store, lease)  # What the failed job changed in memory is dropped.
                assert stored
                fresh = Dispatcher(JobContext(self._services, self._app, stored, stack))
                fresh.failed = dispatcher.failed
                raise RetryLater(_wait_or_give_up(fresh, error)) from error
        if dispatcher.waits:
            raise RetryLater(min(dispatcher.waits))
        has_worked = thread.state.runs or thread.state.verdicts
        if has_worked and time.monotonic() - self._tidied > TIDY_SECONDS:
            self._tidied = time.monotonic()
            self._services.tidy()


def _serve(dispatcher: Dispatcher) -> None:
    ctx, thread = dispatcher.ctx, dispatcher.thread
    if thread.failures >= MAX_FAILURES:
        _give_up(dispatcher, "it keeps failing on this; the server's log says why")
    elif thread.failures > 0 and thread.name:  # A damaged clone can fail any job, in any way.
        with suppress(*FINAL):
            ctx.clone.check()
    dispatcher.dispatch()
    while record := thread.active:
        if record.state == REPORTING and dispatcher.has_unread and dispatcher.failed:
            break  # Nothing is pushed before every comment has been read.
        if record.state == REPORTING:
            report.report(ctx, record)
        else:
            run_agents.advance(ctx, record, dispatcher.authorize, dispatcher.dispatch)
        dispatcher.dispatch()
    if dispatcher.failed:
        raise dispatcher.failed[2]
    if thread.state.failing_since:
        thread.save()


def _wait_or_give_up(dispatcher: Dispatcher, error: Exception) -> float:
    """The job has failed in a way that may pass. Returns the seconds until the next try."""
    log.warning("the job will be tried again", cause=str(error))
    cause = f"its server says: {error.strerror}" if isinstance(error, OSError) else error
    since = dispatcher.thread.state.failing_since
    failing = time.time() - since if since else 0
    if not since:
        dispatcher.thread.save(failing_since=time.time())
    elif failing > GIVE_UP_SECONDS:
        try:
            _give_up(dispatcher, f"it has tried for {failing / 60:.0f} minutes, and {cause}")
            return 0
        except PASSING:  # While it cannot even say so, the work is kept.
            log.error("GitHub takes no comment either", cause=str(error))
    return error.retry_after if isinstance(error, RateLimited) else RETRY_SECONDS + min(failing / 4, 60)


def _give_up(dispatcher: Dispatcher, cause: str) -> None:
    """End the work at hand with a comment that names the cause, so that the thread can go on."""
    ctx, record = dispatcher.ctx, dispatcher.thread.active
    if record and record.state == REPORTING:
        record.block(cause)
        report.report(ctx, record)
    elif record:
        run_agents.fail(ctx.thread, record, cause)
    else:
        for item, request, *_ in [dispatcher.failed] if dispatcher.failed else ctx.thread.inbox()[:1]:
            dispatcher.refuse(item, request, cause)
