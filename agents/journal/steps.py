"""The journal entries for a step: a model's reply, and the results of its tool calls."""

from typing import Any, Literal

from agents.journal.base import DatedEntry, JournalModel, Usage
from agents.workspace.repository import Changes

Message = dict[str, Any]
"""A chat message, exactly as it was sent or received."""
Stop = Literal["length", "refusal", "content_filter"]


class Merge(JournalModel):
    """A record of how a patch was merged onto code that had changed under it."""

    methods: dict[str, str] = {}
    conflicts: dict[str, str] = {}
    """Path to reason. The patch agent resolves these."""
    notes: list[str] = []
    by_people: list[str] = []
    """Files that differ from the baseline because of people's commits, and not because of the patch."""


class ModelToolCall(JournalModel):
    """One tool call that a model made, with its result once it has run."""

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
    """A hash of the model, prompt and tools. A conversation continues only while it stays the same."""
    model: str = ""
    prompt: list[Message] = []
    """The messages added to the conversation just before the reply."""
    reply: Message | None = None
    stop: Stop | None = None
    """Why the provider ended the reply before the model had finished."""
    refused_images: list[str] = []
    """Digests of the screenshots that the provider would not take. They are not sent again."""
    heard: list[str] = []
    """The ids of the feedback and background results that `prompt` showed to the agent."""
    among: list[str] = []
    """For `select`, the last step of each candidate."""
    merge: Merge | None = None
    usage: Usage = Usage()
    calls: list[ModelToolCall] = []

    done: bool = False
    changes: Changes | None = None
    """The files that differ from the baseline after this step. None means the same as at the parent."""
    drafts: Changes | None = None
    """The reviewer's own files, on top of `changes`. None means the same as at its last step."""
    submission: dict[str, Any] | None = None
    answer: str | None = None
    """The text of a `reply` call."""
    misfire: Literal["malformed", "refused"] | None = None
    """The reply was unusable, or its edits or submission were refused."""

    @property
    def thought(self) -> str:
        """The text that the model wrote beside its tool calls, or "" if there is none."""
        content = (self.reply or {}).get("content")
        return content if isinstance(content, str) else ""


class StepResults(DatedEntry):
    """The results of a step's tool calls, or of regenerating lock files after a rebase."""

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
