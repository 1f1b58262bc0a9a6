"""A worker's hold on one thread."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence

from tenacity import Retrying, retry_if_exception_type, stop_when_event_set, wait_fixed

from bot.store.blobs import pack
from bot.store.records import Claim, InboxItem, LeaseLost, NewItem, RunRow, StoreDown, ThreadUpdate

LEASE_SECONDS = 30.0
RETRY_SECONDS = 0.2


class LeaseStore(ABC):
    """The store operations that a Lease uses."""

    @abstractmethod
    def own_inbox(self, thread: str) -> list[InboxItem]:
        """Return the items in exactly this thread's inbox, oldest first, without following an alias."""

    @abstractmethod
    def own_state(self, thread: str) -> str | None:
        """Return exactly this thread's state document, or None, without following an alias."""

    @abstractmethod
    def renew(self, claim: Claim, seconds: float) -> bool:
        """Extend a lease to `seconds` from now. Returns False if the claim is no longer valid."""

    @abstractmethod
    def apply(self, claim: Claim, number: int, change: ThreadUpdate) -> bool:
        """Write an update to a claimed thread atomically. Returns False if the claim was lost.

        An update that is sent again with the same `number` is applied only once.
        """

    @abstractmethod
    def release(self, claim: Claim, retry: float | None, failures: int) -> None:
        """End the lease on a thread, record its count of `failures` and schedule its remaining work.

        With `retry`, the thread is due after that many seconds, or when a new item arrives.
        """


class Lease:
    """A worker's exclusive hold on one thread, which renews itself in the background until released.

    While the store is down its calls wait, until the lease runs out.
    """

    def __init__(self, store: LeaseStore, claim: Claim, seconds: float = LEASE_SECONDS) -> None:
        """Take charge of a claim, and start the background thread that renews it."""
        self.thread = claim.thread
        self.failures = claim.failures
        """How many workers in a row crashed or raised on this thread."""
        self.ending = threading.Event()
        """Set when the lease is lost or the process is ending: the job should stop."""
        self.commits = 0
        self._store = store
        self._claim = claim
        self._seconds = seconds
        self._good_until = time.monotonic() + seconds
        self._released = threading.Event()
        self._committing = threading.Lock()
        self._retrying = Retrying(
            retry=retry_if_exception_type(StoreDown),
            wait=wait_fixed(RETRY_SECONDS),
            stop=stop_when_event_set(self.ending),
            reraise=True,
        )
        threading.Thread(target=self._keep_renewing, name=f"lease {self.thread}", daemon=True).start()

    def state(self) -> str | None:
        """Return the leased thread's state document, or None, retrying while the store is down."""
        return self._retrying(lambda: self._store.own_state(self.thread))

    def inbox(self) -> list[InboxItem]:
        """Return the leased thread's inbox items, oldest first. They stay until a commit takes them."""
        return self._retrying(lambda: self._store.own_inbox(self.thread))

    def check(self) -> None:
        """Renew the lease now. Raises LeaseLost if it was lost or the process is stopping."""
        if self.ending.is_set() or not self._retrying(self._renew):
            raise self._lost()

    def commit(
        self,
        *,
        take: Iterable[InboxItem] = (),
        append: Mapping[str, Sequence[str]] | None = None,
        state: str | None = None,
        unfinished: bool | None = None,
        pinned: bool | None = None,
        post: Sequence[NewItem] = (),
        aliases: Sequence[str] = (),
        counts: Mapping[str, float] | None = None,
        rows: Sequence[RunRow] = (),
    ) -> None:
        """Write changes to the leased thread in one transaction, or raise LeaseLost and write nothing.

        `take` removes inbox items, `post` adds items to any inbox, and `append` maps runs to their new
        journal entries. An `unfinished` thread stays due even with an empty inbox. A `pinned` one never
        expires. The threads in `aliases` point to this one from now on. `counts` and `rows` update the
        dashboard's counters and list of runs. None leaves a value as it is.
        """
        taken = [item.id for item in take]
        entries, blobs = pack(append or {})
        change = ThreadUpdate(
            taken, entries, state, unfinished, pinned, post, aliases, counts or {}, blobs, rows
        )
        with self._committing:
            self.commits += 1
            if not self._retrying(lambda: self._store.apply(self._claim, self.commits, change)):
                raise self._lost()

    def release(self, retry: float | None = None, failures: int = 0) -> None:
        """Stop renewing, signal the job to stop, and free the thread in the store, recording `failures`.

        With `retry`, the thread is due again after that many seconds.
        """
        self.abandon()
        self._store.release(self._claim, retry, failures)

    def abandon(self) -> None:
        """Stop renewing and signal the job to stop, leaving the lease to run out in the store."""
        self._released.set()
        self.ending.set()

    def _lost(self) -> LeaseLost:
        """Signal the job to stop, and return the LeaseLost error to raise."""
        self.ending.set()
        return LeaseLost(f"this worker no longer holds {self.thread}")

    def _renew(self) -> bool:
        """Extend the lease in the store and note its new end. Returns whether it is still held."""
        asked = time.monotonic()
        renewed = self._store.renew(self._claim, self._seconds)
        self._good_until = asked + self._seconds
        return renewed

    def _keep_renewing(self) -> None:
        """Renew the lease periodically until it is released or lost, then signal the job to stop."""
        held = True
        while held and not self._released.wait(self._seconds / 6):
            try:
                held = self._renew()
            except StoreDown:
                held = time.monotonic() < self._good_until
        self.ending.set()
