"""/setup: registers the App through GitHub's manifest flow, and then closes."""

import hmac
import ipaddress
import json
import re
import secrets
import threading
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import urlencode, urlsplit

import jinja2
import structlog
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from agents.errors import InputError
from bot.credentials import APP_FILE, StoredApp, save_app, web_address, webhook_url
from bot.github import GitHubApp, GitHubError, load_manifest
from bot.github.api import web_url
from bot.github.manifest import convert_manifest, registration_url
from bot.settings import Settings

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Referrer-Policy": "strict-origin",  # the address holds the token
}
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("bot.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)

log = structlog.get_logger()


@dataclass(frozen=True)
class Choices:
    public_url: str
    organization: str
    github: str


class Setup:
    def __init__(self, settings: Settings, on_registered: Callable[[], GitHubApp] | None) -> None:
        self._settings = settings
        self._on_registered = on_registered
        self._token = secrets.token_urlsafe(16)
        self._name = f"{load_manifest()['name']} {secrets.token_hex(2)}"  # names are unique on all of GitHub
        self._started: deque[tuple[str, Choices]] = deque(maxlen=50)
        self._lock = threading.Lock()
        self.path = f"/setup?token={self._token}"
        # What the environment sets cannot be chosen here, since it would win at the next start.
        self._fixed = {"public_url": settings.public_url} if settings.public_url else {}
        if "github_api_url" in settings.model_fields_set:
            self._fixed["github"] = web_url(web_address(settings.github_api_url, "REMEND_GITHUB_API_URL"))

    def routes(self) -> list[Route]:
        return [Route("/setup", self._begin), Route("/setup/callback", self._finish)]

    def _begin(self, request: Request) -> Response:
        query = request.query_params
        if self._on_registered is None:
            return page("closed", 404)
        if not hmac.compare_digest(query.get("token", "").encode(), self._token.encode()):
            return page("locked", 403)
        typed = {name: query.get(name, "").strip() for name in Choices.__match_args__} | self._fixed
        form = {"token": self._token, "typed": typed, "fixed": self._fixed, "port": request.url.port or 8000}
        if "change" in query or not typed["public_url"]:
            return page("choose", error=None, **form)
        try:
            choices = self._check(typed)
        except InputError as error:
            return page("choose", 400, error=str(error), **form)
        state = secrets.token_urlsafe(16)
        with self._lock:
            self._started.append((state, choices))
        manifest = self._manifest(choices, request)
        return page(
            "register",
            action=registration_url(self._api_url(choices), state, choices.organization),
            manifest=manifest,
            manifest_json=json.dumps(manifest),
            choices=choices,
            change=f"?{urlencode({'token': self._token, 'change': 1, **asdict(choices)})}",
        )

    def _check(self, typed: Mapping[str, str]) -> Choices:
        public_url = web_address(with_scheme(typed["public_url"]), "The public address")
        github = web_address(with_scheme(typed["github"] or "github.com"), "GitHub's address")
        organization = typed["organization"].removeprefix("@")
        if not re.fullmatch(r"[A-Za-z0-9_-]{0,100}", organization):
            raise InputError("Give the organisation's name as it stands in its address, such as my-team")
        if is_local(public_url) and not is_local(github):
            raise InputError("GitHub cannot reach this machine's own address: give a public one")
        return Choices(public_url.removesuffix("/webhook"), organization, github)

    def _api_url(self, choices: Choices) -> str:
        return self._settings.github_api_url if "github" in self._fixed else api_url(choices.github)

    def _manifest(self, choices: Choices, request: Request) -> dict[str, Any]:
        # The browser comes back the way it came. Behind a proxy only the public address knows its scheme.
        public = request.url.netloc == urlsplit(choices.public_url).netloc
        here = choices.public_url if public else str(request.base_url).rstrip("/")
        return load_manifest() | {
            "name": self._name,
            "url": choices.public_url,
            "hook_attributes": {"url": webhook_url(choices.public_url), "active": True},
            "redirect_url": f"{here}/setup/callback",
        }

    def _finish(self, request: Request) -> Response:
        state, code = request.query_params.get("state", ""), request.query_params.get("code", "")
        with self._lock:
            if self._on_registered is None:
                return page("closed", 404)
            choices = dict(self._started).get(state)
            if choices is None or not code:
                return page("locked", 403)
            try:
                return self._register(code, choices, self._on_registered)
            except (GitHubError, OSError) as error:
                log.error("set-up failed", error=str(error))
                return page("failed", 502, error=str(error), again=self.path)

    def _register(self, code: str, choices: Choices, on_registered: Callable[[], GitHubApp]) -> Response:
        data_dir, api = self._settings.data_dir, self._api_url(choices)
        new = convert_manifest(code, api)
        secret = new.webhook_secret or secrets.token_hex(32)
        stored = StoredApp(
            app_id=str(new.id), webhook_secret=secret, github_api_url=api, public_url=choices.public_url
        )
        save_app(data_dir, stored, new.pem)
        self._on_registered = None
        install = f"{new.html_url}/installations/new"
        log.info("the App is registered; install it next", url=install)
        problem = None
        try:
            app = on_registered()
            if not new.webhook_secret:
                app.update_hook(webhook_url(choices.public_url), secret)
        except InputError as error:
            problem = f"Remend could not start work: {error}. Mend that, and start it again."
        except GitHubError as error:
            problem = f"{error}. Copy the webhook secret from {data_dir / APP_FILE} into the App's settings."
        return page("done", app=new, install=install, settings=self._settings, problem=problem)


def page(name: str, status: int = 200, /, **values: object) -> Response:
    return HTMLResponse(TEMPLATES.get_template(f"setup/{name}.html").render(values), status, HEADERS)


def with_scheme(address: str) -> str:
    return address if "://" in address else f"https://{address}"


def api_url(site: str) -> str:
    parts = urlsplit(site)
    host = parts.netloc.lower().removeprefix("www.").removeprefix("api.")
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host}"
    return f"{parts.scheme}://{parts.netloc}/api/v3"


def is_local(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
