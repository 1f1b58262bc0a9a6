"""Serving under the path of the public address, whether or not a proxy takes that path off."""

from collections.abc import Callable, Sequence
from urllib.parse import unquote, urlsplit

from starlette.routing import Match, Route
from starlette.types import ASGIApp, Receive, Scope, Send


class StripPrefix:
    """ASGI middleware that removes the public URL's path from the front of a request's path."""

    def __init__(self, app: ASGIApp, routes: Sequence[Route], public_url: Callable[[], str]) -> None:
        self._app, self._routes, self._public_url = app, routes, public_url

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass the request on, without the public URL's path prefix if what remains matches a route."""
        prefix = unquote(urlsplit(self._public_url()).path).rstrip("/")
        if prefix and scope["path"].startswith(f"{prefix}/"):
            stripped = {**scope, "path": scope["path"].removeprefix(prefix)}
            # The prefix may be how a route begins, as /runs is.
            if any(route.matches(stripped)[0] != Match.NONE for route in self._routes):
                scope = stripped
        await self._app(scope, receive, send)
