"""What each process tells the others through the store: its workers, and the last webhooks that it saw.

A webhook is only noted in memory. So it waits for no second write, and a stranger cannot cause any.
"""

import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from pydantic import BaseModel, Field

from bot.store import Store, StoreDown
from bot.store.records import DAY

BEAT_SECONDS = 5
MISSED_BEATS = 6  # A process that misses so many is no longer shown.
WEBHOOK_SECONDS = 365 * DAY
ACCEPTED, REFUSED, PROCESS = "webhook", "refused webhook", "process:"


class SeenWebhook(BaseModel, frozen=True):
    """When a webhook arrived and how it was answered. `cause` is set if it was refused."""

    at: float = Field(default_factory=time.time)
    event: str
    result: str
    cause: str = ""


class Process(BaseModel, frozen=True):
    """A running server or worker process, and how many of its workers are busy."""

    host: str
    pid: int
    busy: int
    workers: int


class ServiceStatus(BaseModel, frozen=True):
    """The running processes, and the last accepted and refused webhooks."""

    processes: list[Process]
    last_webhook: SeenWebhook | None
    last_refused_webhook: SeenWebhook | None

    @classmethod
    def parse(cls, texts: dict[str, str]) -> "ServiceStatus":
        """Build the status from the JSON records that heartbeats have stored, given by name."""
        seen = {
            name: SeenWebhook.model_validate_json(texts[name]) for name in texts.keys() & {ACCEPTED, REFUSED}
        }
        processes = [Process.model_validate_json(texts[name]) for name in texts if name.startswith(PROCESS)]
        return cls(
            processes=sorted(processes, key=lambda process: (process.host, process.pid)),
            last_webhook=seen.get(ACCEPTED),
            last_refused_webhook=seen.get(REFUSED),
        )


class Heartbeat:
    """A background thread that stores this process's load and latest webhooks every few seconds."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._name = PROCESS + secrets.token_hex(8)
        self._load: Callable[[], tuple[int, int]] | None = None
        self._seen: dict[str, SeenWebhook] = {}
        self._stored: dict[str, SeenWebhook] = {}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="heartbeat", daemon=True)

    def start(self, load: Callable[[], tuple[int, int]]) -> None:
        """Start the heartbeat thread. `load` returns the number of busy workers, and the maximum."""
        self._load = load
        self._thread.start()

    def stop(self) -> None:
        """Stop the heartbeat thread, waiting up to a second for it."""
        self._stopped.set()
        if self._load:
            self._thread.join(1)  # It may be waiting for a store that is down.

    def saw(self, webhook: SeenWebhook) -> None:
        """Note a webhook in memory as the latest accepted or refused one. The next beat stores it."""
        self._seen[REFUSED if webhook.cause else ACCEPTED] = webhook

    def status(self) -> ServiceStatus:
        """The stored status of all processes, updated with this one's current load and unstored webhooks."""
        own = {name: seen.model_dump_json() for name, seen in self._unstored_webhooks().items()}
        if self._load:
            own[self._name] = self._process_json()
        return ServiceStatus.parse(self._store.dashboard.statuses() | own)

    def _unstored_webhooks(self) -> dict[str, SeenWebhook]:
        """The latest accepted and refused webhooks that have not been written to the store yet."""
        return {name: seen for name, seen in self._seen.copy().items() if seen is not self._stored.get(name)}

    def _process_json(self) -> str:
        """This process's host, pid and worker load, as JSON."""
        assert self._load
        busy, workers = self._load()
        return Process(
            host=socket.gethostname(), pid=os.getpid(), busy=busy, workers=workers
        ).model_dump_json()

    def _run(self) -> None:
        """Store the status every few seconds until stopped, then expire this process's record."""
        while not self._stopped.is_set():
            self._beat(BEAT_SECONDS * MISSED_BEATS)
            self._stopped.wait(BEAT_SECONDS)
        self._beat(0)

    def _beat(self, seconds: float) -> None:
        """Store this process's load, to expire after `seconds`, and any new webhooks. Ignores outages."""
        with suppress(StoreDown):  # The scheduler reports it.
            self._store.dashboard.set_status(self._name, self._process_json(), seconds)
            for name, seen in self._unstored_webhooks().items():
                self._store.dashboard.set_status(name, seen.model_dump_json(), WEBHOOK_SECONDS)
                self._stored[name] = seen
