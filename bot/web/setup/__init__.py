"""/setup: registers the App through GitHub's manifest flow, shows the first webhook arrive, and closes."""

import json
import secrets
import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import structlog
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from agents.errors import InputError
from bot.config.credentials import APP_FILE, StoredApp, save_app, web_address, webhook_url
from bot.config.settings import Settings
from bot.github import GitHubApp, GitHubError, load_manifest
from bot.github.api import web_url
from bot.github.manifest import apps_url, convert_manifest, registration_url
from bot.monitoring.heartbeats import Heartbeat
from bot.store.records import DAY
from bot.web.access import has_token
from bot.web.setup.address import AddressChoices, AddressTester, api_url, github_obstacle
from bot.web.setup.first_webhook import first_webhook, send_again
from bot.web.setup.progress import Progress, Registered
from bot.web.templating import Templates

LAST_PAGE_SECONDS = DAY
TEMPLATES = Templates(redact=str)  # These pages show only what the operator typed, and their own links.

log = structlog.get_logger()


class SetupPages:
    """The pages that register the GitHub App. They are closed if `on_registered` is None."""

    def __init__(
        self,
        settings: Settings,
        heartbeat: Heartbeat,
        home_link: str,
        on_registered: Callable[[], GitHubApp] | None,
    ) -> None:
        """Load set-up's saved progress. If set-up is open, save it, forgetting any earlier App."""
        self._settings, self._heartbeat, self._home_link = settings, heartbeat, home_link
        self._on_registered = on_registered
        self._progress = Progress.load(settings.data_dir)
        if on_registered:
            if self._progress.registered:  # The operator has removed that App, to register another.
                self._progress = Progress()
            self._progress.save(settings.data_dir)
        self._problem = ""
        self._lock = threading.Lock()
        self.app: GitHubApp | None = None
        self.probes = AddressTester()
        self.link = f"setup?token={self._progress.token}"
        # What the environment sets cannot be chosen here, since it would win at the next start.
        self._fixed = {"public_url": settings.public_url} if settings.public_url else {}
        if "github_api_url" in settings.model_fields_set:
            self._fixed["github"] = web_url(web_address(settings.github_api_url, "REMEND_GITHUB_API_URL"))

    def public_url(self) -> str:
        """Return the configured public URL, or else the one entered during set-up, or an empty string."""
        choices = self._progress.choices
        return self._settings.public_url or (choices.public_url if choices else "")

    def begin(self, request: Request) -> Response:
        """Serve /setup: the form for the addresses, or once they are valid, the page that registers the App.

        It saves the choices and tests the addresses. The request needs the set-up token.
        """
        query, progress = request.query_params, self._progress
        if self._on_registered is None:
            return page("closed", 404)
        if not has_token(request, progress.token):
            return page("locked", 403)
        given = dict(progress.choices) if progress.choices and "public_url" not in query else query
        typed = {name: given.get(name, "").strip() for name in AddressChoices.model_fields} | self._fixed
        form = {
            "token": progress.token,
            "typed": typed,
            "fixed": self._fixed,
            "port": request.url.port or 8000,
        }
        if "change" in query or not (typed["public_url"] or "public_url" in query):
            return page("choose", error=None, **form)
        try:
            choices = AddressChoices.parse(typed)
            with self._lock:
                state = progress.start(choices)
                progress.save(self._settings.data_dir)
        except InputError as error:
            return page("choose", 400, error=str(error), **form)
        manifest = self._manifest(choices, request)
        return page(
            "register",
            action=registration_url(self._api_url(choices), state, choices.organization),
            manifest=manifest,
            manifest_json=json.dumps(manifest),
            choices=choices,
            obstacle=self.probes.obstacle(choices),
            github_obstacle=github_obstacle(self._api_url(choices)),
            token=progress.token,
        )

    def finish(self, request: Request) -> Response:
        """Handle GitHub's redirect back: exchange its code for the App's credentials and show the last page.

        The same URL shows that page again for a day. A wrong code or state, a failed exchange, or a second
        App from another tab gets an error page.
        """
        state, code = request.query_params.get("state", ""), request.query_params.get("code", "")
        with self._lock:
            if self._on_registered:
                if not (code and state in self._progress.started):
                    return page("locked", 403)
                try:
                    self._register(state, code, self._on_registered)
                except (GitHubError, InputError, OSError) as error:
                    log.error("set-up failed", error=str(error))
                    return page("failed", 502, error=str(error), again=f"../{self.link}")
        done = self._progress.registered
        is_registered = done is not None and done.came_with(state, code)
        if code and state in self._progress.started and not is_registered:  # Confirmed in another tab too.
            choices = self._progress.started[state]
            apps = apps_url(self._api_url(choices), choices.organization)
            return page("spare", 403, app=done, apps=apps)
        if not done or time.time() > done.at + LAST_PAGE_SECONDS:
            return page("closed", 404)
        return self._last_page(request, done) if is_registered else page("locked", 403)

    def _api_url(self, choices: AddressChoices) -> str:
        """Return GitHub's API URL: the configured one, or else that of the site chosen in the form."""
        return self._settings.github_api_url if "github" in self._fixed else api_url(choices.github)

    def _manifest(self, choices: AddressChoices, request: Request) -> dict[str, Any]:
        """Build the App manifest for GitHub, with this server's name, webhook URL and callback URL."""
        # The browser comes back the way it came. This is a guess at that, which the page's script corrects.
        public = request.url.netloc == urlsplit(choices.public_url).netloc
        here = choices.public_url if public else str(request.base_url).rstrip("/")
        return load_manifest() | {
            "name": self._progress.name,
            "url": choices.public_url,
            "hook_attributes": {"url": webhook_url(choices.public_url), "active": True},
            "redirect_url": f"{here}/setup/callback",
        }

    def _register(self, state: str, code: str, on_registered: Callable[[], GitHubApp]) -> None:
        """Exchange GitHub's code for the new App's credentials, save them and call `on_registered`.

        A failure to start work or to set the webhook secret is kept for the last page to show.
        """
        data_dir, progress, choices = self._settings.data_dir, self._progress, self._progress.started[state]
        api = self._api_url(choices)
        new = convert_manifest(code, api)
        secret = new.webhook_secret or secrets.token_hex(32)
        stored = StoredApp(
            app_id=str(new.id), webhook_secret=secret, github_api_url=api, public_url=choices.public_url
        )
        save_app(data_dir, stored, new.pem)
        self._on_registered, progress.choices = None, choices
        progress.registered = Registered(
            state=state, code=code, name=new.name or new.slug, slug=new.slug, html_url=new.html_url
        )
        log.info("the App is registered; install it next", url=f"{new.html_url}/installations/new")
        try:
            progress.save(data_dir)
            app = on_registered()
            if not new.webhook_secret:
                app.update_hook(webhook_url(choices.public_url), secret)
        except InputError as error:
            self._problem = f"Remend could not start work: {error}. Fix this, then start it again."
        except GitHubError as error:
            self._problem = (
                f"{error}. Copy the webhook secret from {data_dir / APP_FILE} to the App's settings."
            )

    def _last_page(self, request: Request, done: Registered) -> Response:
        """Render the final set-up page with the first webhook's status. A POST asks for a redelivery."""
        if request.method == "POST" and self.app:
            send_again(self.app)
            return RedirectResponse(f"?{request.url.query}", 303)
        return page(
            "done",
            app=done,
            webhook=self.app and first_webhook(self._heartbeat.status, self.app, done.at),
            webhook_url=webhook_url(self.public_url()),
            home=f"../{self._home_link}",
            settings=self._settings,
            problem=self._problem,
        )


def page(name: str, status: int = 200, /, **values: object) -> Response:
    """Render the set-up template `name` as an HTML response whose referrer policy sends only the origin."""
    response = TEMPLATES.page(f"setup/{name}", status, **values)
    # With `no-referrer`, the form would reach GitHub with no origin.
    response.headers["Referrer-Policy"] = "strict-origin"
    return response
