"""The App as a whole: its identity, installations and webhook."""

import itertools
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import httpx

from bot.github.api import API_URL, MAX_ROWS, Api, Connection, RetryPolicy, listing, parse_as, web_url
from bot.github.auth import AppJwt, InstallationToken
from bot.github.errors import GitHubError, NotFound
from bot.github.identity import Identity
from bot.github.models import App, HookConfig, Installation, Listing, RepositoryInfo, User, WebhookDelivery
from bot.github.repo import Repo

MAX_REDELIVERIES = 5
REDELIVERY_WINDOW = timedelta(days=3)


class GitHubApp:
    """The client for App-level endpoints, which also makes the client for each repository.

    Make one for the process; all threads may share it. Making it sends no request.
    """

    def __init__(
        self,
        app_id: int | str,
        private_key: str,
        api_url: str = API_URL,
        *,
        retry_policy: RetryPolicy = RetryPolicy(),  # noqa: B008 (frozen)
    ) -> None:
        self.web_url = web_url(api_url)
        self._api = Api(Connection(api_url, retry_policy), AppJwt(app_id, private_key))
        self._apps = self._api.rest.apps
        self._tokens: dict[int, InstallationToken] = {}
        self._info: App | None = None
        self._identity: Identity | None = None

    def close(self) -> None:
        """Close the HTTP connection pool, which the clients of all repositories share."""
        self._api.connection.client.close()

    def info(self) -> App:
        """Fetch the App's current slug, permissions and events from GitHub, and refresh the cached copy."""
        self._info = parse_as(App, self._apps.get_authenticated())
        return self._info

    def slug(self) -> str:
        """Return the App's slug, the name that people mention. It is fetched once and cached."""
        return (self._info or self.info()).slug

    def repo(
        self, installation_id: int, full_name: str, before_write: Callable[[], object] = lambda: None
    ) -> Repo:
        """Return a client for one repository, authenticated as the App's installation.

        `before_write` runs before every write and push, and may raise to stop it.
        """
        api = self._as_installation(installation_id, before_write)
        return Repo(api, full_name, self._identify(api))

    def locate(self, installation_id: int, full_name: str, repo_id: int | None) -> tuple[int, RepositoryInfo]:
        """Fetch a repository's current installation id and details, even after a rename or transfer.

        GitHub redirects an old name only until it is reused, so the result is checked against `repo_id`.
        """
        try:
            info = self.repo(installation_id, full_name).info()
        except NotFound:  # It was transferred, or the App was installed again.
            installation_id = parse_as(
                Installation, self._apps.get_repo_installation(*full_name.split("/"))
            ).id
            info = self.repo(installation_id, full_name).info()
        if repo_id and info.id != repo_id:  # This route is where GitHub's redirects lead. githubkit lacks it.
            api = self._as_installation(installation_id)
            info = parse_as(RepositoryInfo, api.request("GET", f"/repositories/{repo_id}"))
        return installation_id, info

    def installations(self) -> Listing[Installation]:
        """List the App's installations."""
        return listing(self._api.rows(Installation, self._apps.list_installations))

    def hook(self) -> HookConfig:
        """Fetch the App's webhook configuration."""
        return parse_as(HookConfig, self._apps.get_webhook_config_for_app())

    def update_hook(self, url: str, secret: str | None = None) -> None:
        """Set the URL of the App's webhook, and its secret if one is given."""
        self._apps.update_webhook_config_for_app(
            url=url, content_type="json", **({"secret": secret} if secret else {})
        )

    def deliveries(self) -> list[WebhookDelivery]:
        """List the webhook delivery attempts of the last three days, newest first; at most 3,000."""
        since = datetime.now(UTC) - REDELIVERY_WINDOW
        rows = itertools.islice(self._api.rows(WebhookDelivery, self._apps.list_webhook_deliveries), MAX_ROWS)
        return list(itertools.takewhile(lambda row: not row.delivered_at or row.delivered_at >= since, rows))

    def missed_deliveries(self) -> list[WebhookDelivery]:
        """List the recent webhook events that never got a 2xx answer, oldest first.

        An event that has failed five redeliveries is left out.
        """
        attempts = self.deliveries()
        tries = Counter(attempt.guid for attempt in attempts)
        arrived = {attempt.guid for attempt in attempts if 200 <= attempt.status_code < 300}
        events = {attempt.guid: attempt for attempt in reversed(attempts)}
        return [
            row for guid, row in events.items() if guid not in arrived and tries[guid] <= MAX_REDELIVERIES
        ]

    def redeliver(self, delivery_id: int) -> None:
        """Ask GitHub to send a webhook delivery again."""
        self._apps.redeliver_webhook_delivery(delivery_id)

    def _as_installation(
        self, installation_id: int, before_write: Callable[[], object] = lambda: None
    ) -> Api:
        """Return an API client that uses the installation's shared token."""
        token = self._tokens.setdefault(installation_id, InstallationToken(self._api, installation_id))
        return Api(self._api.connection, token, before_write)

    def _identify(self, installation: Api) -> Identity:
        """Return the App's id, slug and commit email address. They are looked up once and cached."""
        if self._identity is None:
            app = self._info or self.info()
            login = f"{app.slug}[bot]"
            try:
                user = parse_as(User, installation.rest.users.get_by_username(quote(login)))
                mailbox = f"{user.id}+{login}"
            except GitHubError:  # the id only gives commits the App's picture
                mailbox = login
            email = f"{mailbox}@users.noreply.{httpx.URL(self.web_url).host}"
            self._identity = Identity(app.id, app.slug, email)
        return self._identity
