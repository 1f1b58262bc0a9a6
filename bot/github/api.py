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
    """The request timeout, the first retry delay and the longest rate limit to wait out, in seconds.

    A rate limit longer than `rate_limit` is raised, so that the job can be postponed.
    """

    timeout: float = 30
    backoff: float = 0.5
    rate_limit: float = 10


class Credentials:
    """Anonymous access, and the base class of the App's credentials in `bot.github.auth`."""

    made_at = float("-inf")

    def get(self, renew: bool = False) -> str:
        """Return the bearer token, which is empty for anonymous access. `renew` forces a new one."""
        return ""

    def separate(self) -> "Credentials":
        """Return credentials with the same rights that share no cached token. By default, `self`."""
        return self


class Connection:
    """An HTTP connection pool that all threads share. githubkit would connect anew for each request."""

    def __init__(self, api_url: str, policy: RetryPolicy) -> None:
        self.api_url, self.policy = api_url.rstrip("/"), policy
        headers = {"User-Agent": "remend", "Accept": "application/vnd.github+json"}
        self.client = httpx.Client(
            base_url=api_url, headers=headers, timeout=policy.timeout, follow_redirects=True
        )


class Api(GitHub[Any]):
    """A githubkit client that authenticates, retries, and raises `bot.github.errors`.

    `before_write` is called before each request other than a GET, and may raise to prevent it.
    """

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
        """Give githubkit the shared HTTP client, which stays open after the request."""
        yield self.connection.client

    def request(self, method: str, url: Any, **options: Any) -> Response[Any]:
        """Send a request to the configured GitHub host, with retries. All API calls come through here.

        A write that would add something twice is not repeated after a 5xx or a network error.
        """
        if (url := httpx.URL(url)).is_absolute_url:  # Such as a next page: the token goes to no other host.
            url = url.copy_with(scheme=self.config.base_url.scheme, netloc=self.config.base_url.netloc)
        # An update of a check run adds to its annotations.
        adds = method == "POST" or (method == "PATCH" and "/check-runs/" in url.path)
        return self.retrying(lambda: self._send(method, url, options), repeatable=not adds)

    def rows(
        self, model: type[M], call: Callable[..., Any], *args: Any, key: str = "", **params: Any
    ) -> Iterator[M]:
        """Iterate lazily over the rows of a paginated endpoint, parsed as `model`.

        `key` names the field that holds the rows, if the response is an object.
        """

        def page(response: Response[Any]) -> list[M]:
            """Parse the rows of one page."""
            body = _json_body(response)
            if isinstance(body, dict):
                body = body.get(key) or []
            return [_validate(model, row) for row in body]

        rows: Iterator[M] = self.rest.paginate(call, page, *args, per_page=100, **params)
        return rows

    def create(
        self, model: type[M], post: Callable[[], Any], find: Callable[[], M | None] = lambda: None
    ) -> M:
        """Return the object that `find` finds, or else create it with `post`, retrying on outages.

        `find` runs before each attempt, because GitHub can apply a write and still answer 5xx.
        """
        return self.retrying(lambda: find() or parse_as(model, post()), nested=True)

    def download(self, get: Callable[[], Response[Any]], target: Path, limit: int) -> bool:
        """Stream at most `limit` bytes of a response into `target`. Returns False if there was more."""

        def attempt() -> bool:
            """Download once, overwriting the file. Returns False if it was cut at the limit."""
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
        """Call `action`, and retry after an outage, a short rate limit or a rejected token.

        An outage is retried only if the action is `repeatable`. A `nested` action makes API calls that retry
        by themselves, so it is retried only for an outage, such as a POST that may have been applied.
        """
        policy, renewed = self.connection.policy, False

        def should_retry(state: RetryCallState) -> bool:
            """Whether the last attempt's error calls for a retry. Renews a rejected token, once."""
            nonlocal renewed
            error = state.outcome.exception() if state.outcome else None
            has_tries_left = state.attempt_number < ATTEMPTS
            if isinstance(error, Unavailable):
                return has_tries_left and repeatable
            if nested or not isinstance(error, GitHubError):
                return False
            if isinstance(error, RateLimited):
                return has_tries_left and error.retry_after <= policy.rate_limit
            # A new token takes some seconds to reach all of GitHub's servers.
            if error.may_be_the_token and time.monotonic() - self.credentials.made_at < 20 * policy.backoff:
                return True
            if isinstance(error, BadCredentials) and not renewed:  # The token expired early.
                renewed = True
                self.credentials.get(renew=True)
                return True
            return False

        def wait(state: RetryCallState) -> float:
            """Seconds before the next attempt: the rate limit's own, or an exponential backoff."""
            backoff = policy.backoff * min(3 ** (state.attempt_number - 1), 10)
            error = state.outcome.exception() if state.outcome else None
            return float(getattr(error, "retry_after", backoff))

        return Retrying(retry=should_retry, wait=wait)(action)

    def _send(self, method: str, url: httpx.URL, options: dict[str, Any]) -> Response[Any]:
        """Send one authenticated request, and turn githubkit's exceptions into a GitHubError.

        `before_write` is called first, unless the request is a GET.
        """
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
    """Return the website's URL for an API URL, on github.com, a ghe.com tenant or an Enterprise Server."""
    url = httpx.URL(api_url)
    if not url.path.strip("/"):
        url = url.copy_with(host=url.host.removeprefix("api."))
    return str(url).rstrip("/").removesuffix("/api/v3")


def parse_as(model: type[M], response: Response[Any]) -> M:
    """Parse a response's JSON body as `model`. Raises GitHubError if it does not fit."""
    return _validate(model, _json_body(response))


def listing(rows: Iterator[M], limit: int = MAX_ROWS) -> Listing[M]:
    """Collect at most `limit` rows into a Listing, whose `cut` says whether there were more."""
    found = Listing(itertools.islice(rows, limit))
    found.cut = next(rows, None) is not None
    return found


def _json_body(response: Response[Any]) -> Any:
    """Return a response's parsed JSON, or {} if it is empty. Raises Unavailable if it is not JSON."""
    try:
        return response.json() if response.content else {}
    except ValueError:
        raise Unavailable(f"the answer from {response.url.host} is not JSON; is it GitHub's API?") from None


def _validate(model: type[M], data: object) -> M:
    """Validate `data` as `model`, or raise a GitHubError that names the invalid fields."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        fields = ", ".join(".".join(map(str, problem["loc"])) for problem in error.errors())
        raise GitHubError(f"GitHub's answer is not a valid {model.__name__}: see {fields}") from None
