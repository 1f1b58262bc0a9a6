"""The threads of one process that run jobs. A job is one stretch of work on one held thread of the store."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import structlog

from bot.store import Lease, RetryLater, Store, StoreDown
from bot.store.records import DELIVERY, Claim

JobFunction = Callable[[Lease], None]

GRACE_SECONDS = 3
IDLE_JOB_SECONDS = 2
# After a first burst, jobs start no faster than this. A flood then leaves the processor to the webhooks,
# and each job finds more items to take at once.
JOBS_PER_SECOND = 20
BURST_SECONDS = 2
MAX_BACK_OFF_SECONDS = 600

log = structlog.get_logger()


class Pool:
    """Up to `size` workers, each of which leases a due thread from the store and runs `work` on it."""

    def __init__(self, store: Store, work: JobFunction, size: int, lease_seconds: float) -> None:
        self._store = store
        self._work = work
        self._size = size
        self._lease_seconds = lease_seconds
        self._leases: set[Lease] = set()
        self._stopping = False
        self._paced_until = 0.0
        self._changed = threading.Condition()

    def load(self) -> tuple[int, int]:
        """Return how many workers are busy, and the size of the pool."""
        return len(self._leases), self._size

    def has_room(self) -> bool:
        """Whether another worker may start: a slot is free, and jobs are not starting too fast.

        The margin lets running workers take the next job first.
        """
        return self._has_slot() and self._seconds_ahead() < BURST_SECONDS * 0.75

    def start_one(self) -> bool:
        """Start a worker on the store's next due thread. False if none is due, or there is no room."""
        job = self._claim_next() if self.has_room() else None
        if job:
            # A daemon, so that a model call in flight cannot keep the process alive.
            threading.Thread(target=self._run_jobs, args=[job], name="worker", daemon=True).start()
        return job is not None

    def stop(self) -> bool:
        """Ask the jobs to end, wait briefly, and release the leases of those that did not.

        Returns whether all of them ended in time.
        """
        with self._changed:
            self._stopping = True
            for lease in self._leases:
                lease.ending.set()
            self._changed.wait_for(lambda: not self._leases, GRACE_SECONDS)
            stuck = list(self._leases)
        with suppress(StoreDown):  # the leases then run out by themselves
            for lease in stuck:
                lease.release(0, lease.failures)
        return not stuck

    def _has_slot(self) -> bool:
        """Whether the pool is running and has fewer jobs than its size."""
        return not self._stopping and len(self._leases) < self._size

    def _seconds_ahead(self) -> float:
        """Return by how many seconds the job starts so far are ahead of the rate limit, or 0."""
        return max(self._paced_until - time.monotonic(), 0)

    def _claim_next(self) -> tuple[Lease, Claim] | None:
        """Claim and lease the store's next due thread. None if none is due, or the pool is full or stopping.

        The job takes a slot and counts towards the rate limit. A nearly full pool takes only repositories
        that have no worker yet.
        """
        with self._changed:
            if not self._has_slot():
                return None
            # The last sixth is kept for repositories with no worker, so that they wait for nobody's long run.
            scarce = self._size - len(self._leases) <= self._size // 6
            claim = self._store.claim_next(self._lease_seconds, idle_only=scarce)
            if claim is None:
                return None
            self._paced_until = time.monotonic() + self._seconds_ahead() + 1 / JOBS_PER_SECOND
            lease = Lease(self._store, claim, self._lease_seconds)
            self._leases.add(lease)
            return lease, claim

    def _run_jobs(self, job: tuple[Lease, Claim] | None) -> None:
        """A worker's loop: run `job`, release its lease, and take further jobs until none is left."""
        with suppress(StoreDown):  # whoever starts jobs reports it, and tries again
            while job:
                lease, claim = job
                structlog.contextvars.clear_contextvars()
                structlog.contextvars.bind_contextvars(thread=lease.thread)
                try:
                    lease.release(*self._run_job(lease, claim))
                finally:
                    lease.abandon()
                    with self._changed:
                        self._leases.remove(lease)
                        self._changed.notify_all()
                time.sleep(max(self._seconds_ahead() - BURST_SECONDS, 0))
                job = self._claim_next()

    def _run_job(self, lease: Lease, claim: Claim) -> tuple[float | None, int]:
        """Run one job, and return the seconds until its retry and its count of consecutive failures.

        RetryLater gives its own delay, any other exception a back-off, and a job that stored nothing a short
        pause. The seconds are None if the thread need only run again for its inbox.
        """
        began = time.monotonic()
        try:
            items = lease.inbox()
            keys = [item.key for item in items if item.key and item.key.startswith(DELIVERY)]
            if keys:
                structlog.contextvars.bind_contextvars(delivery=keys[0].removeprefix(DELIVERY))
            self._work(lease)
        except RetryLater as later:
            log.info("job put off", seconds=round(later.seconds, 1))
            return max(later.seconds, 0), 0
        except Exception:  # no error of a job may end its worker
            if lease.ending.is_set():
                log.info("job handed over")
                return 0, lease.failures
            wait = back_off(lease.failures)
            log.exception("job failed", again_in=wait)
            return wait, lease.failures + 1
        log.debug("job ended", seconds=round(time.monotonic() - began, 3))
        stood_still = not lease.commits and (items or claim.unfinished) and not lease.ending.is_set()
        return (IDLE_JOB_SECONDS if stood_still else None), 0


def back_off(failures: int) -> float:
    """Return the seconds to wait after a failed job: 2, doubled for each earlier failure, up to 600."""
    return min(2.0 ** min(failures + 1, 20), MAX_BACK_OFF_SECONDS)
