"""The store for one machine."""

import json
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress
from pathlib import Path

from bot.store import statements
from bot.store.base import Store
from bot.store.blobs import pack
from bot.store.database import Database
from bot.store.records import (
    KEY_SECONDS,
    Backlog,
    Claim,
    InboxItem,
    NewItem,
    ThreadCopy,
    ThreadUpdate,
    TotalsCopy,
    today,
)
from bot.store.sqlite_dashboard import SqliteDashboard

MAX_ROWS = 1000  # well inside SQLite's limit on the values of one statement


class SqliteStore(Store):
    """The Store in one SQLite file, which the processes of one machine can share."""

    dashboard: SqliteDashboard

    def __init__(self, path: Path) -> None:
        self._db = Database(path)
        self.dashboard = SqliteDashboard(self._db)

    def post(self, *posts: NewItem) -> list[bool]:
        """Add items to inboxes in one transaction. Returns False for each whose key was used before."""
        with self._db.transaction() as now:
            return self._post(posts, now)

    def resolve(self, thread: str) -> str:
        """Return the thread that an alias points to, or the thread itself if it is not an alias."""
        return self._db.value("SELECT alias FROM threads WHERE name = ?", thread) or thread

    def own_inbox(self, thread: str) -> list[InboxItem]:
        """Select a thread's inbox items, oldest first, without following an alias."""
        sql = "SELECT id, body, received, key FROM inbox WHERE thread = ? ORDER BY id"
        return [InboxItem(*row) for row in self._db.rows(sql, thread)]

    def own_state(self, thread: str) -> str | None:
        """Select a thread's state document, or None, without following an alias."""
        state: str | None = self._db.value("SELECT state FROM states WHERE thread = ?", thread)
        return state

    def packed_entries(self, run: str, offset: int) -> list[str]:
        """Select a run's journal entries from `offset` on, with long strings still replaced by hashes."""
        sql = "SELECT entry FROM entries WHERE run = ? AND position >= ? ORDER BY position"
        return [entry for (entry,) in self._db.rows(sql, run, offset)]

    def blobs(self, run: str, hashes: Sequence[str]) -> dict[str, str]:
        """Select a run's long strings for these hashes, by hash. Missing ones are left out."""
        sql = "SELECT hash, text FROM blobs WHERE run = ? AND hash IN (SELECT value FROM json_each(?))"
        return dict(self._db.rows(sql, run, json.dumps(hashes)))

    def named_threads(self) -> list[str]:
        """List the threads that still have format 1 keys, such as `owner/repo#12`."""
        return [name for (name,) in self._db.rows("SELECT name FROM threads WHERE name GLOB '*/*'")]

    def rename(self, names: Mapping[str, str]) -> None:
        """Move threads, with their state, runs and inbox, to new keys, unless the new key has a state."""
        with self._db.transaction() as now:
            free = {old: new for old, new in names.items() if self.own_state(new) is None}
            for old, new in free.items():
                self._db.rows(statements.COPY_THREAD, old, new, now)
                for table in ("states", "runs", "inbox"):
                    self._db.rows(f"UPDATE {table} SET thread = ? WHERE thread = ?", new, old)
                self._db.rows("UPDATE threads SET alias = ? WHERE alias = ?", new, old)
                self._db.rows("DELETE FROM threads WHERE name = ?", old)
            for new in free.values():
                self._forward(new, now)

    def thread_of(self, run: str) -> str | None:
        """Look up the thread that a run belongs to. None for an unknown run."""
        thread: str | None = self._db.value("SELECT thread FROM runs WHERE id = ?", run)
        return thread

    def spend(self, repository: str, amount: float) -> float:
        """Add to a repository's spending today (UTC) in one statement, and return the total."""
        sql = "INSERT INTO spending VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET total = total + ?3"
        return float(self._db.value(sql + " RETURNING total", repository, today(), amount))

    def spent(self, repository: str) -> float:
        """Return what a repository has spent today (UTC)."""
        sql = "SELECT total FROM spending WHERE repository = ? AND day = ?"
        return self._db.value(sql, repository, today()) or 0.0

    def once(self, key: str, seconds: float) -> bool:
        """Reserve a key for `seconds` in one statement. Returns False if it is already reserved."""
        sql = "INSERT INTO keys VALUES (?1, ?2 + ?3) ON CONFLICT DO UPDATE SET until = ?2 + ?3"
        return bool(self._db.rows(sql + " WHERE until <= ?2 RETURNING 1", key, time.time(), seconds))

    def backlog(self) -> Backlog:
        """Count the inbox items, due threads and held threads in one query."""
        return Backlog(*self._db.rows(statements.BACKLOG, time.time())[0])

    def expire(self, idle_seconds: float) -> int:
        """Delete expired keys and statuses, past spending and idle threads. Returns how many threads."""
        now = time.time()
        self._db.rows("DELETE FROM keys WHERE until <= ?", now)
        self._db.rows("DELETE FROM statuses WHERE until <= ?", now)
        self._db.rows("DELETE FROM spending WHERE day < ?", today())
        total = 0
        sql = f"DELETE FROM threads WHERE name IN ({statements.IDLE_THREADS}) RETURNING 1"
        while gone := len(self._db.rows(sql, now - idle_seconds, now)):  # in batches, to let webhooks in
            total += gone
        return total

    def ping(self) -> None:
        """Try a harmless write, which raises StoreDown if the database cannot be written."""
        self.once("ping", 0)  # a real write, which a full disk refuses

    def close(self) -> None:
        self._db.close()

    def claim(self, thread: str, seconds: float) -> Claim | None:
        """Lease the named thread, creating it if it is new. Returns None if another worker holds it."""
        with self._db.transaction() as now:
            self._ensure_thread(thread, now)
            return self._claim(thread, now, seconds)

    def claim_next(self, seconds: float, idle_only: bool = False) -> Claim | None:
        """Lease a due thread from the least busy repository, or return None if there is none."""
        with self._db.transaction() as now:
            thread = self._db.value(statements.NEXT_THREAD, now, idle_only)
            if thread is None:
                return None
            self._db.rows("UPDATE repositories SET served = ? WHERE name = ?", now, thread.partition("#")[0])
            return self._claim(thread, now, seconds)

    def renew(self, claim: Claim, seconds: float) -> bool:
        """Extend a lease to `seconds` from now. Returns False if the claim is no longer valid."""
        sql = "UPDATE threads SET due = ? WHERE name = ? AND token = ? RETURNING 1"
        return bool(self._db.rows(sql, time.time() + seconds, claim.thread, claim.token))

    def apply(self, claim: Claim, number: int, change: ThreadUpdate) -> bool:
        """Write an update to a claimed thread, once for each `number`. False if the claim was lost."""
        with self._db.transaction() as now:
            sql = "SELECT commits FROM threads WHERE name = ? AND token = ?"
            made = self._db.value(sql, claim.thread, claim.token)
            if made is not None and made < number:
                self._apply(claim.thread, number, change, now)
            return made is not None

    def release(self, claim: Claim, retry: float | None, failures: int) -> None:
        """End the lease on a thread, record its `failures` and schedule its remaining work.

        With `retry`, it is due after that many seconds, or at once if an item came during the lease. A claim
        that was lost changes nothing.
        """
        with self._db.transaction() as now:
            rows = self._db.rows(
                "UPDATE threads SET token = NULL, due = NULL, failures = ? WHERE name = ? AND token = ?"
                " RETURNING claimed, unfinished",
                *(failures, claim.thread, claim.token),
            )
            for claimed, unfinished in rows:
                self._forward(claim.thread, now)
                if retry is not None or unfinished:
                    self._bring_forward(claim.thread, now + (retry or 0), now)
                self._schedule_items(claim.thread, 0 if retry is None else claimed, now)

    def copy_threads(self) -> Iterator[ThreadCopy]:
        """Yield each thread with its state, inbox and runs, for copying to another store."""
        sql = "SELECT name, unfinished, pinned, alias, touched FROM threads"
        for name, unfinished, pinned, alias, touched in self._db.rows(sql):
            ids = self._db.rows("SELECT id FROM runs WHERE thread = ?", name)
            runs = pack({run: self.journal(run) for (run,) in ids})
            state, items = self.own_state(name), self.own_inbox(name)
            rows = [row for (run,) in ids if (row := self.dashboard.row(run))]
            yield ThreadCopy(name, state, bool(unfinished), bool(pinned), alias, touched, items, *runs, rows)

    def copy_totals(self) -> TotalsCopy:
        """Return the used keys, counters and today's spending, for copying to another store."""
        keys = self._db.rows("SELECT key, until FROM keys")
        spent = self._db.rows("SELECT repository, total FROM spending WHERE day = ?", today())
        return TotalsCopy(dict(keys), self.dashboard.counts(), dict(spent))

    def _post(self, posts: Sequence[NewItem], now: float) -> list[bool]:
        """Insert the items with unused keys and schedule their threads. Returns whether each was added.

        It uses few statements for any number of items, since after each this thread must win the GIL back.
        """
        keys = json.dumps([post.key for post in posts])
        used = set(json.loads(self._db.value(statements.USED_KEYS, keys, now)))
        arrived = []
        for post in posts:
            arrived.append(post.key is None or post.key not in used)
            used.add(post.key)
        new = [(post.thread, post.body, post.key) for post in compress(posts, arrived)]
        for start in range(0, len(new), MAX_ROWS):
            rows = new[start : start + MAX_ROWS]
            self._db.rows(statements.ADD_ITEMS.format(",".join(["(?,?,?)"] * len(rows))), now, *chain(*rows))
        self._db.rows(statements.USE_KEYS, len(new), KEY_SECONDS)
        self._db.rows(statements.SCHEDULE, len(new))
        return arrived

    def _ensure_thread(self, thread: str, now: float) -> None:
        """Create a thread's row if it does not exist."""
        self._db.rows("INSERT INTO threads (name, touched) VALUES (?, ?) ON CONFLICT DO NOTHING", thread, now)

    def _bring_forward(self, thread: str, due: float, now: float) -> None:
        """Make a thread due at `due`, unless it is held or due sooner. Creates the thread if it is new."""
        sql = "INSERT INTO threads (name, touched, due) VALUES (?, ?, ?)" + statements.SOONER
        self._db.rows(sql, thread, now, due)

    def _schedule_items(self, thread: str, since: float, now: float) -> None:
        """Make a thread due at the time of its oldest inbox item received at or after `since`, if any."""
        sql = "SELECT min(received) FROM inbox WHERE thread = ? AND received >= ?"
        if (earliest := self._db.value(sql, thread, since)) is not None:
            self._bring_forward(thread, earliest, now)

    def _claim(self, thread: str, now: float, seconds: float) -> Claim | None:
        """Give a thread a new lease token, or return None if it is held.

        Taking over a lease that has run out counts as one more failure.
        """
        token = secrets.token_hex(16)
        rows = self._db.rows(
            "UPDATE threads SET failures = failures + (token IS NOT NULL),"  # a token left behind is a crash
            " token = ?1, claimed = ?2, due = ?3, commits = 0"
            " WHERE name = ?4 AND (token IS NULL OR due <= ?2) RETURNING failures, unfinished",
            *(token, now, now + seconds, thread),
        )
        if not rows:
            return None
        failures, unfinished = rows[0]
        return Claim(thread, token, failures, bool(unfinished))

    def _apply(self, thread: str, number: int, change: ThreadUpdate, now: float) -> None:
        """Write every part of a thread's update and record its `number`, in the caller's transaction."""
        self._db.rows(
            "UPDATE threads SET commits = ?, touched = ?, unfinished = coalesce(?, unfinished),"
            " pinned = coalesce(?, pinned) WHERE name = ?",
            *(number, now, change.unfinished, change.pinned, thread),
        )
        for item in change.take:
            self._db.rows("DELETE FROM inbox WHERE id = ? AND thread = ?", item, thread)
        for run, entries in change.append.items():
            self._append(thread, run, entries)
            for blob in change.blobs.get(run, {}).items():
                self._db.rows("INSERT INTO blobs VALUES (?, ?, ?) ON CONFLICT DO NOTHING", run, *blob)
        if change.state is not None:
            self._db.rows("INSERT OR REPLACE INTO states VALUES (?, ?)", thread, change.state)
        for alias in change.aliases:
            self._alias(alias, self.resolve(thread), now)
        if change.post:
            self._post(change.post, now)
        for row in change.rows:
            self.dashboard.put_row(row)
        self.dashboard.add_counts(change.counts)

    def _append(self, thread: str, run: str, entries: Sequence[str]) -> None:
        """Append entries to a run's journal, creating the run if it is new.

        Raises ValueError if the run belongs to another thread.
        """
        self._db.rows("INSERT INTO runs VALUES (?, ?) ON CONFLICT DO NOTHING", run, thread)
        if self.thread_of(run) != thread:
            raise ValueError(f"run {run} belongs to another thread")
        start = self._db.value("SELECT coalesce(max(position) + 1, 0) FROM entries WHERE run = ?", run)
        for position, entry in enumerate(entries, start):
            self._db.rows("INSERT INTO entries VALUES (?, ?, ?)", run, position, entry)

    def _alias(self, alias: str, thread: str, now: float) -> None:
        """Point `alias`, and any aliases of it, at `thread`, and forward its inbox items there."""
        if alias != thread:
            self._ensure_thread(alias, now)
            self._db.rows("UPDATE threads SET alias = ?1 WHERE name = ?2 OR alias = ?2", thread, alias)
            self._forward(alias, now)

    def _forward(self, thread: str, now: float) -> None:
        """If a thread is an alias, move its inbox items to its target and schedule that.

        Nothing moves while the alias is held, since its worker may be acting on the items.
        """
        target = self._db.value("SELECT alias FROM threads WHERE name = ? AND token IS NULL", thread)
        if target is not None:
            self._db.rows("UPDATE inbox SET thread = ? WHERE thread = ?", target, thread)
            self._db.rows("UPDATE threads SET due = NULL WHERE name = ? AND NOT unfinished", thread)
            self._schedule_items(target, 0, now)
