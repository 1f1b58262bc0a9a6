"""Finding the handler for a request, after checking who is calling."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, TypeVar
from urllib.parse import unquote, urlencode

from bot.demo.github.repos import Host
from bot.demo.loopback_http import HttpReply, HttpRequest, not_found

Handler = TypeVar("Handler", bound=Callable[..., object])


class RestRoute(NamedTuple):
    pattern: re.Pattern[str]
    needs: str
    handler: Callable[..., object]


ROUTES: list[RestRoute] = []


def route(line: str, needs: str) -> Callable[[Handler], Handler]:
    """In `line`, `~` is a repository, `#` a number and `*` any text.

    `needs` is `jwt`, `token`, `nothing`, or the permission for a repository's route. The handler gets the
    repository or else the hub, the request, and what `#` and `*` matched. It returns a Reply, or its JSON.
    """
    pattern = line.replace("*", "(.+)").replace("#", r"(\d+)").replace("~", "/repos/([^/]+/[^/]+)")

    def add(handler: Handler) -> Handler:
        ROUTES.append(RestRoute(re.compile(pattern), needs, handler))
        return handler

    return add


def serve_api(hub: Host, request: HttpRequest) -> HttpReply:
    line = f"{request.method} {request.path.removeprefix('/api/v3')}"
    for pattern, needs, handler in ROUTES:
        if match := pattern.fullmatch(line):
            token = request.headers.get("Authorization", "").partition(" ")[2]
            if needs != "nothing":
                (hub.check_jwt if needs == "jwt" else hub.check_token)(token)
            parts = [unquote(part) for part in match.groups()]
            if needs in ("jwt", "token", "nothing"):
                answer = handler(hub, request, *parts)
            elif (repo := hub.repos.get(parts[0].lower())) and not repo.parent:
                if repo.full_name.lower() != parts[0].lower():
                    moved = f"{request.url.replace(parts[0], repo.full_name, 1)}?{urlencode(request.query)}"
                    return HttpReply(301 if request.method == "GET" else 307, {}, {"Location": moved})
                hub.check_permission(needs, "read" if request.method == "GET" else "write")
                answer = handler(repo, request, *parts[1:])
            else:
                break
            return (
                answer
                if isinstance(answer, HttpReply)
                else HttpReply(201 if request.method == "POST" else 200, answer)
            )
    raise not_found()


class HasId(Protocol):
    @property
    def id(self) -> int: ...


T = TypeVar("T", bound=HasId)


def by_id(items: Iterable[T], wanted: str) -> T:
    for item in items:
        if str(item.id) == wanted:
            return item
    raise not_found()
