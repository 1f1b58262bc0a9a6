"""The entries of a run's journal. They are stored as JSON and never rewritten.

`Entry` lists every kind. The larger ones are defined in `task`, `steps` and `endings`.
"""

from typing import Annotated, Any, Literal

from pydantic import Field

from agents.bisect.record import Bisection
from agents.code.places import Hint
from agents.evidence.record import Evidence
from agents.journal.base import DatedEntry, Usage
from agents.journal.endings import Ending, Resume
from agents.journal.steps import Step, StepResults
from agents.journal.task import FailingCommand, Task

FORMAT = 1


class Hints(DatedEntry):
    """The files that the task is probably about, ranked before any agent runs."""

    kind: Literal["hints"] = "hints"
    hints: list[Hint]
    notes: list[str] = []


class SetupEntry(DatedEntry):
    """The cost of one step of the setup agent, or its final result. That agent has a separate run."""

    kind: Literal["setup"] = "setup"
    folder: str
    usage: Usage = Usage()
    found: dict[str, Any] = {}
    lines: str = ""
    """The settings in `found`, as lines for remend.yml."""
    note: str = ""


class RoutingCost(DatedEntry):
    """The cost of the model call that decided which job a request asks for."""

    kind: Literal["routing"] = "routing"
    usage: Usage


class Feedback(DatedEntry):
    """A remark by a person, by CI or by Self-Fix."""

    kind: Literal["feedback"] = "feedback"
    id: str
    author: str
    text: str
    target: str
    """The name of the agent, or the id of the step, that the remark is for."""
    patch: str = ""
    """The diff that the remark was about."""
    quoted: str = ""
    """What others said, which is material and not instruction."""
    images: list[str] = []
    path: str | None = None
    line: int | None = None
    check: FailingCommand | None = None
    automatic: bool = False
    """True if no person wrote it, so that it needs no answer."""
    accepts: list[str] = []
    """The changes that it permits: weakened tests by their findings' keys, or broken ones by their names."""
    approved_plan: str = ""
    """The text of the plan that this remark approves."""


class Round(DatedEntry):
    """One pass through the agents: `agent` continues from the step `start`, and later agents follow."""

    kind: Literal["round"] = "round"
    number: int
    cause: Literal["task", "feedback", "self-fix", "rebase"]
    agent: str
    start: str | None = None
    feedback: list[str] = []
    resumes: bool = False
    """The code moved before the last ending could be published, so that ending does not count."""


class EvidenceEntry(DatedEntry):
    """The evidence for a step's files. `step` is None in a `verify` run, which has no steps."""

    kind: Literal["proof"] = "proof"
    step: str | None
    evidence: Evidence
    seconds: float = 0.0


class BisectionEntry(DatedEntry):
    """The result of bisecting with the test that a reproducer's step submitted."""

    kind: Literal["bisected"] = "bisected"
    step: str
    command: str
    tree: str
    """The baseline with the test."""
    result: Bisection


class WorkerStart(DatedEntry):
    """A worker started on the run. Several in a row mean that workers keep crashing at this point."""

    kind: Literal["attempt"] = "attempt"


class WorkerStop(DatedEntry):
    """The run's latest worker shut down cleanly, so its start does not count as a crash."""

    kind: Literal["handover"] = "handover"


Entry = Annotated[
    Task
    | Hints
    | SetupEntry
    | RoutingCost
    | Feedback
    | Round
    | Step
    | StepResults
    | EvidenceEntry
    | BisectionEntry
    | Ending
    | Resume
    | WorkerStart
    | WorkerStop,
    Field(discriminator="kind"),
]
