"""The App as a whole: its identity, installations and webhook."""

import itertools
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import httpx

from bot.github.api import MAX_ROWS, Api, RetryPolicy
from bot.github.auth import AppJwt, InstallationToken
from bot.github.connection import API_URL, Connection, web_url
from bot.github.errors import GitHubError, NotFound
from bot.github.identity import Identity
from bot.github.models import App, Delivery, HookConfig, Installation, Listing, RepositoryInfo, User
from bot.github.repo import Repo

MAX_REDELIVERIES = 5


class GitHubApp:
    """Make one for the process; all threads may share it. Making it sends no request."""

    def __init__(
        self,
        app_id: int | str,
        private_key: str,
        api_url: str = API_URL,
        *,
        retry_policy: RetryPolicy = RetryPolicy(),  # noqa: B008 (frozen)
    ) -> None:
        self.web_url = web_url(api_url)
        self._api = Api(Connection(api_url, retry_policy.timeout), AppJwt(app_id, private_key), retry_policy)
        self._installations: dict[int, Api] = {}
        self._info: App | None = None
        self._identity: Identity | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        self._api.connection.client.close()

    def info(self) -> App:
        """The App's slug, permissions and events, as they are now."""
        self._info = self._api.get(App, "/app")
        return self._info

    def slug(self) -> str:
        """Asks GitHub only the first time."""
        return (self._info or self.info()).slug

    def repo(
        self, installation_id: int, full_name: str, before_write: Callable[[], object] | None = None
    ) -> Repo:
        """A client for one job. `before_write` runs before every write and push, and may raise to stop it."""
        installation = self._as_installation(installation_id)
        api = replace(installation, prefix=f"/repos/{quote(full_name)}", before_write=before_write)
        return Repo(api, full_name, self._identify(installation))

    def locate(self, installation_id: int, full_name: str, repo_id: int | None) -> tuple[int, RepositoryInfo]:
        """A repository's installation and details now. GitHub redirects an old name, until it is reused."""
        path = f"/repos/{quote(full_name)}"
        try:
            info = self._as_installation(installation_id).get(RepositoryInfo, path)
        except NotFound:  # It was transferred, or the App was installed again.
            installation_id = self._api.get(Installation, f"{path}/installation").id
            info = self._as_installation(installation_id).get(RepositoryInfo, path)
        if repo_id and info.id != repo_id:
            info = self._as_installation(installation_id).get(RepositoryInfo, f"/repositories/{repo_id}")
        return installation_id, info

    def installations(self) -> Listing[Installation]:
        return self._api.listing(Installation, "/app/installations")

    def hook(self) -> HookConfig:
        return self._api.get(HookConfig, "/app/hook/config")

    def update_hook(self, url: str, secret: str | None = None) -> HookConfig:
        config = {"url": url, "content_type": "json"} | ({"secret": secret} if secret else {})
        return self._api.write(HookConfig, "PATCH", "/app/hook/config", config)

    def deliveries(self, within: timedelta = timedelta(days=3)) -> list[Delivery]:
        """Attempts to deliver a webhook, newest first; at most 3,000."""
        since = datetime.now(UTC) - within
        rows = itertools.islice(self._api.rows(Delivery, "/app/hook/deliveries"), MAX_ROWS)
        return list(itertools.takewhile(lambda row: not row.delivered_at or row.delivered_at >= since, rows))

    def missed_deliveries(self, within: timedelta = timedelta(days=3)) -> list[Delivery]:
        """Events that never got a 2xx answer, oldest first. One that failed five redeliveries is given up."""
        attempts = self.deliveries(within)
        tries = Counter(attempt.guid for attempt in attempts)
        arrived = {attempt.guid for attempt in attempts if 200 <= attempt.status_code < 300}
        events = {attempt.guid: attempt for attempt in reversed(attempts)}
        return [
            row for guid, row in events.items() if guid not in arrived and tries[guid] <= MAX_REDELIVERIES
        ]

    def redeliver(self, delivery_id: int) -> None:
        self._api.call("POST", f"/app/hook/deliveries/{delivery_id}/attempts")

    def _as_installation(self, installation_id: int) -> Api:
        with self._lock:
            if installation_id not in self._installations:
                token = InstallationToken(self._api, installation_id)
                self._installations[installation_id] = replace(self._api, credentials=token)
            return self._installations[installation_id]

    def _identify(self, installation: Api) -> Identity:
        if self._identity is None:
            app = self._info or self.info()
            login = f"{app.slug}[bot]"
            try:
                mailbox = f"{installation.get(User, f'/users/{quote(login)}').id}+{login}"
            except GitHubError:  # the id only gives commits the App's picture
                mailbox = login
            email = f"{mailbox}@users.noreply.{httpx.URL(self.web_url).host}"
            self._identity = Identity(app.id, app.slug, email)
        return self._identity
