"""One SQLite file, shared between threads."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from tenacity import retry, stop_after_delay, wait_fixed

from agents.errors import InputError
from bot.store.records import FORMAT, StoreDown, check_format
from bot.store.statements import FROM_FORMAT_1

BUSY_SECONDS = 5  # GitHub gives up on a webhook after ten


class Database:
    """A thread-safe SQLite connection. Opening it creates or migrates the store's schema."""

    def __init__(self, path: Path) -> None:
        """Open or create the SQLite file and bring its schema up to date. Raises InputError on failure."""
        self._path = path
        self._lock = threading.RLock()
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():  # opening and closing it would drop this process's locks on it
                path.touch(mode=0o600)
            self._connection = sqlite3.connect(
                path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._prepare()
        except (OSError, StoreDown, sqlite3.Error) as error:
            raise InputError(f"cannot open the store at {path}: {error.__cause__ or error}") from error

    def _prepare(self) -> None:
        """Create or migrate the schema and set the connection's pragmas. Refuses a newer format."""
        found = self.value("PRAGMA user_version")
        check_format(found, str(self._path))
        if found < FORMAT:
            self._enable_wal()
            self._upgrade(FROM_FORMAT_1 if found else "")
        self.rows("PRAGMA foreign_keys = ON")
        self.rows("PRAGMA synchronous = FULL")  # what was answered with 2xx survives a power cut

    def _upgrade(self, changes: str) -> None:
        """Run the migration SQL `changes`, create missing tables and record the current format.

        It is one transaction, so a crash leaves the old format whole.
        """
        schema = files("bot.store").joinpath("schema.sql").read_text()
        try:
            script = f"BEGIN IMMEDIATE; {changes} {schema} PRAGMA user_version = {FORMAT}; COMMIT"
            self._connection.executescript(script)
        except sqlite3.OperationalError:
            self._connection.rollback()
            if self.value("PRAGMA user_version") != FORMAT:  # Else another process has just done it.
                raise

    # Changing the journal mode ignores the busy time-out, and two processes may start at once.
    @retry(stop=stop_after_delay(BUSY_SECONDS), wait=wait_fixed(0.01), reraise=True)
    def _enable_wal(self) -> None:
        """Switch the database to write-ahead logging (WAL), retrying while it is busy."""
        self._connection.execute("PRAGMA journal_mode = WAL").fetchall()

    def rows(self, sql: str, *values: object) -> list[Any]:
        """Execute one SQL statement and return all its rows. A database error becomes StoreDown."""
        with self._lock:
            try:
                return self._connection.execute(sql, values).fetchall()
            except sqlite3.DatabaseError as error:
                raise StoreDown(f"{self._path}: {error}") from error

    def value(self, sql: str, *values: object) -> Any:
        """Execute one SQL statement and return the first column of its first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[float]:
        """Run the block in a write transaction, rolled back on an error. Yields its start time."""
        with self._lock:
            self.rows("BEGIN IMMEDIATE")
            try:
                yield time.time()
                self.rows("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self.rows("ROLLBACK")

    def close(self) -> None:
        with self._lock:
            self._connection.close()
