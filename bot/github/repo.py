"""One repository, as one job sees it."""

from pathlib import Path
from urllib.parse import quote

from bot.github.api import Api
from bot.github.ci import Actions, Checks
from bot.github.clone import Clone
from bot.github.errors import NotFound
from bot.github.identity import Identity
from bot.github.issues import Issues
from bot.github.models import Access, Alert, Listing, RepositoryInfo, Rule
from bot.github.pulls import Pulls
from bot.github.reviews import Reviews
from bot.github.rules import branch_rules


class Repo:
    def __init__(self, api: Api, full_name: str, bot: Identity) -> None:
        self.full_name, self.bot, self._api = full_name, bot, api
        self.issues = Issues(api.needing("issues"), bot)
        self.pulls = Pulls(api.needing("pull_requests"), bot, owner=full_name.partition("/")[0])
        self.reviews = Reviews(api.needing("pull_requests"), bot, self.pulls)
        self.checks = Checks(api.needing("checks"), bot)
        self.actions = Actions(api.needing("actions"))

    def info(self) -> RepositoryInfo:
        return self._api.get(RepositoryInfo, "")

    def permission(self, login: str) -> str:
        """`admin`, `write`, `read` or `none`, over all of a user's grants."""
        try:
            return self._api.get(Access, f"/collaborators/{quote(login, safe='')}/permission").permission
        except NotFound:
            return "none"

    def can_write(self, login: str) -> bool:
        return self.permission(login) in ("admin", "maintain", "write")

    def alerts(self, ref: str | None = None) -> Listing[Alert]:
        """Open code-scanning alerts, on the default branch or on a ref such as `refs/pull/7/head`.

        Where code scanning is off, GitHub's answer is raised: NotFound or Refused.
        """
        params = {"state": "open"} | ({"ref": ref} if ref else {})
        return self._api.needing("security_events").listing(
            Alert, "/code-scanning/alerts", "", 1000, **params
        )

    def rules(self, branch: str) -> list[Rule]:
        return branch_rules(self._api, branch)

    def clone(self, cache: Path, url: str = "") -> Clone:
        """This repository's bare clone in the folder `cache`. It holds only what has been fetched."""
        return Clone(self._api.needing("contents"), url or self.info().clone_url, cache)
