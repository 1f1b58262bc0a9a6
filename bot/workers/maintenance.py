"""What a server does on starting, and then now and then."""

import threading

import structlog

from bot.config.credentials import webhook_url
from bot.config.settings import Settings
from bot.github import GitHubApp, GitHubError
from bot.store import Store, StoreDown
from bot.store.records import DAY

ROUND_SECONDS = 600
RETRY_SECONDS = 60
REDELIVERY_PAUSE_SECONDS = 0.4  # GitHub allows 180 writes a minute to one endpoint

log = structlog.get_logger()


class Maintenance:
    def __init__(self, settings: Settings, store: Store, app: GitHubApp) -> None:
        self._settings = settings
        self._store = store
        self._app = app
        self._webhook_url = webhook_url(settings.public_url) if settings.public_url else None
        self._stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="maintenance", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def follow_address(self) -> None:
        """Point the App's webhook at this server. Only on starting, so that two servers cannot fight."""
        if self._webhook_url and self._app.hook().url != self._webhook_url:
            self._app.update_hook(self._webhook_url)
            log.info("the App's webhook now points here", url=self._webhook_url)
        self._webhook_url = None

    def redeliver(self) -> None:
        self._store.ping()  # each delivery has only a few tries: spend none while it could not be stored
        for delivery in self._app.missed_deliveries():
            self._app.redeliver(delivery.id)
            log.info("asked for a missed webhook", delivery=delivery.guid)
            if self._stopped.wait(REDELIVERY_PAUSE_SECONDS):
                return

    def expire(self) -> None:
        if threads := self._store.expire(self._settings.keep_days * DAY):
            log.info("old runs expired", threads=threads)

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                self.expire()
                self.follow_address()
                self.redeliver()
                self._stopped.wait(ROUND_SECONDS)
            except (GitHubError, StoreDown, RuntimeError) as error:  # httpx raises the last once it is closed
                if not self._stopped.is_set():
                    log.warning("maintenance failed", error=str(error))
                self._stopped.wait(RETRY_SECONDS)
