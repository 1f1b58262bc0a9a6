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
    """What a lease needs of its store."""

    @abstractmethod
    def own_inbox(self, thread: str) -> list[InboxItem]: ...

    @abstractmethod
    def own_state(self, thread: str) -> str | None: ...

    @abstractmethod
    def renew(self, claim: Claim, seconds: float) -> bool: ...

    @abstractmethod
    def apply(self, claim: Claim, number: int, change: ThreadUpdate) -> bool:
        """Make a change if the claim still stands. Sent again under the same number, it is made once."""

    @abstractmethod
    def release(self, claim: Claim, retry: float | None, failures: int) -> None:
        """Give a thread up. With `retry` it is due after so many seconds, or with its next new item."""


class Lease:
    """Renews itself until released. While the store is down its calls wait, until the lease runs out."""

    def __init__(self, store: LeaseStore, claim: Claim, seconds: float = LEASE_SECONDS) -> None:
        self.thread = claim.thread
        self.failures = claim.failures
        """How many workers in a row crashed or raised on this thread."""
        self.ending = threading.Event()
        """Set when the lease is lost or the process is ending: the job should leave off."""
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
        return self._retrying(lambda: self._store.own_state(self.thread))

    def inbox(self) -> list[InboxItem]:
        """Oldest first. Items stay until they are taken."""
        return self._retrying(lambda: self._store.own_inbox(self.thread))

    def check(self) -> None:
        """Raise LeaseLost unless this worker holds the thread, and will for a whole lease from now."""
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
        """Do all of this or, with LeaseLost, none of it. None leaves a value as it is.

        `append` maps runs to their new entries. An `unfinished` thread stays due even with an empty
        inbox. A `pinned` one never expires. The threads in `aliases` lead to this one from now on.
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
        self.abandon()
        self._store.release(self._claim, retry, failures)

    def abandon(self) -> None:
        """Stop renewing, and let the lease run out."""
        self._released.set()
        self.ending.set()

    def _lost(self) -> LeaseLost:
        self.ending.set()
        return LeaseLost(f"this worker no longer holds {self.thread}")

    def _renew(self) -> bool:
        asked = time.monotonic()
        renewed = self._store.renew(self._claim, self._seconds)
        self._good_until = asked + self._seconds
        return renewed

    def _keep_renewing(self) -> None:
        held = True
        while held and not self._released.wait(self._seconds / 6):
            try:
                held = self._renew()
            except StoreDown:
                held = time.monotonic() < self._good_until
        self.ending.set()
