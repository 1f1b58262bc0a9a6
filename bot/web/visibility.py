"""Decides whether a run's repository is public now, by asking GitHub.

An answer covers only the text that was read before GitHub was asked. So reusing one can never show text
that was written after the repository became private.
"""

import asyncio
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import structlog
from cachetools import TTLCache
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from bot.github import GitHubApp, GitHubError
from bot.github.errors import FINAL
from bot.store import Store
from bot.triggers.requests import RepoRef
from bot.web.run_snapshots import KEEP_SECONDS, MAX_KEPT, RunSnapshot

MAX_AGE_SECONDS = 60
WAIT_SECONDS = 10
CHECKS_PER_HOUR = 500  # A tenth of the smallest rate limit that GitHub gives an installation.
BURST = 60
RELOAD_CHECKS = 5  # How much of the burst may go on page loads that an earlier answer would cover.


class Visibility(Enum):
    """Whether a run's repository is public, as far as GitHub says."""

    PUBLIC = auto()
    HIDDEN = auto()  # Private, internal, deleted, out of the App's sight, or not on GitHub at all.
    UNKNOWN = auto()  # GitHub cannot be asked at the moment.


class _CheckBudget:
    """A token bucket that limits how often visitors can make this server ask GitHub."""

    def __init__(self) -> None:
        self._left, self._counted_at = float(BURST), time.monotonic()

    def left(self) -> float:
        """Refill the bucket for the time that has passed, and return how many checks are available."""
        now = time.monotonic()
        self._left = min(BURST, self._left + (now - self._counted_at) * CHECKS_PER_HOUR / 3600)
        self._counted_at = now
        return self._left

    async def take(self) -> None:
        """Use one check from the bucket, sleeping until one is available."""
        while (missing := 1 - self.left()) > 0:
            await asyncio.sleep(missing * 3600 / CHECKS_PER_HOUR)
        self._left -= 1


@dataclass
class _LastCheck:
    """GitHub's latest answer on one repository's visibility, and when it was asked."""

    visibility: Visibility = Visibility.UNKNOWN
    asked_at: float = float("-inf")
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # Visitors who wait share the next check.


class _Sighting(NamedTuple):
    """A snapshot, the run's thread, and a time by which all of the snapshot's text had been written."""

    snapshot: RunSnapshot
    thread: str
    at: float


class _ThreadOrigin(BaseModel):
    """The part of a thread's state that says where its repository was last seen."""

    installation_id: int
    repo: RepoRef


class VisibilityChecks:
    """Asks GitHub whether runs' repositories are public, with a cache and a rate limit."""

    def __init__(self, store: Store) -> None:
        self.app: GitHubApp | None = None
        self._store = store
        self._budget = _CheckBudget()
        self._checks: defaultdict[int, _LastCheck] = defaultdict(_LastCheck)
        self._sightings: TTLCache[str, _Sighting] = TTLCache(MAX_KEPT, KEEP_SECONDS)
        # A slow GitHub must not hold the threads that store webhooks.
        self._threads = ThreadPoolExecutor(4, "visibility")

    async def of(self, snapshot: RunSnapshot, page_load: bool = False) -> Visibility:
        """Return whether a run's repository is public, asking GitHub unless a cached answer will do.

        A cached answer must be recent, and newer than the snapshot's text. A `page_load` asks again if the
        rate limit has room. Returns HIDDEN for a local run or with no App, and UNKNOWN after WAIT_SECONDS.
        """
        sighting = await self._first_sighting(snapshot)
        key = sighting.thread.partition("#")[0]
        if not (self.app and key.isdecimal()):  # A terminal's thread has no repository id.
            return Visibility.HIDDEN
        if page_load and self._budget.left() >= BURST - RELOAD_CHECKS + 1:
            not_before = time.monotonic()
        else:
            not_before = max(sighting.at, time.monotonic() - MAX_AGE_SECONDS)
        check = self._checks[int(key)]
        if check.asked_at >= not_before:
            return check.visibility
        try:
            async with asyncio.timeout(WAIT_SECONDS), check.lock:
                if check.asked_at < not_before:
                    await self._budget.take()
                    asked_at = time.monotonic()
                    check.visibility = await asyncio.get_running_loop().run_in_executor(
                        self._threads, self._ask_github, self.app, sighting.thread, int(key)
                    )
                    check.asked_at = asked_at
                return check.visibility
        except TimeoutError:
            return Visibility.UNKNOWN

    async def _first_sighting(self, snapshot: RunSnapshot) -> _Sighting:
        """Return the run's thread and the time this snapshot was first seen, recording them if it is new."""
        run = snapshot.run.id
        sighting = self._sightings.get(run)
        if not sighting or sighting.snapshot != snapshot:
            now = time.monotonic()
            thread = await run_in_threadpool(self._store.thread_of, run)
            sighting = _Sighting(snapshot, thread or "", now)
        self._sightings[run] = sighting  # Setting it again keeps it for as long as its page is open.
        return sighting

    def _ask_github(self, app: GitHubApp, thread: str, repo_id: int) -> Visibility:
        """Ask GitHub whether a thread's repository is public: HIDDEN if not or gone, UNKNOWN on an outage."""
        if not (state := self._store.state(thread)):
            return Visibility.HIDDEN
        origin = _ThreadOrigin.model_validate_json(state)
        try:
            _, info = app.locate(origin.installation_id, origin.repo.full_name, repo_id)
        except FINAL:
            return Visibility.HIDDEN
        except GitHubError as error:
            structlog.get_logger().warning(
                "cannot tell whether a repository is public",
                repository=origin.repo.full_name,
                cause=str(error),
            )
            return Visibility.UNKNOWN
        return Visibility.PUBLIC if info.id == repo_id and info.is_public else Visibility.HIDDEN
