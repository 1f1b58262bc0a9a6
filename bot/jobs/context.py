"""What a job starts from. It hands each part to the functions that need it."""

from contextlib import AbstractContextManager, ExitStack

from bot.config.assembly import OpenEnvironment, Services, lowest
from bot.config.remend_yml import Config, load_config
from bot.github import Clone, GitHubApp, Repo
from bot.jobs.comments import Comments
from bot.jobs.thread import Thread
from bot.triggers import requests

MAX_ATTEMPTS = 3


class JobContext:
    def __init__(self, services: Services, app: GitHubApp, thread: Thread, stack: ExitStack) -> None:
        self.services, self.settings, self.redact = services, services.settings, services.redactor
        self.app, self.thread, self._stack = app, thread, stack
        self.cancel = thread.lease.ending
        """Set when long work should leave off: the worker is ending, or `stop` has come for a command."""
        self._github: Repo | None = None
        self._clone: Clone | None = None

    @property
    def github(self) -> Repo:
        state, check = self.thread.state, self.thread.lease.check
        self._github = self._github or self.app.repo(state.installation_id, state.repo.full_name, check)
        return self._github

    @property
    def clone(self) -> Clone:
        if not self._clone:
            self.locate()
            folder = self._stack.enter_context(self.services.folder("clones", self.thread.repository))
            self._clone = self.github.clone(folder, self.thread.state.repo.clone_url)
        return self._clone

    @property
    def comments(self) -> Comments:
        return Comments(self.github, self.redact, self.settings)

    def locate(self) -> None:
        """Ask where the repository is now. No webhook need have told this thread of a rename."""
        state, key = self.thread.state, self.thread.repository
        repo_id = int(key) if key.isdigit() else None
        installation_id, info = self.app.locate(state.installation_id, state.repo.full_name, repo_id)
        repo = requests.RepoRef.model_validate(dict(info))
        if (installation_id, repo) != (state.installation_id, state.repo):
            state.follow(installation_id, repo)
            self._github = self._clone = None

    def default_branch(self) -> tuple[str, Config]:
        """Its tip, and the configuration there. No other branch's is ever read."""
        tip = self.clone.fetch_branch(self.thread.state.repo.default_branch)
        return tip, load_config(self.clone.repository, tip).read_from(tip)

    def environments(self, config: Config, trusted: bool) -> AbstractContextManager[OpenEnvironment]:
        repository, name = self.clone.repository, self.thread.repository
        return self.services.environments(
            repository, name, config, self.cancel, trusted, self.fetch_submodule
        )

    def fetch_submodule(self, url: str, commit: str) -> None:
        self.clone.fetch_submodule(url, commit, private=self.thread.state.repo.private)

    def automation_limit(self, config: Config) -> str | None:
        """Why no more automatic work may start here, if that is so."""
        cap = lowest(self.settings.daily_dollars, config.limits.daily_dollars)
        if self.thread.state.attempts >= MAX_ATTEMPTS:
            return f"it has made {MAX_ATTEMPTS} attempts by itself here"
        if self.thread.store.spent(self.thread.repository) >= cap:
            return f"today's cap of ${cap:g} for this repository is spent"
        return None
