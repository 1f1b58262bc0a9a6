"""A worker's hold on one thread."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from bot.store.records import Change, Claim, InboxItem, LeaseLost, NewItem, StoreDown

LEASE_SECONDS = 30.0
RETRY_SECONDS = 0.2

T = TypeVar("T")


class Leased(ABC):
    """What a lease needs of its store."""

    @abstractmethod
    def own_inbox(self, thread: str, delayed: bool) -> list[InboxItem]: ...

    @abstractmethod
    def own_state(self, thread: str) -> str | None: ...

    @abstractmethod
    def renew(self, claim: Claim, seconds: float) -> bool: ...

    @abstractmethod
    def apply(self, claim: Claim, number: int, change: Change) -> bool:
        """Make a change if the claim still stands. Sent again under the same number, it is made once."""

    @abstractmethod
    def release(self, claim: Claim, retry: float | None, failures: int) -> None:
        """Give a thread up. With `retry` it is due after so many seconds, or with its next new letter."""


class Lease:
    """Renews itself until released. While the store is down its calls wait, until the lease runs out."""

    def __init__(self, store: Leased, claim: Claim, seconds: float = LEASE_SECONDS) -> None:
        self.thread = claim.thread
        self.failures = claim.failures
        """How many turns in a row crashed or raised before this one."""
        self.ending = threading.Event()
        """Set when the lease is lost or the process is ending: the job should leave off."""
        self.commits = 0
        self._store = store
        self._claim = claim
        self._seconds = seconds
        self._good_until = time.monotonic() + seconds
        self._released = threading.Event()
        self._committing = threading.Lock()
        threading.Thread(target=self._beat, name=f"lease {self.thread}", daemon=True).start()

    def state(self) -> str | None:
        return self._patiently(lambda: self._store.own_state(self.thread))

    def inbox(self, delayed: bool = False) -> list[InboxItem]:
        """The letters that are due, oldest first; with `delayed`, the others too. They stay until taken."""
        return self._patiently(lambda: self._store.own_inbox(self.thread, delayed))

    def check(self) -> None:
        """Raise LeaseLost unless this worker holds the thread, and will for a whole lease from now."""
        if self.ending.is_set() or not self._patiently(self._renew):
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
    ) -> None:
        """Do all of this or, with LeaseLost, none of it. None leaves a value as it is.

        `append` maps runs to their new entries. An `unfinished` thread gets another turn even with an empty
        inbox. A `pinned` one never expires. The threads in `aliases` lead to this one from now on.
        """
        taken = [letter.id for letter in take]
        entries = {run: list(new) for run, new in (append or {}).items() if new}
        change = Change(taken, entries, state, unfinished, pinned, post, aliases, counts or {})
        with self._committing:
            self.commits += 1
            if not self._patiently(lambda: self._store.apply(self._claim, self.commits, change)):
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

    def _patiently(self, call: Callable[[], T]) -> T:
        while True:
            try:
                return call()
            except StoreDown:
                if self.ending.wait(RETRY_SECONDS):
                    raise

    def _renew(self) -> bool:
        asked = time.monotonic()
        renewed = self._store.renew(self._claim, self._seconds)
        self._good_until = asked + self._seconds
        return renewed

    def _beat(self) -> None:
        held = True
        while held and not self._released.wait(self._seconds / 6):
            try:
                held = self._renew()
            except StoreDown:
                held = time.monotonic() < self._good_until
        self.ending.set()
