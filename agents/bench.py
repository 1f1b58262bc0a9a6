"""What a run works with, and what one agent has in front of it."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agents.budget import Limits
from agents.journal import Journal, Run
from agents.model import Models
from agents.redaction import Redactor
from agents.workspace.files import Files
from agents.workspace.repository import Repository

if TYPE_CHECKING:
    from agents.code.index import Index, View
    from agents.environments import Environment


@dataclass(frozen=True)
class Bench:
    journal: Journal
    repository: Repository
    index: "Index"
    environment: Callable[[str], "Environment"]
    """The test environment for a baseline."""
    models: Models
    redact: Redactor
    limits: Limits = field(default_factory=Limits)
    candidates: int = 1
    self_fixes: int = 2
    analyser: str | None = None
    cancel: threading.Event = field(default_factory=threading.Event)
    listen: Callable[[], None] = lambda: None
    """Called before each model call, so that the host can journal feedback that has come in."""

    @property
    def run(self) -> Run:
        return self.journal.run

    def files_at(self, step: str | None, frozen: Sequence[str] = ()) -> Files:
        return Files(self.repository, self.run.baseline_at(step), self.run.changes_at(step), frozen)


@dataclass(frozen=True)
class Desk:
    """An agent's view of the run after the step `at`."""

    bench: Bench
    at: str | None
    files: Files
    among: Sequence[str] = ()

    @property
    def run(self) -> Run:
        return self.bench.run

    @property
    def code(self) -> "View":
        return self.bench.index.at(self.files.tree)

    @property
    def environment(self) -> "Environment":
        return self.bench.environment(self.files.baseline)
