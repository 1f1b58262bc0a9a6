"""Adds dashboard rows for the runs that have none yet: those that were stored in format 1."""

import threading

from pydantic import ValidationError

from agents.errors import InputError
from agents.journal import Run
from bot.jobs.thread import load_state
from bot.monitoring.run_summaries import run_row
from bot.store import RunRow, Store
from bot.store.records import LOCAL

BATCH = 100


def list_runs(store: Store, runs: list[str], stopped: threading.Event | None = None) -> list[str]:
    """Add a dashboard row for each of the `runs`, and return the ids of those that cannot be read.

    It is safe beside workers: a row that they store is kept.
    """
    unreadable = []
    for start in range(0, len(runs), BATCH):
        if stopped and stopped.is_set():
            break
        rows = []
        for run in runs[start : start + BATCH]:
            try:
                rows.append(_row(store, run))
            except (InputError, ValidationError):
                unreadable.append(run)
        store.dashboard.add_rows([row for row in rows if row])
    return unreadable


def _row(store: Store, name: str) -> RunRow | None:
    """Build the dashboard row for the stored run `name`, or None if it no longer exists."""
    thread, entries = store.thread_of(name), store.journal(name)
    if not (thread and entries):
        return None
    stored = None if thread.startswith(LOCAL) else store.own_state(thread)
    if store.thread_of(name) != thread:  # The thread was given its new key just now.
        return _row(store, name)
    run, state = Run.load(entries), load_state(store, stored)
    records = [record for record in state.runs if record.run == name] if state else []
    return run_row(run, records[0].on_github(state.repo, run) if state and records else None)
