"""The dashboard's queries on Redis."""

import json
from collections.abc import Sequence

from bot.store.dashboard import DashboardStore
from bot.store.records import RunRow
from bot.store.redis_connection import RedisConnection


class RedisDashboard(DashboardStore):
    """The run list, statuses and counters, stored in Redis."""

    def __init__(self, redis: RedisConnection) -> None:
        self._redis = redis

    def list_rows(self, repository: str, outcome: str, offset: int, limit: int) -> list[str]:
        """Return one page of row texts, newest run first, from the sorted set for these filters."""
        runs = self._redis.command("ZREVRANGE", f"listed:{outcome}:{repository}", offset, offset + limit - 1)
        return list(self.row_texts(runs).values())

    def row_texts(self, runs: Sequence[str]) -> dict[str, str]:
        """Fetch each given run's row text in one command, by run id. Runs with no row are left out."""
        rows = self._redis.command("HMGET", "rows", *runs) if runs else []
        return {run: json.loads(row)["text"] for run, row in zip(runs, rows, strict=True) if row}

    def listed_repositories(self) -> list[str]:
        """Return the sorted names of the repositories that have a run in the run list."""
        return sorted(self._redis.command("SMEMBERS", "listed-repositories"))

    def unlisted_runs(self) -> list[str]:
        """Return the ids of stored runs that have no row in the run list, in no order."""
        if self._redis.command("HLEN", "runs") == self._redis.command("HLEN", "rows"):
            return []
        return list(set(self._redis.command("HKEYS", "runs")) - set(self._redis.command("HKEYS", "rows")))

    def add_rows(self, rows: Sequence[RunRow]) -> None:
        """Add run-list rows in one script call, only for stored runs that have no row yet."""
        self._redis.script("add_rows", rows=rows)

    def set_status(self, name: str, text: str, seconds: float) -> None:
        """Store a named status text that expires after `seconds` by Redis's clock."""
        self._redis.script("set_status", name=name, text=text, seconds=seconds)

    def statuses(self) -> dict[str, str]:
        """Return the current status texts by name, deleting those that have expired."""
        return dict(self._redis.script("statuses"))

    def counts(self) -> dict[str, float]:
        """Return the running totals of the metrics' counters, by name."""
        return {name: float(total) for name, total in self._redis.command("HGETALL", "counts").items()}
