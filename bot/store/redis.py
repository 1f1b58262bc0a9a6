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
    def __init__(self, url: str) -> None:
        self._redis = RedisConnection(url)
        self.dashboard = RedisDashboard(self._redis)

    def post(self, *posts: NewItem) -> list[bool]:
        return [bool(new) for new in self._redis.script("post", posts=posts, key_seconds=KEY_SECONDS)]

    def resolve(self, thread: str) -> str:
        return self._redis.command("HGET", f"thread:{thread}", "alias") or thread

    def own_inbox(self, thread: str) -> list[InboxItem]:
        stored = sorted(
            map(json.loads, self._redis.command("HVALS", f"inbox:{thread}")), key=lambda item: item["id"]
        )
        return [InboxItem(item["id"], item["body"], item["received"], item.get("key")) for item in stored]

    def own_state(self, thread: str) -> str | None:
        state: str | None = self._redis.command("HGET", f"thread:{thread}", "state")
        return state

    def packed_entries(self, run: str, offset: int) -> list[str]:
        return list(self._redis.command("LRANGE", f"journal:{run}", max(offset, 0), -1))

    def blobs(self, run: str, hashes: Sequence[str]) -> dict[str, str]:
        texts = self._redis.command("HMGET", f"blobs:{run}", *hashes)
        return {digest: text for digest, text in zip(hashes, texts, strict=True) if text}

    def named_threads(self) -> list[str]:
        return list(
            self._redis.send(lambda: dict(self._redis.client.zscan_iter("remend:touched", "*/*", 1000)))
        )

    def rename(self, names: Mapping[str, str]) -> None:
        self._redis.script("rename", names=names)

    def thread_of(self, run: str) -> str | None:
        thread: str | None = self._redis.command("HGET", "runs", run)
        return thread

    def spend(self, repository: str, amount: float) -> float:
        day = f"spent:{today()}"
        total = float(self._redis.command("HINCRBYFLOAT", day, repository, amount))
        self._redis.command("EXPIRE", day, 2 * DAY)
        return total

    def spent(self, repository: str) -> float:
        return float(self._redis.command("HGET", f"spent:{today()}", repository) or 0)

    def once(self, key: str, seconds: float) -> bool:
        return bool(self._redis.script("once", key=key, seconds=seconds))

    def backlog(self) -> Backlog:
        return Backlog(*self._redis.script("backlog"))

    def expire(self, idle_seconds: float) -> int:
        total = kept = 0
        before = None
        while before != total:  # an alias can go only once its thread has
            before, kept = total, 0
            while (page := self._redis.script("expire", idle_seconds=idle_seconds, skip=kept))[0]:
                total += page[1]
                kept += page[0] - page[1]
        return total

    def ping(self) -> None:
        self._redis.command("SET", "format", FORMAT, "NX")  # a write, which a full or read-only Redis refuses

    def close(self) -> None:
        self._redis.client.close()

    def claim(self, thread: str, seconds: float) -> Claim | None:
        return self._claim("claim", thread=thread, seconds=seconds)

    def claim_next(self, seconds: float, idle_only: bool = False) -> Claim | None:
        return self._claim("claim_next", seconds=seconds, idle_only=idle_only)

    def renew(self, claim: Claim, seconds: float) -> bool:
        return bool(self._redis.script("renew", thread=claim.thread, token=claim.token, seconds=seconds))

    def apply(self, claim: Claim, number: int, change: ThreadUpdate) -> bool:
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
        self._redis.script("release", thread=claim.thread, token=claim.token, retry=retry, failures=failures)

    def restore_thread(self, thread: ThreadCopy) -> Restored:
        """Take in a thread from another store. One that is known here is left as it is."""
        restored: Restored = self._redis.script("restore", **vars(thread))
        return restored

    def restore_totals(self, totals: TotalsCopy) -> None:
        if totals.keys:
            self._redis.command(
                "ZADD", "keys", *(x for key, until in totals.keys.items() for x in (until, key))
            )
        for name, total in totals.counts.items():
            self._redis.command("HSETNX", "counts", name, total)
        for repository, total in totals.spent_today.items():
            self.spend(repository, max(total - self.spent(repository), 0))

    def settings(self) -> dict[str, str]:
        """Redis's own settings that bear on losing data. A hosted Redis may keep them to itself."""
        info = self._redis.send(self._redis.client.info)
        return {name: str(info.get(name, "")) for name in ("aof_enabled", "maxmemory_policy")}

    def _claim(self, operation: str, **arguments: object) -> Claim | None:
        token = secrets.token_hex(16)
        answer = self._redis.script(operation, token=token, **arguments)
        return Claim(answer[0], token, answer[1], bool(answer[2])) if answer else None
