"""What goes into a store and comes out of it. Times are seconds since the epoch, by the store's clock."""

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from agents.errors import Cancelled, InputError
from bot.store.blobs import Blobs, Entries

FORMAT = 2
DAY = 24 * 60 * 60
KEY_SECONDS = 8 * DAY  # GitHub Enterprise Server redelivers a webhook for seven days
LOCAL = "local:"
DELIVERY = "delivery:"


class StoreDown(Exception):
    """The store cannot be reached, or cannot write. Trying again may help."""


class LeaseLost(Cancelled):
    """This worker no longer holds the thread, and must do nothing more for it."""


class RetryLater(Exception):
    """Raised by a job that wants its thread looked at again after a wait."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"again in {seconds:g} s")
        self.seconds = seconds


@dataclass(frozen=True)
class NewItem:
    """An item to add to a thread's inbox. A later item with the same key is dropped as a duplicate."""

    thread: str
    body: str
    key: str | None = None


@dataclass(frozen=True)
class InboxItem:
    """An item that waits in a thread's inbox."""

    id: int
    body: str
    received: float
    key: str | None


@dataclass(frozen=True)
class Claim:
    """The right to write to one thread. It lasts until it is released or another worker takes the thread."""

    thread: str
    token: str
    failures: int
    unfinished: bool


@dataclass(frozen=True)
class RunRow:
    """A run's place in the list of runs, and the `text` to show there."""

    run: str
    started: float
    repository: str
    outcome: str
    counts: Mapping[str, float]  # What the run adds to the counters. It replaces its previous row's share.
    text: str


@dataclass(frozen=True)
class ThreadUpdate:
    """One transaction on a thread. None leaves a value as it is."""

    take: Sequence[int] = ()
    append: Entries = field(default_factory=dict)
    state: str | None = None
    unfinished: bool | None = None
    pinned: bool | None = None
    post: Sequence[NewItem] = ()
    aliases: Sequence[str] = ()
    counts: Mapping[str, float] = field(default_factory=dict)
    blobs: Blobs = field(default_factory=dict)
    rows: Sequence[RunRow] = ()


@dataclass(frozen=True)
class Backlog:
    """How much work is waiting and under way."""

    items: int  # in all inboxes
    due: int  # threads that wait for a worker
    held: int  # threads that have one


@dataclass(frozen=True)
class ThreadCopy:
    """Everything stored for one thread, for copying to another store."""

    name: str
    state: str | None
    unfinished: bool
    pinned: bool
    alias: str | None
    touched: float
    items: Sequence[InboxItem]
    runs: Entries
    blobs: Blobs
    rows: Sequence[RunRow]


@dataclass(frozen=True)
class TotalsCopy:
    """The used keys, counters and today's spending, for copying to another store."""

    keys: Mapping[str, float]
    counts: Mapping[str, float]
    spent_today: Mapping[str, float]


def local_thread() -> str:
    """Return a new random thread name for a run from a terminal. Workers never claim such a thread."""
    return LOCAL + secrets.token_hex(8)


def today() -> str:
    """Return today's date in UTC, as YYYY-MM-DD."""
    return time.strftime("%Y-%m-%d", time.gmtime())


def check_format(found: int, place: str) -> None:
    """Raise InputError if the store at `place` has a newer format than this Remend can read."""
    if found > FORMAT:
        raise InputError(f"{place} has format {found}, and this Remend reads format {FORMAT}: upgrade Remend")
