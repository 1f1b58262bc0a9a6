"""Inboxes, leases and journals, on SQLite or on Redis."""

from pathlib import Path

from bot.store.base import Store
from bot.store.lease import Lease
from bot.store.records import InboxItem, LeaseLost, NewItem, RetryLater, RunRow, StoreDown, local_thread
from bot.store.sqlite import SqliteStore

__all__ = [
    "InboxItem",
    "Lease",
    "LeaseLost",
    "NewItem",
    "RetryLater",
    "RunRow",
    "Store",
    "StoreDown",
    "local_thread",
    "open_store",
]

SQLITE_FILE = "remend.sqlite3"


def open_store(data_dir: Path, redis_url: str | None = None) -> Store:
    """Open the Redis store if `redis_url` is given, and otherwise the SQLite store in `data_dir`."""
    if redis_url:
        from bot.store.redis import RedisStore  # only those who use Redis wait for its import

        return RedisStore(redis_url)
    return SqliteStore(data_dir / SQLITE_FILE)
