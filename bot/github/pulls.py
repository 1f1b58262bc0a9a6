"""Pull requests."""

from contextlib import suppress
from typing import Self

from githubkit.exception import GraphQLFailed

from bot.github.api import listing, parse_as
from bot.github.errors import NotFound, Refused
from bot.github.identity import Resource, marked
from bot.github.models import ChangedFile, Listing, Pull


class PinnedPull(Pull):
    """A pull request whose `head.sha` is the commit to work on, whatever has been pushed since."""

    moved: bool = False  # Its real head is now another commit.

    @classmethod
    def at(cls, pull: Pull, sha: str) -> Self:
        """Return a copy of `pull` whose head is `sha`, marked as `moved` if its real head differs."""
        head = pull.head.model_copy(update={"sha": sha})
        return cls.model_validate(dict(pull) | {"head": head, "moved": sha != pull.head.sha})


class Pulls(Resource):
    """A repository's pull requests."""

    def get(self, number: int) -> Pull:
        """Fetch a pull request by its number. Raises NotFound if there is none."""
        return parse_as(Pull, self._rest.pulls.get(*self._at, number))

    def is_open(self, number: int) -> bool:
        """Ask GitHub whether a pull request is open."""
        return self.get(number).state == "open"

    def open(self, base: str | None = None) -> Listing[Pull]:
        """List the open pull requests, or those that target `base`. Newest first; at most 3,000."""
        params = {"base": base} if base else {}
        return listing(self._rows(Pull, self._rest.pulls.list, state="open", **params))

    def files(self, number: int, limit: int) -> Listing[ChangedFile]:
        """List at most `limit` of the files that a pull request changes, with their patches."""
        return listing(self._api.rows(ChangedFile, self._rest.pulls.list_files, *self._at, number), limit)

    def with_head(self, sha: str) -> list[Pull]:
        """List the open pull requests whose head is this commit.

        GitHub's own lookup by commit leaves out forks.
        """
        return [pull for pull in self.open() if pull.head.sha == sha]

    def that_merged(self, sha: str) -> list[int]:
        """Fetch the numbers of the merged pull requests that contain this commit. Empty if it is unknown."""
        try:
            rows = self._rows(Pull, self._rest.repos.list_pull_requests_associated_with_commit, sha)
            return [pull.number for pull in rows if pull.merged_at]
        except NotFound:
            return []

    def find(self, branch: str, marker: str) -> Pull | None:
        """Find the App's pull request from `branch`: one with `marker`, even if closed, or an open one."""
        rows = self._rows(Pull, self._rest.pulls.list, state="all", head=f"{self._at[0]}:{branch}")
        pulls = [pull for pull in rows if pull.head.ref == branch]
        still_open = (pull for pull in pulls if pull.state == "open" and self.bot.owns(pull.user))
        return self.bot.find(pulls, marker) or next(still_open, None)

    def create(self, head: str, base: str, title: str, body: str, marker: str, draft: bool = False) -> Pull:
        """Open a pull request, or return the one that the App has opened already from this branch.

        If GitHub refuses a draft, it is opened as an ordinary pull request.
        """
        content = {"head": head, "base": base, "title": title, "body": marked(body, marker), "draft": draft}
        try:
            return self._api.create(
                Pull, lambda: self._rest.pulls.create(*self._at, **content), lambda: self.find(head, marker)
            )
        except Refused:
            if draft:
                return self.create(head, base, title, body, marker)
            if pull := self.find(head, marker):  # an attempt that timed out has landed since
                return pull
            raise

    def update(self, number: int, *, title: str | None = None, body: str | None = None) -> Pull:
        """Change a pull request's title, body or both. None leaves a field as it is."""
        content = {name: text for name, text in (("title", title), ("body", body)) if text is not None}
        return parse_as(Pull, self._rest.pulls.update(*self._at, number, **content))

    def set_draft(self, pull: Pull, draft: bool) -> None:
        """Convert a pull request to a draft, or mark it ready for review.

        A refusal is ignored: not every plan and server has drafts.
        """
        mutation = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
        query = f"mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        if pull.draft != draft:
            with suppress(NotFound, Refused, GraphQLFailed):
                self._api.graphql(query, {"id": pull.node_id})
