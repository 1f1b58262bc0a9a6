"""Runs as their pages show them. Open pages share one look at the store, and one rendering of a change."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import TTLCache
from markupsafe import Markup
from starlette.concurrency import run_in_threadpool

from agents.journal import Ending, Entry, Feedback, Run, Step, StepResults
from agents.journal.run import ENTRY
from agents.text.hashes import short_hash
from bot.lifecycle import REPORTING, WORKING
from bot.monitoring.run_summaries import GitHubDelivery, RunSummary
from bot.render.run_kinds import view_of
from bot.render.view import RunView
from bot.store import Store
from bot.web.templating import Templates

POLL_SECONDS = 0.5
KEEP_SECONDS = 60
MAX_KEPT = 200


class TimelinePart(NamedTuple):
    """The HTML of one timeline element. It is sent to readers who have seen fewer than `entries` entries."""

    entries: float
    html: Markup
    aside: bool = False  # Whether it is a step that did not lead to the current patch.


@dataclass(frozen=True)
class RunSnapshot:
    """A run at one moment, with the rendered summary and timeline of its page."""

    row: str | None
    run: Run
    entries: list[Entry]  # As they are stored. The run's own list drops an ending that was withdrawn.
    active: bool
    summary: Markup
    digest: str  # Of the summary, which can change with no new entry.
    timeline: dict[str, TimelinePart]  # By the elements' ids.


class RunSnapshots:
    """A cache of rendered runs, which all open pages share."""

    def __init__(self, store: Store, templates: Templates) -> None:
        self._store, self._templates = store, templates
        self._kept: TTLCache[str, RunSnapshot] = TTLCache(MAX_KEPT, KEEP_SECONDS)
        self._rows: dict[str, str | None] = {}
        self._polled = 0.0
        self._lock = asyncio.Lock()  # It also keeps pages from taking more than one thread.

    async def get(self, name: str, fresh: bool = False) -> RunSnapshot | None:
        """Return the snapshot of the run with id `name`, rebuilt if it has changed, or None if unknown.

        Unless `fresh` is set, it may be up to POLL_SECONDS old.
        """
        async with self._lock:
            if fresh or name not in self._rows or time.monotonic() > self._polled + POLL_SECONDS:
                names = [*self._kept, name]
                found = await run_in_threadpool(self._store.dashboard.row_texts, names)
                self._rows, self._polled = {each: found.get(each) for each in names}, time.monotonic()
            snapshot, row = self._kept.pop(name, None), self._rows[name]
            if not snapshot or snapshot.row != row:  # A run that has lost its row has expired.
                snapshot = await run_in_threadpool(self._build_snapshot, name, row, snapshot if row else None)
            if snapshot:
                self._kept[name] = snapshot
            return snapshot

    def _build_snapshot(self, name: str, row: str | None, last: RunSnapshot | None) -> RunSnapshot | None:
        """Render a snapshot of a run, reading only the journal entries after `last`. None if unknown."""
        records = self._store.journal(name, len(last.entries) if last else 0)
        if not (last or records):
            return None
        if last:
            run, entries = last.run, last.entries
        else:
            run = Run.load([records.pop(0)])
            entries = [run.task]
        new = [ENTRY.validate_json(record) for record in records]
        github = RunSummary.model_validate_json(row).github if row else None
        view, entries = view_of(run.after(new), github), entries + new
        active = view.run.busy or _is_active(github)
        summary = self._templates.fill("run/summary", view=view, github=github)
        timeline = dict(self._timeline(view, entries, last.timeline if last else {}))
        digest = short_hash(summary, 16)
        return RunSnapshot(row, view.run, entries, active, summary, digest, timeline)

    def _timeline(
        self, view: RunView, entries: list[Entry], last: dict[str, TimelinePart]
    ) -> Iterator[tuple[str, TimelinePart]]:
        """Yield the id and HTML of each step, feedback and ending, reusing unchanged steps from `last`."""
        run, work = view.run, view.work
        aside = {step.id for step in work.other_steps}
        for candidate in work.candidates:
            aside.update(step.id for step in candidate.steps)
        not_withdrawn = set(map(id, run.entries))
        changed: dict[str, int] = {}  # For each step, the number of the last entry that changed it.
        for number, entry in enumerate(entries, 1):
            if isinstance(entry, StepResults):
                changed[entry.step] = number
            elif isinstance(entry, Step):
                changed[entry.id] = number
        for number, entry in enumerate(entries):
            if isinstance(entry, Step):
                part, now = last.get(entry.id), TimelinePart(changed[entry.id], Markup(), entry.id in aside)
                if not part or (part.entries, part.aside) != (now.entries, now.aside):
                    html = self._templates.fill("run/step", step=run.steps[entry.id], aside=now.aside)
                    part = now._replace(html=html)
                yield entry.id, part
            elif isinstance(entry, Feedback | Ending) and id(entry) in not_withdrawn:
                name = f"entry-{number}"
                html = self._templates.fill("run/remark", name=name, entry=entry, view=view)
                # Later entries change these, so they are always sent.
                yield name, TimelinePart(float("inf"), html)


def _is_active(github: GitHubDelivery | None) -> bool:
    """Whether Remend is still working on the run or reporting its result to GitHub."""
    return bool(github and github.state in (WORKING, REPORTING))
