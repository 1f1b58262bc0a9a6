"""One repository, as one job sees it."""

from pathlib import Path
from urllib.parse import quote

from bot.github.api import Api, listing, parse_as
from bot.github.ci import Actions, Checks
from bot.github.clone import Clone
from bot.github.errors import NotFound
from bot.github.identity import Identity, Resource
from bot.github.issues import Issues
from bot.github.models import Access, Alert, Listing, RepositoryInfo
from bot.github.pulls import Pulls
from bot.github.reviews import Reviews


class Repo(Resource):
    """The API client for one repository: its issues, pull requests, reviews, checks and Actions."""

    def __init__(self, api: Api, full_name: str, bot: Identity) -> None:
        parts = (api, full_name, bot)
        super().__init__(*parts)
        self.issues, self.pulls, self.reviews = Issues(*parts), Pulls(*parts), Reviews(*parts)
        self.checks, self.actions = Checks(*parts), Actions(*parts)

    def info(self) -> RepositoryInfo:
        """Fetch the repository's details, such as its name, default branch and visibility."""
        return parse_as(RepositoryInfo, self._rest.repos.get(*self._at))

    def can_write(self, login: str) -> bool:
        """Ask GitHub whether a user has write access to the repository, by any grant."""
        try:
            answer = self._rest.repos.get_collaborator_permission_level(*self._at, quote(login, safe=""))
        except NotFound:
            return False
        return parse_as(Access, answer).permission in ("admin", "maintain", "write")

    def alerts(self, ref: str | None = None) -> Listing[Alert]:
        """Open code-scanning alerts, on the default branch or on a ref such as `refs/pull/7/head`.

        Where code scanning is off, GitHub's answer is raised: NotFound or Refused.
        """
        call = self._rest.code_scanning.list_alerts_for_repo
        params = {"ref": ref} if ref else {}
        return listing(self._rows(Alert, call, state="open", **params), 1000)

    def clone(self, cache: Path, url: str = "") -> Clone:
        """This repository's bare clone in the folder `cache`. It holds only what has been fetched."""
        return Clone(self._api, self._at, url or self.info().clone_url, cache)
