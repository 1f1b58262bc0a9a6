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
    """Produces the server-sent event streams of run pages, and limits how many stay open."""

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
        """Yield server-sent events as a run changes, until it ends or STREAM_SECONDS have passed.

        The reader has `seen` that many journal entries, and the summary whose digest is `shown`. Each later
        snapshot goes through `authorize`, which ends the stream by raising HTTPException.

        The stream of an inactive run ends at once, as does any over MAX_STREAMS, and the page asks again
        later. That frees one of the six connections that a browser allows for a server.
        """
        crowded = self._open >= MAX_STREAMS
        deadline = time.monotonic() + (0 if crowded else STREAM_SECONDS)
        shown = shown or first.digest
        snapshot: RunSnapshot | None = first
        self._open += 1
        try:
            yield f"retry: {10_000 if crowded else 1000}\n\n"
            with suppress(StoreDown, ValidationError, HTTPException):  # The next request is told why.
                while snapshot and not self._closing.is_set():
                    if _has_news(snapshot, seen, shown):
                        yield _update_event(snapshot, seen)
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
    """Whether a snapshot has more entries than the reader has seen, or as many and a changed summary.

    A snapshot with fewer entries is behind the one that another server gave the reader.
    """
    return len(snapshot.entries) > seen or (len(snapshot.entries) == seen and snapshot.digest != shown)


def _update_event(snapshot: RunSnapshot, seen: int) -> str:
    """Format the server-sent event with a run's summary and the timeline parts after `seen` entries."""
    update = {
        "summary": snapshot.summary,
        "shown": snapshot.digest,
        "timeline": {name: part.html for name, part in snapshot.timeline.items() if part.entries > seen},
        "aside": [name for name, part in snapshot.timeline.items() if part.aside],
    }
    return f"id: {len(snapshot.entries)}\nevent: update\ndata: {json.dumps(update)}\n\n"
