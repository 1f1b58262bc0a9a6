"""The addresses that set-up is given, and whether each leads where it should."""

import ipaddress
import re
import secrets
import socket
from collections.abc import Mapping
from urllib.parse import urlsplit

import httpx
from pydantic import BaseModel
from starlette.requests import Request

from agents.errors import InputError
from bot.config.credentials import web_address, webhook_url
from bot.github.api import API_URL

PROBE_HEADER = "X-Remend-Probe"
PROBE_SECONDS = 5
_NO_ANSWER = (httpx.HTTPError, httpx.InvalidURL, UnicodeError)


class AddressChoices(BaseModel, frozen=True):
    """What the operator entered in the set-up form: the public URL, organisation and GitHub site."""

    public_url: str
    organization: str
    github: str

    @classmethod
    def parse(cls, typed: Mapping[str, str]) -> "AddressChoices":
        """Validate and normalise the set-up form's fields. Raises InputError for a bad one."""
        if not typed["public_url"]:
            raise InputError("The public address is empty: give one like https://remend.example.com")
        public_url = web_address(with_scheme(typed["public_url"]), "The public address")
        github = web_address(with_scheme(typed["github"] or "github.com"), "GitHub's address")
        organization = typed["organization"].removeprefix("@")
        if not re.fullmatch(r"[A-Za-z0-9_-]{0,100}", organization):
            raise InputError("Give the organisation's name as it stands in its address, such as my-team")
        if is_local(public_url) and not is_local(github):
            raise InputError("GitHub cannot reach this machine's own address: give a public one")
        return cls(public_url=public_url.removesuffix("/webhook"), organization=organization, github=github)


class AddressTester:
    """Posts to the webhook's address as GitHub would, and sees whether that arrives at this very process."""

    def __init__(self) -> None:
        self._arrived: dict[str, bool] = {}

    def notice(self, request: Request) -> None:
        """Record that a test request has arrived, if this request has the header of a pending one."""
        if (probe := request.headers.get(PROBE_HEADER, "")) in self._arrived:
            self._arrived[probe] = True

    def obstacle(self, choices: AddressChoices) -> str | None:
        """Test the public URL, and return a sentence on why webhooks would not arrive, or None."""
        host = urlsplit(choices.public_url).hostname or ""
        try:
            found = [ipaddress.ip_address(info[4][0]) for info in socket.getaddrinfo(host, None)]
        except (OSError, UnicodeError):
            return f"The name {host} does not resolve. Is it spelt right?"
        # An Enterprise Server may well be on the same private network.
        if is_hosted(choices.github) and not any(address.is_global for address in found):
            return f"{host} is on a private network ({found[0]}), which GitHub cannot reach."
        return self._send(webhook_url(choices.public_url))

    def _send(self, url: str) -> str | None:
        """POST a test request to `url`. Returns None if it reaches this process, or else the reason."""
        probe = secrets.token_hex(16)
        self._arrived[probe] = False
        try:
            headers = {PROBE_HEADER: probe}
            with httpx.stream("POST", url, headers=headers, timeout=PROBE_SECONDS, trust_env=False) as answer:
                return None if self._arrived[probe] else _wrong_answer(url, answer)
        except _NO_ANSWER as error:
            return _no_answer(url, error)
        finally:
            del self._arrived[probe]


def _wrong_answer(url: str, answer: httpx.Response) -> str:
    """Explain that the webhook URL redirects, or is answered by another server."""
    if answer.has_redirect_location:
        return f"{url} redirects to {answer.headers['location'][:200]}. A webhook needs a direct answer."
    return f"{url} does not lead to this server: something else answers there, with {answer.status_code}."


def github_obstacle(api: str) -> str | None:
    """Test that a URL is GitHub's API, and return a sentence on why it is not, or None.

    GitHub refuses a request for the App that has no credentials, and does so in JSON. The API of github.com
    is not tested.
    """
    if api == API_URL:
        return None
    try:
        with httpx.stream("GET", f"{api.rstrip('/')}/app", timeout=PROBE_SECONDS) as answer:
            if answer.status_code in (401, 403) and "json" in answer.headers.get("content-type", ""):
                return None
            return f"{api} is not GitHub's API: something else answers there, with {answer.status_code}."
    except _NO_ANSWER as error:
        return _no_answer(api, error)


def _no_answer(url: str, error: Exception) -> str:
    """Explain in a sentence that a request to `url` timed out or could not connect."""
    if isinstance(error, httpx.TimeoutException):
        return f"{url} did not answer within {PROBE_SECONDS} seconds."
    return f"Nothing answers at {url}: {str(error).rstrip('.')}."


def with_scheme(address: str) -> str:
    """Put `https://` in front of an address that has no scheme."""
    return address if "://" in address else f"https://{address}"


def api_url(site: str) -> str:
    """Return the REST API's URL for a GitHub site: its `api.` host, or `/api/v3` on Enterprise Server."""
    parts = urlsplit(site)
    return f"https://api.{_bare_host(site)}" if is_hosted(site) else f"{parts.scheme}://{parts.netloc}/api/v3"


def is_hosted(site: str) -> bool:
    """Whether a site is github.com or under ghe.com, and so not a self-hosted Enterprise Server."""
    return _bare_host(site) == "github.com" or _bare_host(site).endswith(".ghe.com")


def is_local(address: str) -> bool:
    """Whether a URL's host is localhost or a loopback address."""
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _bare_host(site: str) -> str:
    """Return a URL's host and port in lower case, without a leading `www.` or `api.`."""
    return urlsplit(site).netloc.lower().removeprefix("www.").removeprefix("api.")
