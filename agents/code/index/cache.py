"""Caches index records by blob id, in memory and on disk. Both are bounded, and safe to lose."""

import sqlite3
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from cachetools import LRUCache

from agents.code.index.records import IndexRecord

FORMAT = 1
"""The cache's version. Increase it whenever the same blob would give a different record."""
MEMORY_BYTES = 128_000_000
DISK_BYTES = 1_000_000_000
_BATCH = 900

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, names, symbols, terms, counts, length)
"""


class IndexCache:
    """A thread-safe cache of index records: an in-memory LRU in front of an SQLite file."""

    def __init__(self, folder: Path, memory_bytes: int = MEMORY_BYTES, disk_bytes: int = DISK_BYTES) -> None:
        self._path = folder / f"index-{FORMAT}.sqlite"
        self._disk_bytes = disk_bytes
        self._memory: LRUCache[str, IndexRecord] = LRUCache(memory_bytes, lambda record: record.size)
        self._lock = threading.Lock()

    def get(self, keys: Collection[str]) -> dict[str, IndexRecord]:
        """Return the cached records for these keys, from memory or else disk. Unknown keys are omitted.

        Records read from disk are kept in memory too. A disk error counts as a miss.
        """
        with self._lock:
            found = {key: self._memory[key] for key in keys if key in self._memory}
        missing = [key for key in keys if key not in found]
        stored: dict[str, IndexRecord] = {}
        if missing:
            with self._tolerant(), closing(self._connect()) as database:
                for at in range(0, len(missing), _BATCH):
                    batch = missing[at : at + _BATCH]
                    query = f"SELECT * FROM records WHERE key IN ({','.join('?' * len(batch))})"
                    stored |= {key: IndexRecord(*fields) for key, *fields in database.execute(query, batch)}
            self._remember(stored)
        return found | stored

    def put(self, records: Mapping[str, IndexRecord]) -> None:
        """Cache records in memory and on disk, evicting the older half of the disk cache if it is full.

        A key that is already on disk keeps its record there. Disk errors are ignored.
        """
        self._remember(records)
        with self._tolerant(), closing(self._connect()) as database, database:
            rows = ((key, *record) for key, record in records.items())
            database.executemany("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?, ?)", rows)
            (used,) = database.execute(
                "SELECT (page_count - freelist_count) * page_size"
                " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
            ).fetchone()
            if used > self._disk_bytes:
                database.execute(
                    "DELETE FROM records WHERE rowid <= (SELECT (min(rowid) + max(rowid)) / 2 FROM records)"
                )

    def _remember(self, records: Mapping[str, IndexRecord]) -> None:
        """Add records to the in-memory cache, except any that is larger than the whole cache."""
        with self._lock:
            self._memory.update(pair for pair in records.items() if pair[1].size <= self._memory.maxsize)

    def _connect(self) -> sqlite3.Connection:
        """Open the cache's SQLite file, creating its folder and table if needed."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self._path, timeout=10)
        database.execute("PRAGMA synchronous = OFF")
        database.execute(_SCHEMA)
        return database

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        """Suppress errors from a busy, full or read-only disk, and delete the cache file if corrupt."""
        try:
            yield
        except (sqlite3.OperationalError, OSError):
            pass
        except sqlite3.DatabaseError:
            with suppress(OSError):
                self._path.unlink()


@lru_cache(maxsize=4)
def shared_cache(folder: Path) -> IndexCache:
    """Return the process-wide index cache for a folder, so that a server's runs share its memory."""
    return IndexCache(folder)
