"""All routes of the server."""

from collections.abc import Callable

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from bot.github import GitHubApp
from bot.metrics import Metrics
from bot.settings import Settings
from bot.status import Heartbeat
from bot.store import Store, StoreDown
from bot.web import run_page
from bot.web.setup import Setup
from bot.web.webhook import Webhook


class Site:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        heartbeat: Heartbeat,
        redact: Callable[[str], str],
        on_registered: Callable[[], GitHubApp] | None,
    ) -> None:
        """The set-up page is open only with `on_registered`, which it calls when it has stored the App."""
        self._store, self._heartbeat = store, heartbeat
        self._metrics = Metrics(store)
        self._webhook: Webhook | None = None
        self.setup = Setup(settings, on_registered)
        self.app = Starlette(
            routes=[
                Route("/webhook", self._answer_webhook, methods=["POST"]),
                Route("/healthz", self._health),
                Route("/metrics", self._show_metrics),
                Route("/", self._front_page),
                *self.setup.routes(),
                *run_page.routes(journal=store.journal, redact=redact, private=settings.private_run_pages),
            ],
            exception_handlers={StoreDown: store_down},
        )

    def accept_webhooks(self, settings: Settings, slug: Callable[[], str], wake: Callable[[], None]) -> None:
        self._webhook = Webhook(settings, self._store, self._metrics, self._heartbeat, slug, wake)

    async def _answer_webhook(self, request: Request) -> Response:
        if self._webhook is None:
            return JSONResponse({"result": "not_set_up", "error": "this server has no App yet"}, 503)
        return await self._webhook.answer(request)

    def _health(self, request: Request) -> Response:
        self._store.ping()
        return JSONResponse(
            {"status": "ok", "store": "up", "app": "set up" if self._webhook else "not set up"}
        )

    def _show_metrics(self, request: Request) -> Response:
        return Response(self._metrics.render(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def _front_page(self, request: Request) -> Response:
        hint = "" if self._webhook else " To set it up, open the link that `remend serve` printed."
        return PlainTextResponse(f"Remend is running.{hint}\n")


def store_down(request: Request, error: Exception) -> Response:
    # The cause is in the log: it names a path or a host, and anyone can ask.
    return JSONResponse({"status": "down", "store": "down", "error": "the store is down"}, 503)
