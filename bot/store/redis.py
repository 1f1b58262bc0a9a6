"""The store for many machines. Its transactions are in redis.lua, and run on Redis's clock."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.resources import files
from typing import Any, Literal

from redis import Redis, RedisError

from agents.errors import InputError
from bot.store.base import Store
from bot.store.records import (
    DAY,
    FORMAT,
    KEY_SECONDS,
    Backlog,
    Claim,
    InboxItem,
    NewItem,
    RunRow,
    StoreDown,
    ThreadCopy,
    ThreadUpdate,
    TotalsCopy,
    check_format,
    today,
)

TIMEOUT_SECONDS = 4  # GitHub gives up on a webhook after ten

Restored = Literal["copied", "copied before", "in use"]


class RedisStore(Store):
    """Connects when first used, so that a server can start before its Redis does."""

    def __init__(self, url: str) -> None:
        try:
            self._redis = Redis.from_url(
                url,
                decode_responses=True,
                socket_timeout=TIMEOUT_SECONDS,
                socket_connect_timeout=TIMEOUT_SECONDS,
            )
        except ValueError:  # its text may quote the password
            raise InputError(
                "REMEND_REDIS_URL must look like redis://HOST:6379/0, rediss://HOST or unix:///PATH"
            ) from None
        self._script = self._redis.register_script(files("bot.store").joinpath("redis.lua").read_text())
        self._format_checked = False

    def post(self, *posts: NewItem) -> list[bool]:
        return [bool(new) for new in self._run("post", posts=posts, key_seconds=KEY_SECONDS)]

    def resolve(self, thread: str) -> str:
        return self._call("HGET", f"thread:{thread}", "alias") or thread

    def own_inbox(self, thread: str) -> list[InboxItem]:
        stored = sorted(map(json.loads, self._call("HVALS", f"inbox:{thread}")), key=lambda item: item["id"])
        return [InboxItem(item["id"], item["body"], item["received"], item.get("key")) for item in stored]

    def own_state(self, thread: str) -> str | None:
        state: str | None = self._call("HGET", f"thread:{thread}", "state")
        return state

    def packed_entries(self, run: str, offset: int) -> list[str]:
        return list(self._call("LRANGE", f"journal:{run}", max(offset, 0), -1))

    def blobs(self, run: str, hashes: Sequence[str]) -> dict[str, str]:
        texts = self._call("HMGET", f"blobs:{run}", *hashes)
        return {digest: text for digest, text in zip(hashes, texts, strict=True) if text}

    def named_threads(self) -> list[str]:
        return list(self._send(lambda: dict(self._redis.zscan_iter("remend:touched", "*/*", 1000))))

    def rename(self, names: Mapping[str, str]) -> None:
        self._run("rename", names=names)

    def thread_of(self, run: str) -> str | None:
        thread: str | None = self._call("HGET", "runs", run)
        return thread

    def list_rows(self, repository: str, outcome: str, offset: int, limit: int) -> list[str]:
        runs = self._call("ZREVRANGE", f"listed:{outcome}:{repository}", offset, offset + limit - 1)
        return list(self.row_texts(runs).values())

    def row_texts(self, runs: Sequence[str]) -> dict[str, str]:
        rows = self._call("HMGET", "rows", *runs) if runs else []
        return {run: json.loads(row)["text"] for run, row in zip(runs, rows, strict=True) if row}

    def listed_repositories(self) -> list[str]:
        return sorted(self._call("SMEMBERS", "listed-repositories"))

    def unlisted_runs(self) -> list[str]:
        if self._call("HLEN", "runs") == self._call("HLEN", "rows"):
            return []
        return list(set(self._call("HKEYS", "runs")) - set(self._call("HKEYS", "rows")))

    def add_rows(self, rows: Sequence[RunRow]) -> None:
        self._run("add_rows", rows=rows)

    def set_status(self, name: str, text: str, seconds: float) -> None:
        self._run("set_status", name=name, text=text, seconds=seconds)

    def statuses(self) -> dict[str, str]:
        return dict(self._run("statuses"))

    def spend(self, repository: str, amount: float) -> float:
        day = f"spent:{today()}"
        total = float(self._call("HINCRBYFLOAT", day, repository, amount))
        self._call("EXPIRE", day, 2 * DAY)
        return total

    def spent(self, repository: str) -> float:
        return float(self._call("HGET", f"spent:{today()}", repository) or 0)

    def once(self, key: str, seconds: float) -> bool:
        return bool(self._run("once", key=key, seconds=seconds))

    def counts(self) -> dict[str, float]:
        return {name: float(total) for name, total in self._call("HGETALL", "counts").items()}

    def backlog(self) -> Backlog:
        return Backlog(*self._run("backlog"))

    def expire(self, idle_seconds: float) -> int:
        total = kept = 0
        before = None
        while before != total:  # an alias can go only once its thread has
            before, kept = total, 0
            while (page := self._run("expire", idle_seconds=idle_seconds, skip=kept))[0]:
                total += page[1]
                kept += page[0] - page[1]
        return total

    def ping(self) -> None:
        self._call("SET", "format", FORMAT, "NX")  # a write, which a full or read-only Redis refuses

    def close(self) -> None:
        self._redis.close()

    def claim(self, thread: str, seconds: float) -> Claim | None:
        return self._claim("claim", thread=thread, seconds=seconds)

    def claim_next(self, seconds: float, idle_only: bool = False) -> Claim | None:
        return self._claim("claim_next", seconds=seconds, idle_only=idle_only)

    def renew(self, claim: Claim, seconds: float) -> bool:
        return bool(self._run("renew", thread=claim.thread, token=claim.token, seconds=seconds))

    def apply(self, claim: Claim, number: int, change: ThreadUpdate) -> bool:
        answer = self._run(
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
        self._run("release", thread=claim.thread, token=claim.token, retry=retry, failures=failures)

    def restore_thread(self, thread: ThreadCopy) -> Restored:
        """Take in a thread from another store. One that is known here is left as it is."""
        restored: Restored = self._run("restore", **vars(thread))
        return restored

    def restore_totals(self, totals: TotalsCopy) -> None:
        if totals.keys:
            self._call("ZADD", "keys", *(x for key, until in totals.keys.items() for x in (until, key)))
        for name, total in totals.counts.items():
            self._call("HSETNX", "counts", name, total)
        for repository, total in totals.spent_today.items():
            self.spend(repository, max(total - self.spent(repository), 0))

    def settings(self) -> dict[str, str]:
        """Redis's own settings that bear on losing data. A hosted Redis may keep them to itself."""
        info = self._send(self._redis.info)
        return {name: str(info.get(name, "")) for name in ("aof_enabled", "maxmemory_policy")}

    def _claim(self, operation: str, **arguments: object) -> Claim | None:
        token = secrets.token_hex(16)
        answer = self._run(operation, token=token, **arguments)
        return Claim(answer[0], token, answer[1], bool(answer[2])) if answer else None

    def _call(self, command: str, key: str, *arguments: object) -> Any:
        return self._send(self._redis.execute_command, command, f"remend:{key}", *arguments)

    def _run(self, operation: str, **arguments: object) -> Any:
        text = json.dumps(without_none(arguments.items()), default=plain, ensure_ascii=False)
        return self._send(self._script, (), (operation, text))

    def _send(self, method: Any, *arguments: object) -> Any:
        try:
            if not self._format_checked:
                check_format(int(str(self._script((), ("upgrade", FORMAT)))), "the store in Redis")
                self._format_checked = True
            return method(*arguments)
        except RedisError as error:
            raise StoreDown(f"Redis: {error}") from error


def without_none(fields: Any) -> dict[str, Any]:
    """Lua reads a missing field as nil, but JSON's null as a true value."""
    return {name: value for name, value in fields if value is not None}


def plain(record: Any) -> dict[str, Any]:
    return asdict(record, dict_factory=without_none)
