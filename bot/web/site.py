"""All routes of the server."""

import asyncio
import threading
from collections.abc import Callable
from http import HTTPStatus

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from agents.text.redaction import Redactor
from bot.config.settings import Settings
from bot.github import GitHubApp
from bot.monitoring.heartbeats import Heartbeat
from bot.monitoring.metrics import Metrics
from bot.store import Store, StoreDown
from bot.web.access import operator_secret
from bot.web.home import HomePage
from bot.web.prefix import StripPrefix
from bot.web.run_page import RunPages
from bot.web.setup import SetupPages
from bot.web.templating import Templates
from bot.web.visibility import VisibilityChecks
from bot.web.webhook import Webhook


class Site:
    """The ASGI application."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        heartbeat: Heartbeat,
        redactor: Redactor,
        on_registered: Callable[[], GitHubApp] | None,
    ) -> None:
        """Build the pages and routes of the server.

        The set-up page is open only with `on_registered`, which it calls when it has stored the App.
        """
        redactor.add(secret := operator_secret(settings))
        self._store, self._heartbeat, self._templates = store, heartbeat, Templates(redactor)
        self._metrics = Metrics(store)
        self._webhook: Webhook | None = None
        self.closing = threading.Event()
        """Set it to end the streams of open pages."""
        self.home = HomePage(store, heartbeat, self._templates, secret, has_model=bool(settings.model))
        self.setup = SetupPages(settings, heartbeat, self.home.link, on_registered)
        self.home.setup_link = self.setup.link
        self._visibility = VisibilityChecks(store)
        runs = RunPages(
            store, self._templates, self._visibility, secret, settings.private_run_pages, self.closing
        )
        routes = [
            Route("/webhook", self._answer_webhook, methods=["POST"]),
            Route("/healthz", self._health),
            Route("/metrics", self._show_metrics),
            Route("/", self._front_page),
            Route("/runs", self.home.page),
            Route("/runs/{id}", runs.page),
            Route("/runs/{id}/events", runs.events),
            Route("/setup", self.setup.begin),
            Route("/setup/callback", self.setup.finish, methods=["GET", "POST"]),
        ]
        app = Starlette(
            routes=routes, exception_handlers=dict.fromkeys((HTTPException, StoreDown), self._refuse)
        )
        self._app = StripPrefix(app, routes, self.setup.public_url)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Handle one ASGI request, ignoring its cancellation while the server is shutting down."""
        try:
            await self._app(scope, receive, send)
        except asyncio.CancelledError:
            # On stopping, uvicorn cancels slow requests, and would log a traceback for each.
            if not self.closing.is_set():
                raise

    def accept_webhooks(self, settings: Settings, app: GitHubApp, wake: Callable[[], None]) -> None:
        """Start handling webhooks for a registered App, and give the App to the pages that need it.

        `wake` is called after webhooks are stored, to wake the workers.
        """
        self._webhook = Webhook(settings, self._store, self._metrics, self._heartbeat, app.slug, wake)
        self.setup.app = self._visibility.app = app
        self.home.setup_link = None

    async def _answer_webhook(self, request: Request) -> Response:
        """Handle POST /webhook. Until an App is set up, note set-up's test request and answer 503."""
        if self._webhook is None:
            self.setup.probes.notice(request)
            return JSONResponse({"result": "not_set_up", "error": "this server has no App yet"}, 503)
        return await self._webhook.answer(request)

    def _health(self, request: Request) -> Response:
        """Serve /healthz as JSON: 200 if the store can take a write, and otherwise 503."""
        try:
            self._store.ping()
        except StoreDown:  # The cause is in the log: it names a path or a host, and anyone can ask.
            return JSONResponse({"status": "down", "store": "down", "error": "the store is down"}, 503)
        return JSONResponse(
            {"status": "ok", "store": "up", "app": "set up" if self._webhook else "not set up"}
        )

    def _show_metrics(self, request: Request) -> Response:
        """Serve /metrics in Prometheus's text format."""
        return Response(self._metrics.render(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def _front_page(self, request: Request) -> Response:
        """Serve a plain-text notice that Remend is running, which points to the link it printed."""
        purpose = "see its runs" if self._webhook else "set it up"
        return PlainTextResponse(
            f"Remend is running. To {purpose}, open the link that `remend serve` printed.\n"
        )

    def _refuse(self, request: Request, error: Exception) -> Response:
        """Render the HTML error page for an HTTPException, or a 503 page if the store is down."""
        if not isinstance(error, HTTPException):
            error = HTTPException(503, "The store is down. Try again in a moment.")
        title = HTTPStatus(error.status_code).phrase
        cause = "There is no such page." if error.detail == title else error.detail
        response = self._templates.page("problem", error.status_code, title=title.capitalize(), cause=cause)
        response.headers.update(error.headers or {})
        return response
