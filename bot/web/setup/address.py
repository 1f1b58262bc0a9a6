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
    public_url: str
    organization: str
    github: str

    @classmethod
    def parse(cls, typed: Mapping[str, str]) -> "AddressChoices":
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
        if (probe := request.headers.get(PROBE_HEADER, "")) in self._arrived:
            self._arrived[probe] = True

    def obstacle(self, choices: AddressChoices) -> str | None:
        """Why GitHub's webhooks would not arrive, as a sentence."""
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
        self._arrived[probe := secrets.token_hex(16)] = False
        try:
            headers = {PROBE_HEADER: probe}
            with httpx.stream("POST", url, headers=headers, timeout=PROBE_SECONDS, trust_env=False) as answer:
                return None if self._arrived[probe] else _wrong_answer(url, answer)
        except _NO_ANSWER as error:
            return _no_answer(url, error)
        finally:
            del self._arrived[probe]


def _wrong_answer(url: str, answer: httpx.Response) -> str:
    if answer.has_redirect_location:
        return f"{url} redirects to {answer.headers['location'][:200]}. A webhook needs a direct answer."
    return f"{url} does not lead to this server: something else answers there, with {answer.status_code}."


def github_obstacle(api: str) -> str | None:
    """Why no GitHub seems to be at this API address, as a sentence.

    GitHub refuses a request for the App that has no credentials, and does so in JSON.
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
    if isinstance(error, httpx.TimeoutException):
        return f"{url} did not answer within {PROBE_SECONDS} seconds."
    return f"Nothing answers at {url}: {str(error).rstrip('.')}."


def with_scheme(address: str) -> str:
    return address if "://" in address else f"https://{address}"


def api_url(site: str) -> str:
    parts = urlsplit(site)
    return f"https://api.{_bare_host(site)}" if is_hosted(site) else f"{parts.scheme}://{parts.netloc}/api/v3"


def is_hosted(site: str) -> bool:
    """Whether GitHub itself runs this site."""
    return _bare_host(site) == "github.com" or _bare_host(site).endswith(".ghe.com")


def is_local(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _bare_host(site: str) -> str:
    return urlsplit(site).netloc.lower().removeprefix("www.").removeprefix("api.")
