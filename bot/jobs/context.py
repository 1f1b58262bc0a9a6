"""The context of one job, from which it takes the parts that each function needs."""

from contextlib import AbstractContextManager, ExitStack

from bot.config.assembly import OpenEnvironment, Services, lowest
from bot.config.remend_yml import Config, load_config
from bot.github import Clone, GitHubApp, Repo
from bot.jobs.comments import Comments
from bot.jobs.thread import Thread
from bot.triggers import requests

MAX_ATTEMPTS = 3


class JobContext:
    """One job's thread, settings and services, with its GitHub client and clone opened on demand."""

    def __init__(self, services: Services, app: GitHubApp, thread: Thread, stack: ExitStack) -> None:
        self.services, self.settings, self.redact = services, services.settings, services.redactor
        self.app, self.thread, self._stack = app, thread, stack
        self.cancel = thread.lease.ending
        """Set when long work should stop: the worker is ending, or `stop` has come for a command."""
        self._github: Repo | None = None
        self._clone: Clone | None = None

    @property
    def github(self) -> Repo:
        """The API client for the thread's repository. It checks the lease before each write."""
        state, check = self.thread.state, self.thread.lease.check
        self._github = self._github or self.app.repo(state.installation_id, state.repo.full_name, check)
        return self._github

    @property
    def clone(self) -> Clone:
        """The repository's cached clone. The first use looks up the repository's current name."""
        if not self._clone:
            self.locate()
            folder = self._stack.enter_context(self.services.folder("clones", self.thread.repository))
            self._clone = self.github.clone(folder, self.thread.state.repo.clone_url)
        return self._clone

    @property
    def comments(self) -> Comments:
        """The object that posts redacted comments, reviews and check runs on the repository."""
        return Comments(self.github, self.redact, self.settings)

    def locate(self) -> None:
        """Ask GitHub for the repository's current name and installation, and update the thread's state.

        No webhook need have told this thread of a rename.
        """
        state, key = self.thread.state, self.thread.repository
        repo_id = int(key) if key.isdigit() else None
        installation_id, info = self.app.locate(state.installation_id, state.repo.full_name, repo_id)
        repo = requests.RepoRef.model_validate(dict(info))
        if (installation_id, repo) != (state.installation_id, state.repo):
            state.follow(installation_id, repo)
            self._github = self._clone = None

    def default_branch(self) -> tuple[str, Config]:
        """Fetch the default branch, and return its tip commit and the remend.yml configuration there.

        No other branch's configuration is ever read.
        """
        tip = self.clone.fetch_branch(self.thread.state.repo.default_branch)
        return tip, load_config(self.clone.repository, tip).read_from(tip)

    def environments(self, config: Config, trusted: bool) -> AbstractContextManager[OpenEnvironment]:
        """Return a context manager whose value opens sandboxed test environments for this repository.

        `trusted` is False for code from a fork.
        """
        repository, name = self.clone.repository, self.thread.repository
        return self.services.environments(
            repository, name, config, self.cancel, trusted, self.fetch_submodule
        )

    def fetch_submodule(self, url: str, commit: str) -> None:
        """Fetch a submodule's commit into the clone, using the token only for a private repository."""
        self.clone.fetch_submodule(url, commit, private=self.thread.state.repo.private)

    def automation_limit(self, config: Config) -> str | None:
        """Return why no more automatic work may start (attempts or daily cost), or None if it may."""
        cap = lowest(self.settings.daily_dollars, config.limits.daily_dollars)
        if self.thread.state.attempts >= MAX_ATTEMPTS:
            return f"it has made {MAX_ATTEMPTS} attempts by itself here"
        if self.thread.store.spent(self.thread.repository) >= cap:
            return f"today's cap of ${cap:g} for this repository is spent"
        return None
