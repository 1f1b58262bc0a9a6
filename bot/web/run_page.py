"""GET /runs/{id} and its events, for the holder of the run's token."""

import re
import threading

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from agents.errors import InputError
from bot.store import Store
from bot.web.access import has_token, run_token
from bot.web.run_snapshots import Snapshot, Snapshots
from bot.web.run_stream import Streams
from bot.web.templating import HEADERS, Templates

_STREAM_HEADERS = HEADERS | {"Content-Type": "text/event-stream; charset=utf-8", "X-Accel-Buffering": "no"}
_NOT_FOUND = "There is no such run. It may have expired, or the link may be incomplete."
_TURNED_OFF = "Pages are off for private repositories. The operator can set REMEND_PRIVATE_RUN_PAGES=true."


class RunPages:
    def __init__(
        self, store: Store, templates: Templates, secret: str, private: bool, closing: threading.Event
    ) -> None:
        """With `private`, private repositories have pages for others than the operator, too."""
        self._templates, self._secret, self._private = templates, secret, private
        self._snapshots = Snapshots(store, templates)
        self._streams = Streams(self._snapshots, closing)

    async def page(self, request: Request) -> Response:
        return self._templates.page("run/page", snapshot=await self._open(request, fresh=True))

    async def events(self, request: Request) -> Response:
        shown = request.query_params.get("shown")  # Only a page gives this, and it will ask again.
        snapshot = await self._open(request, fresh=not shown)
        seen = request.headers.get("Last-Event-ID") or request.query_params.get("after") or "0"
        if not re.fullmatch(r"[0-9]{1,9}", seen):
            raise HTTPException(400, "The last event id must be a number.")
        events = self._streams.events(snapshot, int(seen), shown)
        if not snapshot.active:  # Most requests are these, and a whole answer costs less than a stream.
            return Response("".join([event async for event in events]), headers=_STREAM_HEADERS)
        return StreamingResponse(events, headers=_STREAM_HEADERS)

    async def _open(self, request: Request, fresh: bool) -> Snapshot:
        """Without a token, a run looks like no run at all."""
        name = request.path_params["id"]
        try:
            snapshot = await self._snapshots.get(name, fresh) if re.fullmatch(r"[\w-]{1,64}", name) else None
        except (InputError, ValidationError):
            raise HTTPException(503, "This run cannot be read. A newer Remend may have stored it.") from None
        if snapshot and has_token(request, run_token(self._secret, name)):
            return snapshot
        if not (snapshot and has_token(request, snapshot.run.task.token)):
            raise HTTPException(404, _NOT_FOUND)
        if snapshot.run.task.private and not self._private:
            raise HTTPException(404, _TURNED_OFF)
        return snapshot
