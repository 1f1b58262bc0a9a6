"""The first entry of a journal: the task, and what can come with it."""

import secrets
from typing import Any, Literal

from pydantic import Field

from agents.code.places import Place
from agents.conventions.instructions import Instructions
from agents.conventions.titles import TitleStyle
from agents.evidence.record import Evidence
from agents.journal.base import DatedEntry, JournalModel
from agents.journal.submissions import Concern
from agents.reports.finding import Finding
from agents.workspace.repository import Changes

Workflow = Literal["staged", "solo"]
ReadOnlyWorkflow = Literal["reproduce", "bisect", "review", "verify"]
UnreadReason = Literal["lock file", "binary", "generated", "vendored", "newly marked", "too large"]


class FailingCommand(JournalModel):
    """A build, test or lint command that is already known to fail."""

    command: str | None = None
    output: str = ""
    errors: list[str] = []
    """Names of failing tests, or short messages. The reproducer must show one of them."""
    upgrade_base: str | None = None
    """The commit before a dependency upgrade that the fix must not undo."""


class GivenTest(JournalModel):
    """A failing test that an earlier run wrote, for a repair to start from."""

    command: str
    files: Changes
    submission: dict[str, Any]
    """The test's description, in the form of a reproducer's submission."""


class EarlierConcern(JournalModel):
    """A finding from an earlier review of the pull request, and whether it has been fixed."""

    concern: Concern
    mended: bool | None = None
    """Whether the concern's test passes now. None if it has no test, or the test could not run."""


class ReviewSubject(JournalModel):
    """The pull request to review. The task's baseline is its head."""

    base: str
    evidence: Evidence
    diff: str
    since: str | None = None
    """The head that was last reviewed, if `diff` holds only what has changed since."""
    unread: list[str] = []
    unread_reasons: dict[str, UnreadReason] = {}
    """Why each unread file was skipped, by path. Earlier releases stored none."""
    earlier: list[EarlierConcern] = []


class VerifySubject(JournalModel):
    """The change to verify. The task's baseline is its head."""

    base: str
    """The commit that the change starts from."""
    branch: str
    """The branch that the change is for."""
    merge_queue: bool = False
    """The head is a merge queue's commit, and not the pull request's own."""


class Backport(JournalModel):
    """The pull request that a run backports, and the target branch."""

    pull: int
    title: str
    branch: str
    commits: list[str]
    authors: list[str] = []
    """Each in git's form, `Name <email>`."""


class Task(DatedEntry):
    """The first entry: what was asked, frozen at the moment it was authorised."""

    kind: Literal["task"] = "task"
    format: Literal[1] = 1
    run: str = Field(default_factory=lambda: secrets.token_hex(6))
    text: str
    """The issue or report. Its first line is the title."""
    baseline: str
    request: str = ""
    """What the person who started the run said, beyond the text."""
    author: str = ""
    discussion: str = ""
    diff: str = ""
    """On a pull request, what it changes. The baseline has that already."""
    instructions: str = ""
    """The repository's instructions as one text, which is how release 0.1 stored them."""
    instruction_files: list[Instructions] = []
    titles: TitleStyle = TitleStyle()
    workflow: Workflow | ReadOnlyWorkflow = "staged"
    plan_first: bool = False
    """The run stops at a plan until someone approves it."""
    test: GivenTest | None = None
    review: ReviewSubject | None = None
    verify: VerifySubject | None = None
    backport: Backport | None = None
    places: list[Place] = []
    images: list[str] = []
    """Screenshots, as data URLs."""
    check: FailingCommand | None = None
    findings: list[Finding] = []
    notes: list[str] = []
    """What the reader should know of the input, such as what was cut from it."""
    source: str = ""
    """Where the task came from: a thread such as `owner/repo#12`, or a folder."""
    private: bool = True
    token: str = Field(default_factory=lambda: secrets.token_hex(16))
    """The secret that grants access to the run's web page."""
