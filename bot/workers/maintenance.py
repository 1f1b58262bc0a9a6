"""A server's periodic housekeeping: expiring old runs, and keeping the webhook working."""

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
    """A background thread that expires old runs and asks for missed webhooks, every ten minutes."""

    def __init__(self, settings: Settings, store: Store, app: GitHubApp) -> None:
        self._settings = settings
        self._store = store
        self._app = app
        self._webhook_url = webhook_url(settings.public_url) if settings.public_url else None
        self._stopped = threading.Event()

    def start(self) -> None:
        """Start the maintenance loop in a daemon thread."""
        threading.Thread(target=self._run, name="maintenance", daemon=True).start()

    def stop(self) -> None:
        """Tell the maintenance loop to end, without waiting for it."""
        self._stopped.set()

    def follow_address(self) -> None:
        """Point the App's webhook at this server's public URL, if it points elsewhere.

        This happens once per process, so that two servers cannot keep taking it from each other.
        """
        if self._webhook_url and self._app.hook().url != self._webhook_url:
            self._app.update_hook(self._webhook_url)
            log.info("the App's webhook now points here", url=self._webhook_url)
        self._webhook_url = None

    def redeliver(self) -> None:
        """Ask GitHub to send each missed webhook again, pausing between the requests."""
        self._store.ping()  # each delivery has only a few tries: spend none while it could not be stored
        for delivery in self._app.missed_deliveries():
            self._app.redeliver(delivery.id)
            log.info("asked for a missed webhook", delivery=delivery.guid)
            if self._stopped.wait(REDELIVERY_PAUSE_SECONDS):
                return

    def expire(self) -> None:
        """Delete the threads, with their runs, that have been idle for longer than `keep_days`."""
        if threads := self._store.expire(self._settings.keep_days * DAY):
            log.info("old runs expired", threads=threads)

    def _run(self) -> None:
        """Expire old runs, update the webhook's URL and redeliver webhooks, in a loop until stopped."""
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
