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
    """Writes to a run. `store` must keep all the entries that it is given, or raise and keep none."""

    def __init__(self, run: Run, store: Callable[[list[Entry]], None]) -> None:
        self.run = run
        self._store = store

    def write(self, *entries: Entry) -> None:
        self._store(list(entries))
        for entry in entries:
            self.run.add(entry)
