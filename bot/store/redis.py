"""The store for many machines. Its transactions are in redis.lua, and run on Redis's clock."""

import json
import secrets
from collections.abc import Mapping, Sequence
from typing import Literal

from bot.store.base import Store
from bot.store.records import (
    DAY,
    FORMAT,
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
from bot.store.redis_connection import RedisConnection
from bot.store.redis_dashboard import RedisDashboard

Restored = Literal["copied", "copied before", "in use"]


class RedisStore(Store):
    """The Store in Redis, which several machines can share."""

    def __init__(self, url: str) -> None:
        self._redis = RedisConnection(url)
        self.dashboard = RedisDashboard(self._redis)

    def post(self, *posts: NewItem) -> list[bool]:
        """Add items to inboxes in one script call. Returns False for each whose key was used before."""
        return [bool(new) for new in self._redis.script("post", posts=posts, key_seconds=KEY_SECONDS)]

    def resolve(self, thread: str) -> str:
        """Return the thread that an alias points to, or the thread itself if it is not an alias."""
        return self._redis.command("HGET", f"thread:{thread}", "alias") or thread

    def own_inbox(self, thread: str) -> list[InboxItem]:
        """Read a thread's inbox hash and return its items oldest first, without following an alias."""
        stored = sorted(
            map(json.loads, self._redis.command("HVALS", f"inbox:{thread}")), key=lambda item: item["id"]
        )
        return [InboxItem(item["id"], item["body"], item["received"], item.get("key")) for item in stored]

    def own_state(self, thread: str) -> str | None:
        """Read a thread's state document, or None, without following an alias."""
        state: str | None = self._redis.command("HGET", f"thread:{thread}", "state")
        return state

    def packed_entries(self, run: str, offset: int) -> list[str]:
        """Read a run's journal list from `offset` on, with long strings still replaced by hashes."""
        return list(self._redis.command("LRANGE", f"journal:{run}", max(offset, 0), -1))

    def blobs(self, run: str, hashes: Sequence[str]) -> dict[str, str]:
        """Read a run's long strings for these hashes, by hash. Missing ones are left out."""
        texts = self._redis.command("HMGET", f"blobs:{run}", *hashes)
        return {digest: text for digest, text in zip(hashes, texts, strict=True) if text}

    def named_threads(self) -> list[str]:
        """Scan for the threads that still have format 1 keys, such as `owner/repo#12`."""
        return list(
            self._redis.send(lambda: dict(self._redis.client.zscan_iter("remend:touched", "*/*", 1000)))
        )

    def rename(self, names: Mapping[str, str]) -> None:
        """Move threads from old keys to new ones in one script call, unless the new key has a state."""
        self._redis.script("rename", names=names)

    def thread_of(self, run: str) -> str | None:
        """Look up the thread that a run belongs to. None for an unknown run."""
        thread: str | None = self._redis.command("HGET", "runs", run)
        return thread

    def spend(self, repository: str, amount: float) -> float:
        """Add to a repository's spending today and return the total. A day's totals expire in two days."""
        day = f"spent:{today()}"
        total = float(self._redis.command("HINCRBYFLOAT", day, repository, amount))
        self._redis.command("EXPIRE", day, 2 * DAY)
        return total

    def spent(self, repository: str) -> float:
        """Return what a repository has spent today (UTC)."""
        return float(self._redis.command("HGET", f"spent:{today()}", repository) or 0)

    def once(self, key: str, seconds: float) -> bool:
        """Reserve a key for `seconds` by Redis's clock. Returns False if it is already reserved."""
        return bool(self._redis.script("once", key=key, seconds=seconds))

    def backlog(self) -> Backlog:
        """Count the inbox items, due threads and held threads in one script call."""
        return Backlog(*self._redis.script("backlog"))

    def expire(self, idle_seconds: float) -> int:
        """Delete expired keys and idle threads, a page at a time. Returns how many threads went."""
        total = 0
        before = None
        while before != total:  # an alias can be deleted only after its target, so repeat until nothing is
            before, kept = total, 0
            while True:
                examined, deleted = self._redis.script("expire", idle_seconds=idle_seconds, skip=kept)
                if not examined:
                    break
                total += deleted
                kept += examined - deleted
        return total

    def ping(self) -> None:
        """Try a harmless write, which raises StoreDown if Redis is unreachable, full or read-only."""
        self._redis.command("SET", "format", FORMAT, "NX")  # a write, which a full or read-only Redis refuses

    def close(self) -> None:
        self._redis.client.close()

    def claim(self, thread: str, seconds: float) -> Claim | None:
        """Lease the named thread for `seconds`. Returns None if another worker holds it."""
        return self._claim("claim", thread=thread, seconds=seconds)

    def claim_next(self, seconds: float, idle_only: bool = False) -> Claim | None:
        """Lease a due thread from the least busy repository, or return None if there is none."""
        return self._claim("claim_next", seconds=seconds, idle_only=idle_only)

    def renew(self, claim: Claim, seconds: float) -> bool:
        """Extend a lease to `seconds` from now. Returns False if the claim is no longer valid."""
        return bool(self._redis.script("renew", thread=claim.thread, token=claim.token, seconds=seconds))

    def apply(self, claim: Claim, number: int, change: ThreadUpdate) -> bool:
        """Write an update to a claimed thread, once for each `number`. False if the claim was lost.

        Raises ValueError if the update appends to another thread's run.
        """
        answer = self._redis.script(
            "apply",
            thread=claim.thread,
            token=claim.token,
            number=number,
            change=change,
            key_seconds=KEY_SECONDS,
        )
        if isinstance(answer, str):
            raise ValueError(f"run {answer} belongs to another thread")
        return bool(answer)

    def release(self, claim: Claim, retry: float | None, failures: int) -> None:
        """End the lease on a thread and schedule its remaining work, after `retry` seconds if given."""
        self._redis.script("release", thread=claim.thread, token=claim.token, retry=retry, failures=failures)

    def restore_thread(self, thread: ThreadCopy) -> Restored:
        """Import a thread from another store, and return "copied", "copied before" or "in use".

        A thread that Redis already has is left alone.
        """
        restored: Restored = self._redis.script("restore", **vars(thread))
        return restored

    def restore_totals(self, totals: TotalsCopy) -> None:
        """Import another store's used keys, counters and today's spending. It is safe to repeat.

        A counter that Redis already has is kept, and spending is only raised to the imported total.
        """
        if totals.keys:
            scores_and_keys: list[float | str] = []
            for key, until in totals.keys.items():
                scores_and_keys += [until, key]
            self._redis.command("ZADD", "keys", *scores_and_keys)
        for name, total in totals.counts.items():
            self._redis.command("HSETNX", "counts", name, total)
        for repository, total in totals.spent_today.items():
            self.spend(repository, max(total - self.spent(repository), 0))

    def settings(self) -> dict[str, str]:
        """Return Redis's persistence and eviction settings, each empty if a hosted Redis hides it."""
        info = self._redis.send(self._redis.client.info)
        return {name: str(info.get(name, "")) for name in ("aof_enabled", "maxmemory_policy")}

    def _claim(self, operation: str, **arguments: object) -> Claim | None:
        """Run a claiming operation of redis.lua with a new token. Returns the Claim, or None."""
        token = secrets.token_hex(16)
        answer = self._redis.script(operation, token=token, **arguments)
        if not answer:
            return None
        thread, failures, unfinished = answer
        return Claim(thread, token, failures, bool(unfinished))
