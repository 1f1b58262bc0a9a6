"""All that the operator's page and `remend runs` show. What it reads does not grow with the stored runs."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import get_args

from agents.errors import InputError
from agents.journal import Outcome, Run
from bot.monitoring.heartbeats import ServiceStatus
from bot.monitoring.run_summaries import WORKING, RunSummary, day_of, pull_count, spending_count
from bot.render.run_kinds import view_of
from bot.render.safe_text import shorten
from bot.render.status import RunState, RunStatus
from bot.store import Store
from bot.store.records import DAY, Backlog

PAGE_SIZE = 50
MAX_PAGE = 1_000_000
SPENDING_DAYS = 30
FILTERS = (WORKING, *get_args(Outcome))
PATCH_OUTCOMES = ("verified", "checked", "unverified")


@dataclass(frozen=True)
class OverviewQuery:
    """The filters and page number for the list of runs. An empty filter matches every run."""

    repository: str = ""
    outcome: str = ""
    page: int = 1

    @classmethod
    def parse(cls, repository: str, outcome: str, page: str, repositories: list[str]) -> "OverviewQuery":
        """Validate the filters and page as a user typed them. Raises InputError for an unknown value."""
        repository, outcome, page = repository.strip(), outcome.strip().lower(), page.strip() or "1"
        if repository and repository not in repositories:
            alike = [known for known in repositories if known.lower() == repository.lower()]
            if not alike:
                raise InputError(f"there is no run in a repository named {shorten(repository, 100)!r}")
            repository = alike[0]
        if outcome and outcome not in FILTERS:
            raise InputError(
                f"there is no outcome {shorten(outcome, 100)!r}: choose from {', '.join(FILTERS)}"
            )
        if not (page.isdecimal() and len(page) < 10 and 0 < int(page) <= MAX_PAGE):
            raise InputError(f"there is no page {shorten(page, 100)!r}: pages are numbered from 1")
        return cls(repository, outcome, int(page))


@dataclass(frozen=True)
class Overview:
    """One page of runs, with the queue, the service's status, spending and pull request counts."""

    query: OverviewQuery
    runs: list[RunSummary]
    next_page: int | None
    repositories: list[str]
    queue: Backlog
    status: ServiceStatus
    spending: dict[str, float]  # By day in UTC, today last.
    pulls: dict[str, dict[str, int]]  # Remend's own, by their patch's outcome, then `merged` and `closed`.


def read_overview(store: Store, status: ServiceStatus, repository: str, outcome: str, page: str) -> Overview:
    """Read a filtered page of runs, with the queue, spending and pull request counts, from the store.

    Raises InputError for an unknown filter value, or a page past the end.
    """
    repositories = store.dashboard.listed_repositories()
    query = OverviewQuery.parse(repository, outcome, page, repositories)
    texts = store.dashboard.list_rows(
        query.repository, query.outcome, (query.page - 1) * PAGE_SIZE, PAGE_SIZE + 1
    )
    if query.page > 1 and not texts:
        raise InputError(f"there is no page {query.page}: the list ends before it")
    counts, now = store.dashboard.counts(), time.time()
    days = [day_of(now - back * DAY) for back in reversed(range(SPENDING_DAYS))]
    return Overview(
        query=query,
        runs=[_summary(store, text) for text in texts[:PAGE_SIZE]],
        next_page=query.page + 1 if len(texts) > PAGE_SIZE else None,
        repositories=repositories,
        queue=store.backlog(),
        status=status,
        spending={day: round(counts.get(spending_count(day), 0), 6) for day in days},
        pulls={
            outcome: {end: round(counts.get(pull_count(end, outcome), 0)) for end in ("merged", "closed")}
            for outcome in PATCH_OUTCOMES
        },
    )


def _summary(store: Store, row: str) -> RunSummary:
    """Parse a stored row of the run list. If it has no status, compute one from the run's journal."""
    summary = RunSummary.model_validate_json(row)
    return summary if summary.status else summary.model_copy(update={"status": _status_of(store, row)})


@lru_cache(maxsize=10 * PAGE_SIZE)
def _status_of(store: Store, row: str) -> RunStatus:
    """Compute, from its journal, the status of a run whose row was stored without one. It is cached.

    A missing or unreadable journal gives the status "Cannot be read".
    """
    summary = RunSummary.model_validate_json(row)
    with suppress(InputError):
        if records := store.journal(summary.run):
            return view_of(Run.load(records), summary.github).status
    return RunStatus(kind="run", headline="Cannot be read", tone="stopped", state=RunState.FINISHED)
