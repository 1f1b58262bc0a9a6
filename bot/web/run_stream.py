"""The events that keep a run's page up to date. Each names what it has shown, so any server can resume."""

import asyncio
import json
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

from pydantic import ValidationError
from starlette.exceptions import HTTPException

from bot.store import StoreDown
from bot.web import run_snapshots
from bot.web.run_snapshots import RunSnapshot, RunSnapshots

# A stream ends by itself and the browser resumes it, so no proxy times out.
STREAM_SECONDS = 25
MAX_STREAMS = 100


class Streams:
    def __init__(self, snapshots: RunSnapshots, closing: threading.Event) -> None:
        self._snapshots, self._closing = snapshots, closing
        self._open = 0

    async def events(
        self,
        first: RunSnapshot,
        seen: int,
        shown: str | None,
        authorize: Callable[[RunSnapshot], Awaitable[None]],
    ) -> AsyncIterator[str]:
        """For a reader who has `seen` so many entries, and is `shown` the summary with that digest.

        The stream of a run at rest ends at once, and so does any past the limit. The page then asks again.
        So it holds none of the six connections that a browser allows a server.
        Each later snapshot goes through `authorize`, which ends the stream by raising HTTPException.
        """
        crowded = self._open >= MAX_STREAMS
        deadline, shown = time.monotonic() + (0 if crowded else STREAM_SECONDS), shown or first.digest
        snapshot: RunSnapshot | None = first
        self._open += 1
        try:
            yield f"retry: {10_000 if crowded else 1000}\n\n"
            with suppress(StoreDown, ValidationError, HTTPException):  # The next request is told why.
                while snapshot and not self._closing.is_set():
                    if _has_news(snapshot, seen, shown):
                        yield _update(snapshot, seen)
                        seen, shown = len(snapshot.entries), snapshot.digest
                    if not snapshot.active:
                        yield f"event: end\ndata: {snapshot.run.outcome}\n\n"
                    if not snapshot.active or time.monotonic() >= deadline:
                        return
                    await asyncio.sleep(run_snapshots.POLL_SECONDS)
                    if snapshot := await self._snapshots.get(first.run.id):
                        await authorize(snapshot)
        finally:
            self._open -= 1


def _has_news(snapshot: RunSnapshot, seen: int, shown: str) -> bool:
    """A snapshot with fewer entries is behind the one that another server gave the reader."""
    return len(snapshot.entries) > seen or (len(snapshot.entries) == seen and snapshot.digest != shown)


def _update(snapshot: RunSnapshot, seen: int) -> str:
    update = {
        "summary": snapshot.summary,
        "shown": snapshot.digest,
        "timeline": {name: part.html for name, part in snapshot.timeline.items() if part.entries > seen},
        "aside": [name for name, part in snapshot.timeline.items() if part.aside],
    }
    return f"id: {len(snapshot.entries)}\nevent: update\ndata: {json.dumps(update)}\n\n"
