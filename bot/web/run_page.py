"""The page of a run, and the stream of events that keeps it up to date."""

import asyncio
import hmac
import json
import re
import time
from collections.abc import AsyncIterator, Callable

from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Route

from agents.errors import InputError
from bot.store import StoreDown
from bot.web.run_page_html import POLICY, Html, Reading

POLL_SECONDS = 0.5
# A stream ends by itself and the browser resumes it, so no proxy times out and no shutdown waits long.
STREAM_SECONDS = 25
MAX_STREAMS = 100

_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_NOT_FOUND = "There is no such run. It may have expired, or the link may be incomplete."
_TURNED_OFF = "Pages are off for private repositories. The operator can set REMEND_PRIVATE_RUN_PAGES=true."

ReadJournal = Callable[[str, int], list[str]]


def routes(journal: ReadJournal, redact: Callable[[str], str], private: bool) -> list[Route]:
    """`journal(run, offset)` reads stored entries. With `private`, private repositories have pages too."""
    pages = _Pages(journal, Html(redact), private)
    return [Route("/runs/{id}", pages.page), Route("/runs/{id}/events", pages.events)]


class _Pages:
    def __init__(self, journal: ReadJournal, html: Html, private: bool) -> None:
        self._journal, self._html, self._private = journal, html, private
        self._streams = 0

    def page(self, request: Request) -> Response:
        return HTMLResponse(self._html.page(self._open(request)), headers=_HEADERS)

    def events(self, request: Request) -> Response:
        """An event's id counts the journal's entries, so any server can resume any stream."""
        reading = self._open(request)
        seen = request.headers.get("Last-Event-ID") or request.query_params.get("after") or "0"
        if not re.fullmatch(r"[0-9]{1,9}", seen):
            raise HTTPException(400, "The last event id must be a number.", _HEADERS)
        headers = {**_HEADERS, "X-Accel-Buffering": "no"}
        return StreamingResponse(
            self._stream(reading, int(seen)), headers=headers, media_type="text/event-stream"
        )

    def _open(self, request: Request) -> Reading:
        """The run, for the holder of its token. To anyone else it looks like no run at all."""
        name, token = request.path_params["id"], request.query_params.get("token", "")
        try:
            records = self._journal(name, 0) if re.fullmatch(r"[\w-]{1,64}", name) else []
            reading = Reading(records[0]) if records else None
            if not reading or not hmac.compare_digest(token.encode(), reading.run.task.token.encode()):
                raise HTTPException(404, _NOT_FOUND, _HEADERS)
            if reading.run.task.private and not self._private:
                raise HTTPException(404, _TURNED_OFF, _HEADERS)
            reading.extend(records[1:])
            return reading
        except StoreDown:
            raise HTTPException(503, "The store is down. Try again in a moment.", _HEADERS) from None
        except (InputError, ValidationError):
            raise HTTPException(
                503, "This run cannot be read. A newer Remend may have stored it.", _HEADERS
            ) from None

    async def _stream(self, reading: Reading, seen: int) -> AsyncIterator[str]:
        run = reading.run
        # Past the limit a reader gets the news and is sent away, which turns their stream into slow polling.
        crowded = self._streams >= MAX_STREAMS
        deadline = time.monotonic() + (0 if crowded else STREAM_SECONDS)
        self._streams += 1
        try:
            yield f"retry: {10_000 if crowded else 1000}\n\n"
            while True:
                if len(reading.entries) > seen:
                    update = await run_in_threadpool(self._html.update, reading, seen)
                    seen = len(reading.entries)
                    yield f"id: {seen}\nevent: update\ndata: {json.dumps(update)}\n\n"
                if not run.busy:
                    yield f"event: end\ndata: {run.outcome}\n\n"
                if not run.busy or time.monotonic() >= deadline:
                    return
                await asyncio.sleep(POLL_SECONDS)
                reading.extend(await run_in_threadpool(self._journal, run.id, len(reading.entries)))
        except StoreDown:
            return  # the browser asks again
        finally:
            self._streams -= 1
