"""The dependencies of a run, and of one tool call in it."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agents.journal import Journal, Run
from agents.model import Models
from agents.runtime.budget import Limits
from agents.text.redaction import Redactor
from agents.workspace.files import Files
from agents.workspace.repository import Repository

if TYPE_CHECKING:
    from agents.code.search.code_view import CodeView, Index
    from agents.environments import Environment
    from agents.environments.discovery.saved_setups import SavedSetups


@dataclass(frozen=True)
class RunContext:
    """Everything that the pipeline needs for a run: journal, repository, models, limits and hooks."""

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
    setups: "SavedSetups | None" = None
    """Where the setup agent's results are saved. If None, that agent never runs."""
    published: str | None = None
    """The step of the patch that the host's branch has, if it has one."""
    cancel: threading.Event = field(default_factory=threading.Event)
    listen: Callable[[], None] = lambda: None
    """Called before each model call, so that the host can journal feedback that has come in."""
    before_ending: Callable[[], None] = lambda: None
    """Called before a round's result is journalled, so that work beside it can be journalled first."""
    ready: Callable[..., None] = lambda patiently=False: None
    """Called before commands run. If the baseline's tests have shown that none can, it fixes the set-up.

    It waits briefly for them to show that, or `patiently` until they end.
    """

    @property
    def run(self) -> Run:
        """The run that the journal writes to."""
        return self.journal.run

    def environment_for(self, baseline: str) -> "Environment":
        """Return the test environment for the commit `baseline`, in which agents run their commands.

        A review of a pull request uses that of its base instead, so that both sides get the same
        dependencies.
        """
        review = self.run.task.review
        return self.environment(review.base if review else baseline)

    def files_at(self, step: str | None, frozen: Sequence[str] = ()) -> Files:
        """Return an editable view of the files after a step. `frozen` paths may not be changed."""
        return Files(self.repository, self.run.baseline_at(step), self.run.changes_at(step), frozen)


@dataclass(frozen=True)
class ToolContext:
    """The run and its files after the step `at`, as an agent's tools see them."""

    run_context: RunContext
    at: str | None
    files: Files
    among: Sequence[str] = ()

    @property
    def run(self) -> Run:
        """The run that this tool call belongs to."""
        return self.run_context.run

    @property
    def code(self) -> "CodeView":
        """The search and read tools for the agent's current files."""
        return self.run_context.index.at(self.files.tree)

    @property
    def environment(self) -> "Environment":
        """The test environment in which commands run on the agent's files."""
        return self.run_context.environment_for(self.files.baseline)
