"""A repository's branches, and the events that it sends. Issues and checks build on this."""

from collections.abc import Callable

from agents.workspace.repository import Repository
from bot.demo.github.hub import Hub, atomic
from bot.demo.github.webhooks import now
from bot.demo.loopback_http import Json

NO_COMMIT = "0" * 40


class Remote:
    """A bare git repository on the stand-in, which tracks its branches and sends webhooks."""

    def __init__(self, hub: Hub, full_name: str, default_branch: str, private: bool, is_fork: bool) -> None:
        """Create an empty bare repository in the hub's folder."""
        self.hub, self.id, self.full_name, self.is_fork = hub, hub.new_id(), full_name, is_fork
        self.default_branch, self.private, self.deleted = default_branch, private, False
        self.git = Repository.create(hub.folder / f"{full_name}.git")
        self.git.git("symbolic-ref", "HEAD", f"refs/heads/{default_branch}")
        self.branches: dict[str, str] = {}
        self.pushed_at = now()
        self.on_move: list[Callable[[str, str], None]] = []  # Each is told the branch, and who moved it.

    @property
    def owner(self) -> str:
        """The login of the account that owns the repository."""
        return self.full_name.partition("/")[0]

    @property
    def html_url(self) -> str:
        return f"{self.hub.url}/{self.full_name}"

    @property
    def clone_url(self) -> str:
        return f"{self.html_url}.git"

    def read(self, path: str, revision: str | None = None) -> str | None:
        """A file's text on a branch or at a commit, or None if it is not there."""
        file = self.git.read(self.sha(revision), path)
        return file.content.decode() if file else None

    def sha(self, revision: str | None = None) -> str:
        """Resolve a branch or other revision to a commit id, by default the default branch."""
        revision = revision or self.default_branch
        return self.branches.get(revision) or self.git.resolve(revision)

    def is_ancestor(self, old: str, new: str) -> bool:
        """Whether commit `old` is `new` or one of its ancestors."""
        return not self.git.line("rev-list", "-1", old, "--not", new)

    @atomic
    def move(self, branch: str, commit: str, by: str) -> None:
        """Point a branch at a commit, send the `push` webhook and call the `on_move` listeners.

        NO_COMMIT deletes the branch.
        """
        self.git.git("update-ref", f"refs/heads/{branch}", commit)
        self.pushed_at = now()
        before = self.branches.pop(branch, NO_COMMIT)
        created, deleted = before == NO_COMMIT, commit == NO_COMMIT
        if not deleted:
            self.branches[branch] = commit
        forced = not (created or deleted or self.is_ancestor(before, commit))
        flags = {"created": created, "deleted": deleted, "forced": forced, "pusher": {"name": by}}
        self.emit("push", by, ref=f"refs/heads/{branch}", before=before, after=commit, **flags)
        for listener in self.on_move:
            listener(branch, by)

    def emit(self, event: str, by: str | None, **payload: object) -> None:
        """Send a webhook from this repository, unless it is a fork or the App does not subscribe to it."""
        if not self.is_fork and event in self.hub.manifest["default_events"]:
            origin = {
                "repository": self.json(),
                "sender": self.hub.user(by or "ghost"),
                "installation": {"id": self.hub.installation_id},
            }
            self.hub.webhooks.send(event, payload | origin)

    def json(self) -> Json:
        """Return the repository as GitHub's API shows it."""
        return {
            "id": self.id,
            "full_name": self.full_name,
            "owner": self.hub.user(self.owner),
            "private": self.private,
            "fork": self.is_fork,
            "url": f"{self.hub.api_url}/repos/{self.full_name}",
            "html_url": self.html_url,
            "clone_url": self.clone_url,
            "default_branch": self.default_branch,
            "pushed_at": self.pushed_at,
        }
