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
    """Safe to share between threads and processes. Any method may raise StoreDown."""

    dashboard: DashboardStore

    def inbox(self, thread: str) -> list[InboxItem]:
        """Oldest first."""
        return self.own_inbox(self.resolve(thread))

    def journal(self, run: str, offset: int = 0) -> list[str]:
        """A run's entries, without the first `offset`."""
        entries = self.packed_entries(run, offset)
        found = self.blobs(run, hashes) if (hashes := references(entries)) else {}
        expired_meanwhile = len(found) < len(hashes)
        return [] if expired_meanwhile else [unpack(entry, found) for entry in entries]

    def state(self, thread: str) -> str | None:
        return self.own_state(self.resolve(thread))

    @contextmanager
    def hold(
        self, thread: str, seconds: float = LEASE_SECONDS, on_wait: Callable[[float], None] | None = None
    ) -> Iterator[Lease]:
        """Hold one thread by name, as a run from a terminal does.

        With `on_wait`, a thread that is held is waited for, as long as a dead holder's lease can last.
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
        """Add items to inboxes, in one transaction. False marks one whose key was used before."""

    @abstractmethod
    def resolve(self, thread: str) -> str:
        """The thread that this one leads to: itself, unless it is an alias."""

    @abstractmethod
    def packed_entries(self, run: str, offset: int) -> list[str]: ...

    @abstractmethod
    def blobs(self, run: str, hashes: Sequence[str]) -> dict[str, str]: ...

    @abstractmethod
    def named_threads(self) -> list[str]:
        """The threads that are keyed as in format 1, by their repository's name: `owner/repo#12`."""

    @abstractmethod
    def rename(self, names: Mapping[str, str]) -> None:
        """Give threads new keys, in one transaction. Inboxes are joined; a key with a state is not taken."""

    @abstractmethod
    def thread_of(self, run: str) -> str | None: ...

    @abstractmethod
    def spend(self, repository: str, amount: float) -> float:
        """Add to what a repository has spent today (UTC), and return the total."""

    @abstractmethod
    def spent(self, repository: str) -> float: ...

    @abstractmethod
    def once(self, key: str, seconds: float) -> bool:
        """True for one caller, and then for no other until `seconds` have passed."""

    @abstractmethod
    def backlog(self) -> Backlog: ...

    @abstractmethod
    def expire(self, idle_seconds: float) -> int:
        """Forget old keys, and idle threads with their runs. Returns how many threads went.

        A thread stays while it is pinned, unfinished or held, or has an inbox item.
        """

    @abstractmethod
    def ping(self) -> None:
        """Raise StoreDown unless the store can take a write."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def claim(self, thread: str, seconds: float) -> Claim | None:
        """Take a thread, unless someone holds it."""

    @abstractmethod
    def claim_next(self, seconds: float, idle_only: bool = False) -> Claim | None:
        """Take a due thread, from the repository with the fewest held, then the one served longest ago.

        With `idle_only`, pass over the repositories that have any thread held.
        """
