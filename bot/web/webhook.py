"""POST /webhook: verify, put the request in its inbox, answer."""

import asyncio
import hmac
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Any
from urllib.parse import unquote_plus

import structlog
from pydantic_core import from_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from agents.errors import InputError
from bot import triggers
from bot.config.settings import Settings
from bot.github import GitHubError, load_manifest
from bot.monitoring.heartbeats import Heartbeat, SeenWebhook
from bot.monitoring.metrics import Metrics
from bot.render.safe_text import shorten
from bot.store import NewItem, Store, StoreDown
from bot.store.records import DELIVERY

MAX_BYTES = 25_000_000
SMALL_BYTES = 256_000  # a larger body waits on disk until it is verified
QUICK_CHARACTERS = 2000  # more Markdown than this can take seconds, and is read off the event loop
MAX_DELIVERY_LENGTH = 200

log = structlog.get_logger()


@dataclass
class WebhookRefused(Exception):
    """Raised to refuse a webhook, with the HTTP status, a label for the metrics and the reason."""

    status: int
    result: str
    cause: str


class Webhook:
    """The handler of GitHub's webhooks, which verifies each and queues it in its thread's inbox."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        metrics: Metrics,
        heartbeat: Heartbeat,
        slug: Callable[[], str],
        wake: Callable[[], None],
    ) -> None:
        assert settings.webhook_secret
        self._secret = settings.webhook_secret.get_secret_value().encode()
        self._allows = settings.allows
        self._batches = Batches(store, wake)
        self._metrics, self._heartbeat = metrics, heartbeat
        self._ask_slug = slug
        self._slug = ""
        # GitHub sends `check_suite` unasked to an App that may write checks.
        self._events = {*load_manifest()["default_events"], "check_suite"}

    async def answer(self, request: Request) -> Response:
        """Handle one webhook and answer in JSON, with 202 or a refusal. Records the result for monitoring."""
        began = time.perf_counter()
        delivery = request.headers.get("x-github-delivery", "")
        try:
            result, cause = await self._receive(request, delivery), ""
            response = JSONResponse({"result": result}, 202)
        except WebhookRefused as refusal:
            result, cause = refusal.result, refusal.cause
            log.warning("webhook refused", delivery=delivery[:MAX_DELIVERY_LENGTH], cause=cause)
            response = JSONResponse({"result": result, "error": cause}, refusal.status)
        event = shorten(request.headers.get("x-github-event", "unnamed"), 40)
        self._heartbeat.saw(SeenWebhook(event=event, result=result, cause=cause and shorten(cause, 300)))
        self._metrics.webhook(result, time.perf_counter() - began)
        return response

    async def _receive(self, request: Request, delivery: str) -> str:
        """Verify, parse and store a webhook. Returns "queued", "repeated" or "ignored".

        Raises WebhookRefused for a bad request, an account that is not allowed, or an outage.
        """
        body = await verified_body(request, self._secret)
        event = request.headers.get("x-github-event")
        if not event or not 0 < len(delivery) <= MAX_DELIVERY_LENGTH:
            raise WebhookRefused(
                400, "malformed", "the headers X-GitHub-Event and X-GitHub-Delivery are needed"
            )
        parsed = await self._read(event, body)
        if parsed is None:
            return "ignored"
        if not self._allows(parsed.repo.owner):
            cause = f"the account {parsed.repo.owner} is not in REMEND_ALLOWED_ACCOUNTS"
            raise WebhookRefused(202, "account_not_allowed", cause)  # 2xx, or it would be redelivered
        try:
            new = await self._batches.post(
                NewItem(parsed.thread, parsed.model_dump_json(), key=DELIVERY + delivery)
            )
        except StoreDown as error:
            log.error("the store is down", delivery=delivery, error=str(error))
            raise WebhookRefused(503, "store_down", "the store is down; deliver this again later") from error
        result = "queued" if new else "repeated"
        log.info("webhook", delivery=delivery, thread=parsed.repo.label(parsed.thread), result=result)
        return result

    async def _read(self, event: str, body: bytes) -> triggers.Request | None:
        """Parse a webhook's body into a request for Remend, or None if the event needs no action.

        Large bodies are parsed off the event loop. Raises WebhookRefused if the body is malformed or GitHub
        is down.
        """
        try:
            payload = (
                read_payload(body)
                if len(body) <= SMALL_BYTES
                else await asyncio.to_thread(read_payload, body)
            )
            if event not in self._events:
                return None
            self._slug = self._slug or await asyncio.to_thread(self._ask_slug)
            if markdown_length(payload) <= QUICK_CHARACTERS:
                return triggers.parse(event, payload, self._slug)
            return await asyncio.to_thread(triggers.parse, event, payload, self._slug)
        except InputError as error:
            raise WebhookRefused(400, "malformed", str(error)) from error
        except GitHubError as error:
            raise WebhookRefused(503, "github_down", f"cannot learn the App's name: {error}") from error


def read_payload(body: bytes) -> dict[str, Any]:
    """Decode a webhook's body, JSON or form-encoded. Raises InputError unless it is a JSON object."""
    try:
        form = body.startswith(b"payload=")
        payload = from_json(unquote_plus(body.decode().removeprefix("payload=")) if form else body)
    except ValueError as error:
        raise InputError(f"the body is not JSON: {error}") from error
    if not isinstance(payload, dict):
        raise InputError("the body is not a JSON object")
    return payload


def markdown_length(payload: dict[str, Any]) -> int:
    """Return the total length of the `body` texts in a webhook's payload, such as an issue's."""
    return sum(len(str(part.get("body"))) for part in payload.values() if isinstance(part, dict))


async def verified_body(request: Request, secret: bytes) -> bytes:
    """Read a webhook's body and check its HMAC signature and size. Raises WebhookRefused if bad."""
    too_large = WebhookRefused(413, "too_large", f"the body is over {MAX_BYTES // 1_000_000} MB")
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    digest = hmac.new(secret, digestmod="sha256")
    with SpooledTemporaryFile(SMALL_BYTES) as body:
        try:
            async for chunk in request.stream():
                if body.tell() + len(chunk) > MAX_BYTES:
                    raise too_large
                digest.update(chunk)
                body.write(chunk)
        except ClientDisconnect:
            raise WebhookRefused(400, "malformed", "the body was cut short") from None
        signature = request.headers.get("x-hub-signature-256", "").encode()
        if not hmac.compare_digest(signature, f"sha256={digest.hexdigest()}".encode()):
            raise WebhookRefused(
                401, "bad_signature", "X-Hub-Signature-256 does not match the webhook secret"
            )
        body.seek(0)
        return body.read()


class Batches:
    """Stores webhooks in batches: those that arrive during one write share the next transaction."""

    def __init__(self, store: Store, wake: Callable[[], None]) -> None:
        self._store = store
        self._wake = wake
        self._waiting: list[tuple[NewItem, asyncio.Future[bool]]] = []
        self._thread = ThreadPoolExecutor(1, "deliveries")  # its own, so that slow parses cannot hold it up
        self._writer: asyncio.Task[None] | None = None

    async def post(self, post: NewItem) -> bool:
        """Queue an inbox item for the next batch and wait until it is stored. False for a duplicate."""
        answer: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((post, answer))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())
        return await asyncio.shield(answer)

    async def _write(self) -> None:
        """Store the waiting items batch by batch, give each caller its result and wake the workers."""
        while self._waiting:
            batch, self._waiting = self._waiting, []
            writing = asyncio.wrap_future(self._thread.submit(self._store.post, *(post for post, _ in batch)))
            (outcome,) = await asyncio.gather(writing, return_exceptions=True)
            for position, (_, answer) in enumerate(batch):
                if isinstance(outcome, BaseException):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome[position])
            self._wake()
