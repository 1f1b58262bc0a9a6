"""Finding the handler for a request, after checking who is calling."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, TypeVar
from urllib.parse import unquote, urlencode

from bot.demo.github.repos import Host
from bot.demo.loopback_http import HttpReply, HttpRequest, not_found

Handler = TypeVar("Handler", bound=Callable[..., object])


class RestRoute(NamedTuple):
    """An API route: the pattern of its request line, the credentials it needs and its handler."""

    pattern: re.Pattern[str]
    needs: str
    handler: Callable[..., object]


ROUTES: list[RestRoute] = []


def route(line: str, needs: str) -> Callable[[Handler], Handler]:
    """Return a decorator that registers a handler for a request line such as `GET ~/issues/#`.

    In `line`, `~` is a repository, `#` a number and `*` any text. `needs` is `jwt`, `token`, `nothing`, or
    the permission for a repository's route. The handler gets the repository or else the hub, the request, and
    what `#` and `*` matched. It returns an HttpReply, or its JSON.
    """
    pattern = line.replace("*", "(.+)").replace("#", r"(\d+)").replace("~", "/repos/([^/]+/[^/]+)")

    def add(handler: Handler) -> Handler:
        """Register the handler in ROUTES, and return it unchanged."""
        ROUTES.append(RestRoute(re.compile(pattern), needs, handler))
        return handler

    return add


def serve_api(hub: Host, request: HttpRequest) -> HttpReply:
    """Answer an API request with the first route that matches, or raise a 404 refusal."""
    line = f"{request.method} {request.path.removeprefix('/api/v3')}"
    for rest_route in ROUTES:
        if match := rest_route.pattern.fullmatch(line):
            answer = _call_handler(hub, request, rest_route, [unquote(part) for part in match.groups()])
            if isinstance(answer, HttpReply):
                return answer
            return HttpReply(201 if request.method == "POST" else 200, answer)
    raise not_found()


def _call_handler(hub: Host, request: HttpRequest, rest_route: RestRoute, parts: list[str]) -> object:
    """Check a request's credentials and permission, and return what the route's handler answers.

    A request for a renamed repository gets a redirect instead.
    """
    _, needs, handler = rest_route
    token = request.headers.get("Authorization", "").partition(" ")[2]
    if needs == "jwt":
        hub.check_jwt(token)
    elif needs != "nothing":
        hub.check_token(token)
    if needs in ("jwt", "token", "nothing"):
        return handler(hub, request, *parts)
    full_name, *arguments = parts
    repo = hub.repos.get(full_name.lower())
    if not repo or repo.parent:
        raise not_found()
    if repo.full_name.lower() != full_name.lower():
        moved = f"{request.url.replace(full_name, repo.full_name, 1)}?{urlencode(request.query)}"
        return HttpReply(301 if request.method == "GET" else 307, {}, {"Location": moved})
    hub.check_permission(needs, "read" if request.method == "GET" else "write")
    return handler(repo, request, *arguments)


class HasId(Protocol):
    @property
    def id(self) -> int: ...


T = TypeVar("T", bound=HasId)


def by_id(items: Iterable[T], wanted: str) -> T:
    """Return the item whose id is `wanted`, or raise a 404 refusal."""
    for item in items:
        if str(item.id) == wanted:
            return item
    raise not_found()
