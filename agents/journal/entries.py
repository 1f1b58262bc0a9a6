"""The entries of a run's journal. They are stored as JSON and never rewritten."""

import secrets
import time
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from agents.bisect.record import Bisection
from agents.code.places import Hint, Place
from agents.conventions.instructions import Instructions
from agents.conventions.titles import TitleStyle
from agents.evidence.record import Evidence, FailingTest
from agents.journal.submissions import Concern
from agents.reports.finding import Finding
from agents.workspace.repository import Changes

FORMAT = 1

Message = dict[str, Any]
"""A chat message, exactly as it was sent or received."""

Outcome = Literal["verified", "checked", "unverified", "answered", "failed", "over_budget", "stopped"]
Stop = Literal["length", "refusal", "content_filter"]
Workflow = Literal["staged", "solo"]
ReadOnlyWorkflow = Literal["reproduce", "bisect", "review", "verify"]
UnreadReason = Literal["lock file", "binary", "generated", "vendored", "newly marked", "too large"]


class JournalModel(BaseModel):
    model_config = ConfigDict(frozen=True)


class DatedEntry(JournalModel):
    at: float = Field(default_factory=time.time)


class Usage(JournalModel):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float = 0.0
    unpriced_calls: int = 0
    """Calls to a model whose price is unknown. `cost_usd` leaves them out."""
    seconds: float = 0.0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def paid_tokens(self) -> int:
        """A token read from a provider's cache costs about a tenth of another."""
        return self.tokens - self.cached_tokens * 9 // 10

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: value + getattr(other, name) for name, value in self})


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
    """As a reproducer would hand it in."""


class EarlierConcern(JournalModel):
    concern: Concern
    mended: bool | None = None
    """Whether its test passes now. None if it has none, or it could not run."""


class ReviewSubject(JournalModel):
    """The pull request to review. The task's baseline is its head."""

    base: str
    evidence: Evidence
    diff: str
    since: str | None = None
    """The head that was last reviewed, if `diff` holds only what has changed since."""
    unread: list[str] = []
    unread_reasons: dict[str, UnreadReason] = {}
    """By path. Earlier releases stored none."""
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
    """The pull request that a run carries to another branch."""

    pull: int
    title: str
    branch: str
    commits: list[str]
    authors: list[str] = []
    """Each as git writes it, with an address."""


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
    """As one text, which is how release 0.1 stored them."""
    instruction_files: list[Instructions] = []
    titles: TitleStyle = TitleStyle()
    workflow: Workflow | ReadOnlyWorkflow = "staged"
    plan_first: bool = False
    """It stops at a plan, until someone gives the go-ahead."""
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
    """Guards the run's page."""


class Hints(DatedEntry):
    kind: Literal["hints"] = "hints"
    hints: list[Hint]
    notes: list[str] = []


class SetupEntry(DatedEntry):
    """What the setup agent spent on one step, or what came of it all. It works in a run of its own."""

    kind: Literal["setup"] = "setup"
    folder: str
    usage: Usage = Usage()
    found: dict[str, Any] = {}
    lines: str = ""
    """The same, for remend.yml."""
    note: str = ""


class RoutingCost(DatedEntry):
    """What it cost to read a request."""

    kind: Literal["routing"] = "routing"
    usage: Usage


class Feedback(DatedEntry):
    """A remark by a person, by CI or by Self-Fix."""

    kind: Literal["feedback"] = "feedback"
    id: str
    author: str
    text: str
    target: str
    """An agent or a step."""
    patch: str = ""
    """The diff that the remark was about."""
    quoted: str = ""
    """What others said, which is material and not instruction."""
    images: list[str] = []
    path: str | None = None
    line: int | None = None
    check: FailingCommand | None = None
    automatic: bool = False
    """Not a person's: it needs no answer."""
    accepts: list[str] = []
    """What it gives leave for: weakened tests by their findings' keys, or broken ones by their names."""
    approved_plan: str = ""
    """The plan that it gives the go-ahead for."""


class Merge(JournalModel):
    """How a patch was carried onto code that had moved."""

    methods: dict[str, str] = {}
    conflicts: dict[str, str] = {}
    """Path to reason. The patch agent resolves these."""
    notes: list[str] = []
    by_people: list[str] = []
    """Files that differ from the baseline through people's commits, for which the patch does not answer."""


class Round(DatedEntry):
    """One pass through the agents: `agent` goes on from the step `start`, and those after it follow."""

    kind: Literal["round"] = "round"
    number: int
    cause: Literal["task", "feedback", "self-fix", "rebase"]
    agent: str
    start: str | None = None
    feedback: list[str] = []
    resumes: bool = False
    """The code moved before the last ending could be published, so that ending does not count."""


class ModelToolCall(JournalModel):
    id: str
    name: str
    arguments: str
    """JSON text as the model wrote it, which may be broken."""
    result: str = ""
    failed: bool = False


class Step(DatedEntry):
    """One model reply. It is stored before its tools run; `StepResults` completes it.

    A step with no `reply` made no model call: a rebase, a reproducer that came with the task, or the
    locations that a reproducer handed on.
    """

    kind: Literal["step"] = "step"
    id: str
    agent: str
    parent: str | None
    round: int
    candidate: int = 1
    baseline: str
    continues: str | None = None
    """The step before this one in the same conversation."""
    setup: str = ""
    """A hash of the model, prompt and tools. A conversation goes on only while it stays the same."""
    model: str = ""
    prompt: list[Message] = []
    """The messages added to the conversation just before the reply."""
    reply: Message | None = None
    stop: Stop | None = None
    """Why the provider ended the reply before the model had finished."""
    refused_images: list[str] = []
    """Digests of the screenshots that the provider would not take. They are not sent again."""
    heard: list[str] = []
    """The feedback, and the news of the baseline's tests, that `prompt` brought in."""
    among: list[str] = []
    """For `select`, the last step of each candidate."""
    merge: Merge | None = None
    usage: Usage = Usage()
    calls: list[ModelToolCall] = []

    done: bool = False
    changes: Changes | None = None
    """The files as they then stand. None means the same as at the parent."""
    drafts: Changes | None = None
    """The reviewer's own tests, which lie over those files. None means the same as at its last step."""
    submission: dict[str, Any] | None = None
    answer: str | None = None
    """The text of a `reply` call."""
    misfire: Literal["malformed", "refused"] | None = None
    """The reply was unusable, or its edits or submission were refused."""

    @property
    def thought(self) -> str:
        content = (self.reply or {}).get("content")
        return content if isinstance(content, str) else ""


class StepResults(DatedEntry):
    """What came of a step's tool calls, or of locking again after a rebase."""

    kind: Literal["results"] = "results"
    step: str
    parent: str | None
    """The step's own parent, except that a choice attaches to the candidate that it chose."""
    calls: list[ModelToolCall]
    changes: Changes | None = None
    drafts: Changes | None = None
    submission: dict[str, Any] | None = None
    answer: str | None = None
    misfire: Literal["malformed", "refused"] | None = None
    seconds: float = 0.0


class EvidenceEntry(DatedEntry):
    """The evidence for the files as they stand at a step. A `verify` run has no steps, so it names none."""

    kind: Literal["proof"] = "proof"
    step: str | None
    evidence: Evidence
    seconds: float = 0.0


class BisectionEntry(DatedEntry):
    """What came of bisecting with the test that a reproducer's step submitted."""

    kind: Literal["bisected"] = "bisected"
    step: str
    command: str
    tree: str
    """The baseline with the test."""
    result: Bisection


class Patch(JournalModel):
    baseline: str
    tree: str
    title: str
    summary: str
    diff: str
    exact_diff: str | None = None
    """Where `diff` lost bytes that are not UTF-8: the same change in git's binary form."""

    @property
    def id(self) -> str:
        return self.tree[:7]


class DroppedChange(JournalModel):
    """A part of an earlier patch that a revision no longer has, and did not replace."""

    path: str
    whole_file: bool
    """The revision has nothing left of the earlier patch's change to this file."""
    lines: list[str] = []
    """As the earlier patch's diff had them, each after its `+` or `-`. Empty for a binary file."""


class RevisionDiff(JournalModel):
    """What a revision itself changed. People's commits and moves of the base are left out."""

    since: str
    """The step of the patch that it is compared with: the one on the branch, or else the last one."""
    paths: list[str]
    diff: str
    dropped: list[DroppedChange] = []


class Ending(DatedEntry):
    """How a request ended. Feedback can always start the run again."""

    kind: Literal["ending"] = "ending"
    outcome: Outcome
    cause: str
    next_step: str
    step: str | None
    agent: str
    """The agent that was at work."""
    patch: Patch | None = None
    revised: RevisionDiff | None = None
    """How `patch` differs from the one before it. None for a first patch."""
    answer: str | None = None
    question: str | None = None
    """What Self-Fix asks when it gives up."""
    test: FailingTest | None = None
    """What `reproduce` found."""
    is_plan: bool = False
    """`answer` is a plan."""
    interrupted: bool = False
    """A limit or an error ended Self-Fix early, and `patch` is the best one so far."""


class Resume(DatedEntry):
    """Takes back the last ending, which cut the work short. Its round goes on, with a new budget."""

    kind: Literal["resume"] = "resume"
    reopens: str | None = None
    """The step whose tool calls that ending kept from running. They run now."""
    forgives: str | None = None
    """The last of an agent's unusable replies. Those up to it no longer count against the agent."""


class WorkerStart(DatedEntry):
    """A worker took the run up. Several in a row mean that it crashes there."""

    kind: Literal["attempt"] = "attempt"


class WorkerStop(DatedEntry):
    """The last worker to take the run up was stopped in good order, which is no crash."""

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
