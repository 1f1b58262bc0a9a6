"""One turn at a thread: what every kind of job needs, and the one way to store what it did."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import structlog

from agents.journal import Ending, Entry, Journal, Run, Step
from agents.workspace.repository import Repository
from bot import render
from bot.assembly import Services, lowest
from bot.config import Config, load_config
from bot.github import GitHubApp
from bot.github.clone import Clone
from bot.github.repo import Repo
from bot.jobs.state import State, Work
from bot.store import Lease, Letter, Post, Store

MAX_ATTEMPTS = 3


class Turn:
    def __init__(
        self, services: Services, store: Store, app: GitHubApp, lease: Lease, state: State, stack: ExitStack
    ) -> None:
        self.services, self.store, self.lease, self.state = services, store, lease, state
        self.settings, self.redact = services.settings, services.redactor
        self.app = app
        self._stack = stack
        self._runs: dict[str, Run] = {}

    @cached_property
    def github(self) -> Repo:
        return self.app.repo(self.state.installation_id, self.name, before_write=self.lease.check)

    @cached_property
    def clone(self) -> Clone:
        return self.github.clone(self._stack.enter_context(self.services.folder("clones", self.name)))

    @property
    def name(self) -> str:
        return self.state.repo.full_name

    @property
    def repository(self) -> Repository:
        return self.clone.repository

    @property
    def work(self) -> Work | None:
        return self.state.works[-1] if self.state.works else None

    @property
    def busy(self) -> bool:
        return bool(self.work and self.run_of(self.work).busy)

    @property
    def due(self) -> bool:
        return bool(self.work and self.work.due)

    def work_on(self, number: int) -> Work | None:
        """The run that a message on this issue or pull request is about. One issue can lead to several."""
        return next((w for w in reversed(self.state.works) if w.destination.pull == number), self.work)

    def resume(self, work: Work) -> None:
        """Make an earlier run the current one."""
        self.state.works = [*(other for other in self.state.works if other is not work), work]

    def run_of(self, work: Work) -> Run:
        if work.run not in self._runs:
            self._runs[work.run] = Run.load(self.store.journal(work.run))
        return self._runs[work.run]

    def default_branch(self) -> tuple[str, Config]:
        """Its tip, and the configuration there. No other branch's is ever read."""
        tip = self.clone.fetch_branch(self.state.repo.default_branch)
        return tip, load_config(self.repository, tip)

    def may_automate(self, config: Config) -> str | None:
        """Why no more automatic work may start here, if that is so."""
        cap = lowest(self.settings.daily_dollars, config.limits.daily_dollars)
        if self.state.attempts >= MAX_ATTEMPTS:
            return f"it has made {MAX_ATTEMPTS} attempts by itself here"
        if self.store.spent(self.name) >= cap:
            return f"today's cap of ${cap:g} for this repository is spent"
        return None

    # Storing. Whatever one call is given lands in one transaction, with the state.

    def save(self, take: Iterable[Letter] = (), **change: Any) -> None:
        unfinished = self.due or self.busy or bool(change.get("append"))
        self.state.failures = self.lease.failures
        self.lease.commit(take=take, state=self.state.model_dump_json(), unfinished=unfinished, **change)

    def begin(self, work: Work, run: Run, take: Iterable[Letter], post: Sequence[Post] = ()) -> None:
        """Store a new run with the entries that it has so far, and make it the current one."""
        self._runs[run.id] = run
        self.state.works.append(work)
        structlog.contextvars.bind_contextvars(run=run.id)
        self.save(take, append={run.id: [entry.model_dump_json() for entry in run.entries]}, post=post)

    def journal(self, work: Work, take: Sequence[Letter] = ()) -> Journal:
        def store(entries: list[Entry]) -> None:
            work.due = work.due or any(isinstance(entry, Ending) for entry in entries)
            self.save(take, append={work.run: [entry.model_dump_json() for entry in entries]})
            if work.automatic and (cost := sum(e.usage.cost_usd for e in entries if isinstance(e, Step))):
                self.store.spend(self.name, cost)

        return Journal(self.run_of(work), store)

    # Speaking.

    def say(self, number: int, body: str, key: object, thread: int | None = None) -> None:
        """Post once for each `key`: in a review thread, or else in the conversation."""
        body, marker = self.redact(body), render.marker("reply", key)
        if thread:
            self.github.reviews.reply(number, thread, body, marker)
        else:
            self.github.issues.comment(number, body, marker)

    def show(self, work: Work) -> None:
        """Bring the run's live comment up to date."""
        if work.number is None:
            return
        body = self.redact(render.live_comment(self.run_of(work).copy(), work.delivery))
        comment = self.github.issues.put_comment(
            work.number, body, render.marker("run", work.run), work.comment_id
        )
        work.comment_id, work.comment_url = comment.id, comment.html_url or None
