"""The App's jobs. A worker that has leased a thread calls `Jobs.work`.

A thread is the stored state and inbox of an issue with its pull requests. Each repository also has a thread
of its own, which forwards events to the others. See `bot.lifecycle` for the states of a run.
"""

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
    """Does the work of each leased thread. One instance serves all the workers of a process."""

    def __init__(self, settings: Settings, store: Store, app: GitHubApp, redactor: Redactor) -> None:
        """Build the shared services, and load LiteLLM and migrate the store in background threads."""
        self._services, self._store, self._app = Services(settings, redactor), store, app
        self._tidied, self._upgraded, self._upgrading = 0.0, False, threading.Lock()
        for task in (load_litellm, self._upgrade):
            threading.Thread(target=task, daemon=True).start()

    def _upgrade(self) -> bool:
        """Migrate format 1 thread keys, once. Returns False if an outage has prevented it so far.

        No job starts before this is done: it would not find a thread that still has its old key.
        """
        with self._upgrading:
            try:
                if not self._upgraded:
                    upgrade_threads.key_by_id(self._store, self._app)
                self._upgraded = True
            except (StoreDown, *PASSING) as error:
                log.warning("work waits for the store's upgrade", cause=str(error))
            return self._upgraded

    def work(self, lease: Lease) -> None:
        """Process a leased thread's inbox and runs, and now and then tidy the caches.

        Raises RetryLater if the store is not migrated yet, if an item must wait, or after a temporary
        failure. Work that has kept failing for too long is given up, with a comment.
        """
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
    """Dispatch a thread's inbox, and advance and report its runs until none is active.

    After a crash it first checks the clone for damage, and after repeated crashes it gives up on the current
    work. Raises any temporary error that an item met.
    """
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
        _, _, error = dispatcher.failed
        raise error
    if thread.state.failing_since:
        thread.save()


def _wait_or_give_up(dispatcher: Dispatcher, error: Exception) -> float:
    """Return the seconds until a job's next try, after a temporary failure.

    Stores when the failures began. After GIVE_UP_SECONDS it gives the work up, with a comment, and returns 0.
    """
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
        except PASSING:  # The work is kept until a comment can say that it was given up.
            log.error("GitHub takes no comment either", cause=str(error))
    return error.retry_after if isinstance(error, RateLimited) else RETRY_SECONDS + min(failing / 4, 60)


def _give_up(dispatcher: Dispatcher, cause: str) -> None:
    """End the active run, or else refuse the stuck request, so that the thread can go on.

    A working run fails, and a reporting one reports without pushing. The comment on it names the `cause`.
    """
    ctx, record = dispatcher.ctx, dispatcher.thread.active
    if record and record.state == REPORTING:
        record.block(cause)
        report.report(ctx, record)
    elif record:
        run_agents.fail(ctx.thread, record, cause)
    elif dispatcher.failed:
        item, request, _ = dispatcher.failed
        dispatcher.refuse(item, request, cause)
    elif inbox := ctx.thread.inbox():
        item, request = inbox[0]
        dispatcher.refuse(item, request, cause)
