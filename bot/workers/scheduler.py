"""Starting jobs, in the process that holds the SQLite store."""

import threading

import structlog

from bot.store import StoreDown
from bot.workers.pool import GRACE_SECONDS, Pool

SWEEP_SECONDS = 0.25

log = structlog.get_logger()


class Outage:
    """Logs the start and the end of a time without the store, and none of the tries between."""

    def __init__(self) -> None:
        self._down = False

    def began(self, error: Exception) -> None:
        """Record that the store is down, and log it unless that is known already."""
        if not self._down:
            log.error("the store is down; workers keep trying", error=str(error))
        self._down = True

    def ended(self) -> None:
        """Record that the store works, and log it if it was down."""
        if self._down:
            log.info("the store is back")
        self._down = False


class Scheduler:
    """Starts a job for each due thread when it is woken. It also polls, in case a wake-up is lost."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._outage = Outage()
        self._woken = threading.Event()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="scheduler", daemon=True)

    def start(self) -> None:
        """Start the scheduling loop in a background thread."""
        self._thread.start()

    def load(self) -> tuple[int, int]:
        """Return how many workers are busy, and the size of the pool."""
        return self._pool.load()

    def wake(self) -> None:
        """Make the scheduler look for due threads now, without waiting for its next poll."""
        self._woken.set()

    def stop(self) -> bool:
        """Stop scheduling, and stop the pool. Returns False if a job did not end in time."""
        self._stopped.set()
        self.wake()
        all_ended = self._pool.stop()
        self._thread.join(GRACE_SECONDS)
        return all_ended

    def _run(self) -> None:
        """Start jobs for all due threads, then wait for a wake-up or the next poll, until stopped."""
        while not self._stopped.is_set():
            self._woken.clear()
            try:
                while self._pool.start_one():
                    pass
                self._outage.ended()
            except StoreDown as error:
                self._outage.began(error)
            self._woken.wait(SWEEP_SECONDS)
