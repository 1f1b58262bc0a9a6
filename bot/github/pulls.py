"""Pull requests."""

from dataclasses import replace

from bot.github.api import Api, body_of
from bot.github.errors import NotFound, Refused
from bot.github.identity import Identity, marked
from bot.github.models import ChangedFile, Commit, Listing, Pull

# GitHub ends these lists here without saying so.
MAX_FILES, MAX_COMMITS = 3000, 250


class Pulls:
    def __init__(self, api: Api, bot: Identity, owner: str) -> None:
        self._api, self._bot, self._owner = api, bot, owner

    def get(self, number: int) -> Pull:
        return self._api.get(Pull, f"/pulls/{number}")

    def open(self, base: str | None = None) -> Listing[Pull]:
        """Newest first; at most 3,000. Only `get` tells whether one is mergeable."""
        params = {"state": "open"} | ({"base": base} if base else {})
        return self._api.listing(Pull, "/pulls", "", 3000, **params)

    def with_branch(self, branch: str, owner: str | None = None, state: str = "open") -> list[Pull]:
        """Those whose head is this branch, here or in `owner`'s fork. `state` may be `all`."""
        pulls = self._api.rows(Pull, "/pulls", state=state, head=f"{owner or self._owner}:{branch}")
        return [pull for pull in pulls if pull.head.ref == branch]

    def with_head(self, sha: str) -> list[Pull]:
        """The open ones whose head is this commit. GitHub's own look-up by commit leaves out forks."""
        return [pull for pull in self.open() if pull.head.sha == sha]

    def find(self, branch: str, marker: str) -> Pull | None:
        """The App's pull request from this branch: one with the marker, even if closed, or the open one."""
        pulls = self.with_branch(branch, state="all")
        still_open = (pull for pull in pulls if pull.state == "open" and self._bot.owns(pull.user))
        return self._bot.find(pulls, marker) or next(still_open, None)

    def create(self, head: str, base: str, title: str, body: str, marker: str, draft: bool = False) -> Pull:
        """Open a pull request, unless `find` shows one. Where drafts are not on offer, it is not a draft."""
        content = {"head": head, "base": base, "title": title, "body": marked(body, marker), "draft": draft}
        try:
            return self._api.create(Pull, "/pulls", content, lambda: self.find(head, marker))
        except Refused:
            if draft:
                return self.create(head, base, title, body, marker)
            if pull := self.find(head, marker):  # an attempt that timed out has landed since
                return pull
            raise

    def update(self, number: int, *, title: str | None = None, body: str | None = None) -> Pull:
        content = {name: text for name, text in (("title", title), ("body", body)) if text is not None}
        return self._api.write(Pull, "PATCH", f"/pulls/{number}", content)

    def set_draft(self, pull: Pull, draft: bool) -> bool:
        """Returns whether the pull request is now as asked: not every plan and server has drafts."""
        if pull.draft == draft:
            return True
        mutation = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
        query = f"mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        request = {"query": query, "variables": {"id": pull.node_id}}
        try:
            answer = replace(self._api, prefix="").call(
                "POST", self._api.connection.graphql_url, json=request
            )
        except (NotFound, Refused):
            return False
        return not body_of(answer).get("errors")

    def files(self, number: int) -> Listing[ChangedFile]:
        files = self._api.listing(ChangedFile, f"/pulls/{number}/files", limit=MAX_FILES)
        files.cut = len(files) == MAX_FILES
        return files

    def commits(self, number: int) -> Listing[Commit]:
        commits = self._api.listing(Commit, f"/pulls/{number}/commits", limit=MAX_COMMITS)
        commits.cut = len(commits) == MAX_COMMITS
        return commits
