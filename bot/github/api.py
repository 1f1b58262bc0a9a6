"""Calls to GitHub as one caller: credentials, retries, paging, and writes that are safe to repeat."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

import httpx
from pydantic import ValidationError

from bot.github.connection import Connection
from bot.github.errors import BadCredentials, GitHubError, RateLimited, Unavailable
from bot.github.models import Listing, Model

T = TypeVar("T")
M = TypeVar("M", bound=Model)

ATTEMPTS = 3
MAX_ROWS = 3000


class Credentials(Protocol):
    def get(self, renew: bool = False) -> str: ...


@dataclass(frozen=True)
class RetryPolicy:
    """In seconds. A rate limit longer than `rate_limit` is raised, so that the job can be put off."""

    timeout: float = 30
    backoff: float = 0.5
    rate_limit: float = 10


@dataclass(frozen=True)
class Api:
    connection: Connection
    credentials: Credentials
    retry_policy: RetryPolicy
    prefix: str = ""
    permission: str = "metadata"
    before_write: Callable[[], object] | None = None

    def needing(self, permission: str) -> "Api":
        return replace(self, permission=permission)

    def get(self, model: type[M], path: str, **options: Any) -> M:
        return parse(model, body_of(self.call("GET", path, **options)))

    def rows(self, model: type[M], path: str, key: str = "", **params: str) -> Iterator[M]:
        """Every row of a paged answer, read as needed. `key` names the field that holds the rows, if any."""
        query = {**params, "per_page": "100"}
        while True:
            response = self.call("GET", path, params=query)
            page = body_of(response)
            yield from (
                parse(model, row) for row in (page.get(key) or [] if isinstance(page, dict) else page)
            )
            if "next" not in response.links:
                return
            # Only the query is taken from the link, so the token goes to no address but the configured one.
            query = {**query, **httpx.URL(response.links["next"]["url"]).params}

    def listing(
        self, model: type[M], path: str, key: str = "", limit: int = MAX_ROWS, **params: str
    ) -> Listing[M]:
        rows = self.rows(model, path, key, **params)
        found = Listing(itertools.islice(rows, limit))
        found.cut = next(rows, None) is not None
        return found

    def write(self, model: type[M], method: str, path: str, body: object) -> M:
        """A write that does no harm when it is applied twice."""
        return parse(model, body_of(self.call(method, path, json=body)))

    def create(self, model: type[M], path: str, body: object, find: Callable[[], M | None]) -> M:
        """POST, unless `find` shows that it was done. It is asked before each attempt, since GitHub can
        apply a write and still answer 5xx."""
        return self.retrying(lambda: find() or parse(model, body_of(self.once("POST", path, json=body))))

    def download(self, path: str, target: Path, limit: int) -> bool:
        """Stream at most `limit` bytes into a file. Returns whether that was all of it."""

        def attempt() -> bool:
            response = self.once("GET", path, stream=True)
            try:
                with target.open("wb") as file:
                    for chunk in response.iter_bytes():
                        room = limit - file.tell()
                        file.write(chunk[:room])
                        if len(chunk) > room:
                            return False
                return True
            except httpx.RequestError as error:
                raise Unavailable(f"the download of {path} broke off: {error!r}") from None
            finally:
                response.close()

        return self.retrying(attempt)

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        return self.retrying(lambda: self.once(method, path, **options))

    def retrying(self, action: Callable[[], T]) -> T:
        for attempt in range(ATTEMPTS - 1):
            try:
                return action()
            except Unavailable:
                time.sleep(self.retry_policy.backoff * 3**attempt)
            except RateLimited as limit:
                if limit.retry_after > self.retry_policy.rate_limit:
                    raise
                time.sleep(limit.retry_after)
        return action()

    def once(self, method: str, path: str, **options: Any) -> httpx.Response:
        token = self.credentials.get()
        try:
            return self._send(token, method, path, **options)
        except BadCredentials:  # the token died early, so the request was not applied
            return self._send(self.credentials.get(renew=True), method, path, **options)

    def _send(self, token: str, method: str, path: str, accept: str = "", **options: Any) -> httpx.Response:
        if method != "GET" and self.before_write:
            self.before_write()
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (
            {"Accept": accept} if accept else {}
        )
        needs = f"{self.permission}: {'read' if method == 'GET' else 'write'}"
        return self.connection.send(method, self.prefix + path, needs, headers=headers, **options)


def body_of(response: httpx.Response) -> Any:
    try:
        return response.json() if response.content else {}
    except ValueError:
        raise Unavailable(f"the answer from {response.url.host} is not JSON; is it GitHub's API?") from None


def parse(model: type[M], data: object) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        fields = ", ".join(".".join(map(str, problem["loc"])) for problem in error.errors())
        raise GitHubError(f"GitHub's answer is not a valid {model.__name__}: see {fields}") from None
