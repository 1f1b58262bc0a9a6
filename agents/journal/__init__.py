"""A run is a task and an append-only journal. Steps have parents, so the journal is a tree."""

from collections.abc import Callable

from agents.journal.base import Usage
from agents.journal.endings import Ending, Outcome, Patch
from agents.journal.entries import (
    Entry,
    EvidenceEntry,
    Feedback,
    Hints,
    Round,
    RoutingCost,
    SetupEntry,
    WorkerStart,
    WorkerStop,
)
from agents.journal.run import Run, spent
from agents.journal.steps import Merge, Message, ModelToolCall, Step, StepResults
from agents.journal.task import FailingCommand, Task, Workflow

__all__ = [
    "Ending",
    "Entry",
    "EvidenceEntry",
    "FailingCommand",
    "Feedback",
    "Hints",
    "Journal",
    "Merge",
    "Message",
    "ModelToolCall",
    "Outcome",
    "Patch",
    "Round",
    "RoutingCost",
    "Run",
    "SetupEntry",
    "Step",
    "StepResults",
    "Task",
    "Usage",
    "WorkerStart",
    "WorkerStop",
    "Workflow",
    "spent",
]


class Journal:
    """Appends entries to a run. `store` must save all the entries it is given, or raise and save none."""

    def __init__(self, run: Run, store: Callable[[list[Entry]], None]) -> None:
        self.run = run
        self._store = store

    def write(self, *entries: Entry) -> None:
        """Store the entries together, then add them to the in-memory run."""
        self._store(list(entries))
        for entry in entries:
            self.run.add(entry)
