"""Single requests to GitHub, with failures turned into Remend's errors."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from githubkit import GitHubCore
from githubkit.exception import RateLimitExceeded, RequestError, RequestFailed

from bot.github.errors import (
    BadCredentials,
    GitHubError,
    MissingPermission,
    NotFound,
    RateLimited,
    Refused,
    Unavailable,
)

API_URL = "https://api.github.com"


def web_url(api_url: str) -> str:
    """The site that belongs to an API address: github.com, a ghe.com tenant, or an Enterprise Server."""
    url = httpx.URL(api_url)
    if not url.path.strip("/"):
        url = url.copy_with(host=url.host.removeprefix("api."))
    return str(url).rstrip("/").removesuffix("/api/v3")


class Connection(GitHubCore[Any]):
    """githubkit over one pool of connections that all threads share.

    No API version is sent, because the fields that Remend reads are the same in all of them, and an older
    Enterprise Server refuses a version that it does not know.
    """

    def __init__(self, api_url: str, timeout: float) -> None:
        super().__init__(
            base_url=api_url, user_agent="remend", timeout=timeout, auto_retry=False, http_cache=False
        )
        self.api_url = api_url.rstrip("/")
        self.client = self._create_sync_client()

    @contextmanager
    def get_sync_client(self) -> Iterator[httpx.Client]:
        yield self.client

    @property
    def graphql_url(self) -> str:
        return self.api_url.removesuffix("/v3") + "/graphql"

    def send(self, method: str, path: str, needs: str = "", **options: Any) -> httpx.Response:
        """One attempt. `needs` is the permission to name if GitHub finds one missing and names none."""
        try:
            return self.request(method, path, **options).raw_response
        except RateLimitExceeded as error:
            raise RateLimited(max(error.retry_after.total_seconds(), 1)) from None
        except RequestFailed as error:
            raise _failure(error.response.raw_response, f"{method} {path}", needs) from None
        except RequestError as error:
            raise Unavailable(f"cannot reach GitHub at {self.api_url}: {error.exc!r}") from None


def _failure(response: httpx.Response, request: str, needs: str) -> GitHubError:
    status, said = response.status_code, _explanation(response)
    message = f"GitHub answered {status} to {request}: {said}"
    if status == 429 or (status == 403 and "rate limit" in said.lower()):
        return RateLimited(60)
    if status == 403 and "not accessible by" in said:
        accepted = response.headers.get("x-accepted-github-permissions", "")
        return MissingPermission(accepted.replace("=", ": ").replace(";", " or") or needs)
    if status == 401:
        return BadCredentials(f"{message} (check the App's id and key, and the clock: {time.ctime()})")
    if status in (404, 410):
        return NotFound(message)
    return Unavailable(message) if status >= 500 else Refused(message)


def _explanation(response: httpx.Response) -> str:
    try:
        body = response.json()
        details = [_detail(error) for error in body.get("errors") or []]
        return " ".join("; ".join([body["message"], *details]).split())[:1000]
    except (ValueError, KeyError, TypeError, AttributeError):
        return response.reason_phrase


def _detail(error: str | dict[str, str]) -> str:
    if isinstance(error, str):
        return error
    return error.get("message") or f"{error.get('field')} is {error.get('code')}"
