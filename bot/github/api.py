"""githubkit, with Remend's credentials, errors and retries, and writes that are safe to repeat.

Answers are read into `bot.github.models`: githubkit's own models refuse many that GitHub really sends.
"""

import itertools
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import httpx
from githubkit import GitHub, Response
from githubkit.exception import RateLimitExceeded, RequestError, RequestFailed
from pydantic import ValidationError
from tenacity import RetryCallState, Retrying

from agents.text import to_json
from bot.github.errors import BadCredentials, GitHubError, RateLimited, Unavailable, error_of
from bot.github.models import GitHubModel, Listing

T = TypeVar("T")
M = TypeVar("M", bound=GitHubModel)

API_URL = "https://api.github.com"
ATTEMPTS = 3
MAX_ROWS = 3000


@dataclass(frozen=True)
class RetryPolicy:
    """In seconds. A rate limit longer than `rate_limit` is raised, so that the job can be put off."""

    timeout: float = 30
    backoff: float = 0.5
    rate_limit: float = 10


class Credentials:
    """These are none at all. See `bot.github.auth` for the App's."""

    made_at = float("-inf")

    def get(self, renew: bool = False) -> str:
        return ""

    def separate(self) -> "Credentials":
        """The same rights, under a token of their own."""
        return self


class Connection:
    """One pool for all threads. githubkit would open a new connection for each request."""

    def __init__(self, api_url: str, policy: RetryPolicy) -> None:
        self.api_url, self.policy = api_url.rstrip("/"), policy
        headers = {"User-Agent": "remend", "Accept": "application/vnd.github+json"}
        self.client = httpx.Client(
            base_url=api_url, headers=headers, timeout=policy.timeout, follow_redirects=True
        )


class Api(GitHub[Any]):
    def __init__(
        self,
        connection: Connection,
        credentials: Credentials,
        before_write: Callable[[], object] = lambda: None,
    ) -> None:
        # githubkit's own retry would send a POST again after a 5xx, which doubles comments.
        super().__init__(base_url=connection.api_url, auto_retry=False, http_cache=False)
        self.connection, self.credentials, self.before_write = connection, credentials, before_write

    @contextmanager
    def get_sync_client(self) -> Iterator[httpx.Client]:
        yield self.connection.client

    def request(self, method: str, url: Any, **options: Any) -> Response[Any]:
        """Every call of `rest` and `graphql` comes through here."""
        if (url := httpx.URL(url)).is_absolute_url:  # Such as a next page: the token goes to no other host.
            url = url.copy_with(scheme=self.config.base_url.scheme, netloc=self.config.base_url.netloc)
        # An update of a check run adds to its annotations.
        adds = method == "POST" or (method == "PATCH" and "/check-runs/" in url.path)
        return self.retrying(lambda: self._send(method, url, options), repeatable=not adds)

    def rows(
        self, model: type[M], call: Callable[..., Any], *args: Any, key: str = "", **params: Any
    ) -> Iterator[M]:
        """Every row of a paged answer, read as needed. `key` names the field that holds the rows, if any."""

        def page(response: Response[Any]) -> list[M]:
            body = _body(response)
            return [_valid(model, row) for row in (body.get(key) or [] if isinstance(body, dict) else body)]

        rows: Iterator[M] = self.rest.paginate(call, page, *args, per_page=100, **params)
        return rows

    def create(
        self, model: type[M], post: Callable[[], Any], find: Callable[[], M | None] = lambda: None
    ) -> M:
        """POST, unless `find` shows that it was done. GitHub can apply a write and still answer 5xx."""
        return self.retrying(lambda: find() or parse_as(model, post()), nested=True)

    def download(self, get: Callable[[], Response[Any]], target: Path, limit: int) -> bool:
        """Stream at most `limit` bytes into a file. Returns whether that was all of it."""

        def attempt() -> bool:
            response = get().raw_response
            try:
                with target.open("wb") as file:
                    for chunk in response.iter_bytes():
                        room = limit - file.tell()
                        file.write(chunk[:room])
                        if len(chunk) > room:
                            return False
                return True
            except httpx.RequestError as error:
                raise Unavailable(f"a download broke off: {error!r}") from None
            finally:
                response.close()

        return self.retrying(attempt, nested=True)

    def retrying(self, action: Callable[[], T], repeatable: bool = True, nested: bool = False) -> T:
        """The calls of a `nested` action retry by themselves, but for a POST that may have been applied."""
        policy, renewed = self.connection.policy, False

        def again(state: RetryCallState) -> bool:
            nonlocal renewed
            error, early = state.outcome and state.outcome.exception(), state.attempt_number < ATTEMPTS
            if isinstance(error, Unavailable):
                return early and repeatable
            if nested or not isinstance(error, GitHubError):
                return False
            if isinstance(error, RateLimited):
                return early and error.retry_after <= policy.rate_limit
            # A new token takes some seconds to reach all of GitHub's servers.
            if error.may_be_the_token and time.monotonic() - self.credentials.made_at < 20 * policy.backoff:
                return True
            if isinstance(error, BadCredentials) and not renewed:  # It died early.
                renewed = True
                self.credentials.get(renew=True)
                return True
            return False

        def wait(state: RetryCallState) -> float:
            backoff = policy.backoff * min(3 ** (state.attempt_number - 1), 10)
            return float(getattr(state.outcome and state.outcome.exception(), "retry_after", backoff))

        return Retrying(retry=again, wait=wait)(action)

    def _send(self, method: str, url: httpx.URL, options: dict[str, Any]) -> Response[Any]:
        # The fields that Remend reads are the same in all versions, and an older server refuses a new one.
        headers = {k: v for k, v in (options.get("headers") or {}).items() if k != "X-GitHub-Api-Version"}
        if token := self.credentials.get():
            headers["Authorization"] = f"Bearer {token}"
        if method != "GET":
            self.before_write()
        options = options | {"headers": headers, "json": json.loads(to_json(options.get("json")))}
        try:
            response: Response[Any] = super().request(method, url, **options)
            return response
        except RateLimitExceeded as error:
            raise RateLimited(max(error.retry_after.total_seconds(), 1)) from None
        except RequestFailed as error:
            raise error_of(error.response.raw_response, f"{method} {url.path}") from None
        except RequestError as error:
            raise Unavailable(f"cannot reach GitHub at {self.connection.api_url}: {error.exc!r}") from None


def web_url(api_url: str) -> str:
    """The site that belongs to an API address: github.com, a ghe.com tenant, or an Enterprise Server."""
    url = httpx.URL(api_url)
    if not url.path.strip("/"):
        url = url.copy_with(host=url.host.removeprefix("api."))
    return str(url).rstrip("/").removesuffix("/api/v3")


def parse_as(model: type[M], response: Response[Any]) -> M:
    return _valid(model, _body(response))


def listing(rows: Iterator[M], limit: int = MAX_ROWS) -> Listing[M]:
    found = Listing(itertools.islice(rows, limit))
    found.cut = next(rows, None) is not None
    return found


def _body(response: Response[Any]) -> Any:
    try:
        return response.json() if response.content else {}
    except ValueError:
        raise Unavailable(f"the answer from {response.url.host} is not JSON; is it GitHub's API?") from None


def _valid(model: type[M], data: object) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        fields = ", ".join(".".join(map(str, problem["loc"])) for problem in error.errors())
        raise GitHubError(f"GitHub's answer is not a valid {model.__name__}: see {fields}") from None
