"""GET /runs/{id} and its events, for the holder of the run's token."""

import re
import threading
from functools import partial

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from agents.errors import InputError
from bot.store import Store
from bot.web.access import has_token, run_token
from bot.web.run_snapshots import RunSnapshot, RunSnapshots
from bot.web.run_stream import Streams
from bot.web.templating import HEADERS, Templates
from bot.web.visibility import Visibility, VisibilityChecks

_STREAM_HEADERS = HEADERS | {"Content-Type": "text/event-stream; charset=utf-8", "X-Accel-Buffering": "no"}
_NOT_FOUND = "There is no such run. It may have expired, or the link may be incomplete."
_NOT_PUBLIC = (
    "This link works only while GitHub shows Remend that the run's repository is public. "
    "The operator can open the run from the list of runs, or set REMEND_PRIVATE_RUN_PAGES=true."
)
_CANNOT_CHECK = "Remend cannot check with GitHub that the run's repository is public. Try again in a minute."


class RunPages:
    """Serves a run's page and its live updates, to visitors with a valid token."""

    def __init__(
        self,
        store: Store,
        templates: Templates,
        visibility: VisibilityChecks,
        secret: str,
        private: bool,
        closing: threading.Event,
    ) -> None:
        """Set up the cache and streams. With `private`, a run's token works for private repositories."""
        self._templates, self._secret, self._private = templates, secret, private
        self._visibility = visibility
        self._snapshots = RunSnapshots(store, templates)
        self._streams = Streams(self._snapshots, closing)

    async def page(self, request: Request) -> Response:
        """Render a run's HTML page from a fresh snapshot, if the request may read it."""
        return self._templates.page("run/page", snapshot=await self._open(request, fresh=True))

    async def events(self, request: Request) -> Response:
        """Answer with server-sent events that update a run's page after the last entry it has seen.

        The request must be allowed to read the run, and a malformed event id gets 400. An inactive run gets
        one whole response instead of a stream.
        """
        shown = request.query_params.get("shown")  # Only a page gives this, and it will ask again.
        snapshot = await self._open(request, fresh=not shown)
        seen = request.headers.get("Last-Event-ID") or request.query_params.get("after") or "0"
        if not re.fullmatch(r"[0-9]{1,9}", seen):
            raise HTTPException(400, "The last event id must be a number.")
        events = self._streams.events(snapshot, int(seen), shown, partial(self._authorize, request))
        if not snapshot.active:  # Most requests are these, and a whole answer costs less than a stream.
            return Response("".join([event async for event in events]), headers=_STREAM_HEADERS)
        return StreamingResponse(events, headers=_STREAM_HEADERS)

    async def _open(self, request: Request, fresh: bool) -> RunSnapshot:
        """Return the snapshot of the run in the URL. Raises HTTPException if it is missing or forbidden."""
        name = request.path_params["id"]
        try:
            snapshot = await self._snapshots.get(name, fresh) if re.fullmatch(r"[\w-]{1,64}", name) else None
        except (InputError, ValidationError):
            raise HTTPException(503, "This run cannot be read. A newer Remend may have stored it.") from None
        if not snapshot:
            raise HTTPException(404, _NOT_FOUND)
        await self._authorize(request, snapshot, page_load=fresh)
        return snapshot

    async def _authorize(self, request: Request, snapshot: RunSnapshot, page_load: bool = False) -> None:
        """Raise HTTPException unless the request may read this run.

        The operator's token always may. The run's own token needs a public repository, unless private pages
        are on. A wrong token gets the same 404 as a run that does not exist.
        """
        if has_token(request, run_token(self._secret, snapshot.run.id)):
            return
        if not has_token(request, snapshot.run.task.token):
            raise HTTPException(404, _NOT_FOUND)
        if self._private:
            return
        visibility = await self._visibility.of(snapshot, page_load)
        if visibility is Visibility.UNKNOWN:
            raise HTTPException(503, _CANNOT_CHECK)
        if visibility is not Visibility.PUBLIC:
            raise HTTPException(404, _NOT_PUBLIC)
