"""Signed webhooks, sent in order from one thread and never retried, as on GitHub."""

import hmac
import json
import queue
import secrets
import threading
import uuid
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from bot.demo.loopback_http import Json


def now() -> str:
    """Return the current UTC time in GitHub's ISO 8601 format."""
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


@dataclass
class FakeDelivery:
    """One attempt to deliver an event. A `status` of 0 means that nobody answered."""

    event: str
    body: bytes = field(repr=False)
    guid: str = field(default_factory=lambda: str(uuid.uuid4()))
    id: int = 0
    status: int = 0
    redelivery: bool = False
    delivered_at: str = ""

    @property
    def payload(self) -> Json:
        """The webhook's body, decoded from JSON."""
        return dict(json.loads(self.body))

    def json(self) -> Json:
        """Return the delivery as GitHub's list of deliveries shows it."""
        return {
            "id": self.id,
            "guid": self.guid,
            "event": self.event,
            "action": self.payload.get("action"),
            "status_code": self.status,
            "redelivery": self.redelivery,
            "delivered_at": self.delivered_at,
        }


class Webhooks:
    """Sends signed webhooks to `url`, if it is on loopback. While `lost` is set, they fail unsent."""

    def __init__(self) -> None:
        """Make a random secret, and start the thread that sends webhooks."""
        self.url, self.secret, self.lost = "", secrets.token_hex(20), False
        self.deliveries: list[FakeDelivery] = []
        self._queue: queue.Queue[tuple[FakeDelivery, str] | None] = queue.Queue()
        self._thread = threading.Thread(target=self._work, name="stand-in webhooks", daemon=True)
        self._thread.start()

    def send(self, event: str, payload: Json) -> None:
        """Queue a webhook for delivery in the background."""
        self._enqueue(FakeDelivery(event, json.dumps(payload).encode()))

    def redeliver(self, delivery: FakeDelivery) -> None:
        """Queue a past delivery again, with the same GUID."""
        self._enqueue(replace(delivery, redelivery=True))

    def settle(self) -> None:
        """Wait until every event so far has been answered, or has failed."""
        self._queue.join()

    def close(self) -> None:
        """Deliver the webhooks that are queued, then stop the sending thread."""
        self._queue.put(None)
        self._thread.join()

    def headers(self, delivery: FakeDelivery) -> dict[str, str]:
        """Return a delivery's HTTP headers, including its HMAC signature."""
        signature = hmac.new(self.secret.encode(), delivery.body, "sha256").hexdigest()
        return {
            "Content-Type": "application/json",
            "X-GitHub-Event": delivery.event,
            "X-GitHub-Delivery": delivery.guid,
            "X-Hub-Signature-256": f"sha256={signature}",
        }

    def _enqueue(self, delivery: FakeDelivery) -> None:
        """Queue a delivery for the current URL, or for no URL while `lost` is set."""
        self._queue.put((delivery, "" if self.lost else self.url))

    def _work(self) -> None:
        """Send the queued webhooks in order and record each result, until closed."""
        while item := self._queue.get():
            delivery, url = item
            delivery.status = self._post(delivery, url)
            delivery.id, delivery.delivered_at = 2**33 + len(self.deliveries), now()
            self.deliveries.append(delivery)
            self._queue.task_done()
        self._queue.task_done()

    def _post(self, delivery: FakeDelivery, url: str) -> int:
        """POST a webhook and return the HTTP status, or 0 if it fails or the URL is not on loopback."""
        address = urlsplit(url)
        if address.hostname not in ("127.0.0.1", "localhost"):
            return 0
        try:
            with closing(HTTPConnection("127.0.0.1", address.port, timeout=10)) as connection:
                connection.request("POST", address.path, delivery.body, self.headers(delivery))
                return connection.getresponse().status
        except (OSError, HTTPException):
            return 0
