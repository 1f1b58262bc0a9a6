"""The one interface to stored work.

A thread is `4711#12`: a repository's id, and a number. `4711` alone is for what concerns the whole
repository. A thread has an inbox, a state document and runs, each a journal. All three hold text.

Each thread has one time at which it is next due: that of its oldest inbox item, or, while it is held, the
end of the lease. So the queue is the store itself, and a dead worker's thread comes due like any other.

The queries that only show the work to an operator are in `Store.dashboard`.
"""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from agents.errors import InputError
from bot.store.blobs import references, unpack
from bot.store.dashboard import DashboardStore
from bot.store.lease import LEASE_SECONDS, RETRY_SECONDS, Lease, LeaseStore
from bot.store.records import Backlog, Claim, InboxItem, NewItem, StoreDown


class Store(LeaseStore):
    """The interface to stored work: each thread's inbox, state, lease and run journals.

    It is safe to share between Python threads and processes. Any method may raise StoreDown.
    """

    dashboard: DashboardStore

    def inbox(self, thread: str) -> list[InboxItem]:
        """Return the items waiting in a thread's inbox, oldest first, following an alias."""
        return self.own_inbox(self.resolve(thread))

    def journal(self, run: str, offset: int = 0) -> list[str]:
        """Return a run's journal entries as JSON, from `offset` on. Empty for an unknown or expired run."""
        entries = self.packed_entries(run, offset)
        hashes = references(entries)
        found = self.blobs(run, hashes) if hashes else {}
        expired_meanwhile = len(found) < len(hashes)
        return [] if expired_meanwhile else [unpack(entry, found) for entry in entries]

    def state(self, thread: str) -> str | None:
        """Return a thread's state document, following an alias, or None if it has none."""
        return self.own_state(self.resolve(thread))

    @contextmanager
    def hold(
        self, thread: str, seconds: float = LEASE_SECONDS, on_wait: Callable[[float], None] | None = None
    ) -> Iterator[Lease]:
        """Hold the lease on a named thread for the `with` block, as a run from a terminal does.

        Raises InputError if another process holds it. With `on_wait`, it first calls that and waits for up to
        `seconds`, which is as long as a dead holder's lease can last.
        """
        claim = self.claim(self.resolve(thread), seconds)
        if claim is None and on_wait:
            on_wait(seconds)
            deadline = time.monotonic() + seconds
            while claim is None and time.monotonic() < deadline:
                time.sleep(RETRY_SECONDS)
                claim = self.claim(self.resolve(thread), seconds)
        if claim is None:
            raise InputError(
                f"another process is working on {thread}; if it has died, try again in {seconds:g} s"
            )
        lease = Lease(self, claim, seconds)
        try:
            yield lease
        finally:
            with suppress(StoreDown):  # the lease then runs out by itself
                lease.release()

    @abstractmethod
    def post(self, *posts: NewItem) -> list[bool]:
        """Add items to their threads' inboxes in one transaction, and return whether each was added.

        An item whose key was used before is dropped.
        """

    @abstractmethod
    def resolve(self, thread: str) -> str:
        """Return the thread that an alias points to, or the thread itself if it is not an alias."""

    @abstractmethod
    def packed_entries(self, run: str, offset: int) -> list[str]:
        """Return a run's journal entries from `offset` on, as stored, with hashes for long strings."""

    @abstractmethod
    def blobs(self, run: str, hashes: Sequence[str]) -> dict[str, str]:
        """Return a run's stored long strings for these hashes, by hash. Missing ones are left out."""

    @abstractmethod
    def named_threads(self) -> list[str]:
        """List the threads that still have format 1 keys, with a repository's name: `owner/repo#12`."""

    @abstractmethod
    def rename(self, names: Mapping[str, str]) -> None:
        """Move threads from old keys to new ones in one transaction, merging their inboxes.

        A thread is left alone if its new key already has a state.
        """

    @abstractmethod
    def thread_of(self, run: str) -> str | None:
        """Return the thread that a run belongs to, or None for an unknown run."""

    @abstractmethod
    def spend(self, repository: str, amount: float) -> float:
        """Add to what a repository has spent today (UTC), and return the total."""

    @abstractmethod
    def spent(self, repository: str) -> float:
        """Return what a repository has spent today (UTC)."""

    @abstractmethod
    def once(self, key: str, seconds: float) -> bool:
        """Reserve a key for `seconds`. Returns True for the first caller, and False until then for others."""

    @abstractmethod
    def backlog(self) -> Backlog:
        """Count the inbox items, the threads that wait for a worker and the threads that have one."""

    @abstractmethod
    def expire(self, idle_seconds: float) -> int:
        """Delete expired keys, and threads idle for `idle_seconds` with their runs. Returns how many threads.

        A thread stays while it is pinned, unfinished or held, or has an inbox item.
        """

    @abstractmethod
    def ping(self) -> None:
        """Raise StoreDown unless the store can take a write."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def claim(self, thread: str, seconds: float) -> Claim | None:
        """Lease the named thread for `seconds`. Returns None if another worker holds it."""

    @abstractmethod
    def claim_next(self, seconds: float, idle_only: bool = False) -> Claim | None:
        """Lease the next thread that is due, or return None if there is none.

        The repository with the fewest held threads goes first, then the one served longest ago. With
        `idle_only`, repositories that have any thread held are skipped.
        """
