"""The dashboard's queries on SQLite."""

import json
import time
from collections.abc import Mapping, Sequence

from bot.store import statements
from bot.store.dashboard import DashboardStore
from bot.store.database import Database
from bot.store.records import RunRow


class SqliteDashboard(DashboardStore):
    """The run list, statuses and counters, stored in SQLite."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def list_rows(self, repository: str, outcome: str, offset: int, limit: int) -> list[str]:
        """Select one page of the run list's row texts, newest first. An empty filter matches all runs."""
        filters = {name: value for name, value in (("repository", repository), ("outcome", outcome)) if value}
        where = " AND ".join(f"{name} = ?" for name in filters) or "true"
        sql = f"SELECT text FROM run_rows WHERE {where} ORDER BY started DESC, run DESC LIMIT ? OFFSET ?"
        return [text for (text,) in self._db.rows(sql, *filters.values(), limit, offset)]

    def row_texts(self, runs: Sequence[str]) -> dict[str, str]:
        """Return each given run's row text in the run list, by run id. Runs with no row are left out.

        SQLite returns them as one JSON object, since after each result row this thread must win the GIL back.
        """
        sql = (
            "SELECT json_group_object(run, text) FROM run_rows WHERE run IN (SELECT value FROM json_each(?))"
        )
        return dict(json.loads(self._db.value(sql, json.dumps(runs))))

    def listed_repositories(self) -> list[str]:
        """Return the sorted names of the repositories that have a run in the run list."""
        return [name for (name,) in self._db.rows(statements.LISTED_REPOSITORIES)]

    def unlisted_runs(self) -> list[str]:
        """Return the ids of stored runs that have no row in the run list, newest first."""
        sql = "SELECT id FROM runs WHERE id NOT IN (SELECT run FROM run_rows) ORDER BY rowid DESC"
        return [run for (run,) in self._db.rows(sql)]

    def add_rows(self, rows: Sequence[RunRow]) -> None:
        """Add run-list rows in one transaction, only for stored runs that have no row yet."""
        with self._db.transaction():
            listed = self.row_texts([row.run for row in rows])
            for row in rows:
                is_stored = self._db.value("SELECT thread FROM runs WHERE id = ?", row.run)
                if row.run not in listed and is_stored:
                    self.put_row(row)

    def set_status(self, name: str, text: str, seconds: float) -> None:
        """Store or replace a named status text that expires after `seconds`."""
        self._db.rows("INSERT OR REPLACE INTO statuses VALUES (?, ?, ?)", name, text, time.time() + seconds)

    def statuses(self) -> dict[str, str]:
        """Return the status texts that have not expired, by name."""
        return dict(self._db.rows("SELECT name, text FROM statuses WHERE until > ?", time.time()))

    def counts(self) -> dict[str, float]:
        """Return the running totals of the metrics' counters, by name."""
        return dict(self._db.rows("SELECT name, total FROM counts"))

    def row(self, run: str) -> RunRow | None:
        """Return a run's row in the run list, or None if it has none."""
        sql = "SELECT started, repository, outcome, counts, text FROM run_rows WHERE run = ?"
        for started, repository, outcome, counts, text in self._db.rows(sql, run):
            return RunRow(run, started, repository, outcome, json.loads(counts), text)
        return None

    def put_row(self, row: RunRow) -> None:
        """Insert or replace a run's row in the run list, and update the counters by the difference."""
        if last := self.row(row.run):
            self.add_counts(last.counts, -1)
        self.add_counts(row.counts)
        values = row.run, row.started, row.repository, row.outcome, json.dumps(row.counts), row.text
        self._db.rows("INSERT OR REPLACE INTO run_rows VALUES (?, ?, ?, ?, ?, ?)", *values)

    def add_counts(self, counts: Mapping[str, float], sign: int = 1) -> None:
        """Add amounts to the named counters, or subtract them if `sign` is -1."""
        for name, amount in counts.items():
            sql = "INSERT INTO counts VALUES (?1, ?2) ON CONFLICT DO UPDATE SET total = total + ?2"
            self._db.rows(sql, name, sign * amount)
