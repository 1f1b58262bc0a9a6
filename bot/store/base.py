"""The one interface to stored work.

A thread is `owner/repo#12`, or `owner/repo` for what concerns a whole repository. It has an inbox, a
state document and runs, each a journal. All three hold text that the store never reads.

Each thread has one time at which it is next due: that of its earliest letter, or, while it is held, the
end of the lease. So the queue is the store itself, and a dead worker's thread comes due like any other.
"""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agents.errors import InputError
from bot.store.lease import LEASE_SECONDS, Lease, Leased
from bot.store.records import DELIVERY, Backlog, Claim, InboxItem, NewItem, StoreDown


class Store(Leased):
    """Safe to share between threads and processes. Any method may raise StoreDown."""

    def deliver(self, delivery: str, thread: str, body: str, delay: float = 0) -> bool:
        """Put a webhook's request in an inbox. False means that this delivery came before."""
        return self.post(NewItem(thread, body, DELIVERY + delivery, delay))[0]

    def inbox(self, thread: str, delayed: bool = False) -> list[InboxItem]:
        """The letters that are due, oldest first; with `delayed`, the others too."""
        return self.own_inbox(self.resolve(thread), delayed)

    def state(self, thread: str) -> str | None:
        return self.own_state(self.resolve(thread))

    @contextmanager
    def hold(self, thread: str, seconds: float = LEASE_SECONDS) -> Iterator[Lease]:
        """Hold one thread by name, as a run from a terminal does."""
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
        """Send letters, in one transaction. False marks one whose key was used before."""

    @abstractmethod
    def resolve(self, thread: str) -> str:
        """The thread that this one leads to: itself, unless it is an alias."""

    @abstractmethod
    def journal(self, run: str, offset: int = 0) -> list[str]:
        """A run's entries, without the first `offset`."""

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
    def counts(self) -> dict[str, float]:
        """The totals of all that commits have counted."""

    @abstractmethod
    def backlog(self) -> Backlog: ...

    @abstractmethod
    def expire(self, idle_seconds: float) -> int:
        """Forget old keys, and idle threads with their runs. Returns how many threads went.

        A thread stays while it is pinned, unfinished or held, or has a letter.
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
