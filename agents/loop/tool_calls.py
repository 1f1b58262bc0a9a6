"""Runs the tool calls of one reply. Every call gets a result, and the edits apply together or not at all."""

import time
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from agents.errors import ToolError
from agents.journal import ModelToolCall, Step, StepResults
from agents.journal.submissions import Choice, Submission
from agents.roles.role import Role
from agents.runtime.context import ToolContext
from agents.runtime.tools import Reply, Tool
from agents.text import clip
from agents.workspace.repository import Changes

MAX_CALLS = 40
MAX_RESULT_CHARACTERS = 24_000


def act(role: Role[Any], ctx: ToolContext, step: Step) -> StepResults:
    """Run a step's tool calls in order, and return their results, file changes and any submission."""
    started = time.monotonic()
    runner = _CallRunner(role, ctx, is_whole=not step.stop)
    for call in step.calls:
        runner.take(call)
    changed = role.edits and ctx.files.tree != runner.first_tree
    submission = runner.final if isinstance(runner.final, Submission) else None
    return StepResults(
        step=step.id,
        parent=step.among[submission.candidate - 1] if isinstance(submission, Choice) else step.parent,
        calls=runner.calls,
        changes=ctx.files.changes if changed else None,
        drafts=_new_drafts(ctx) if role.keeps_drafts else None,
        submission=submission.model_dump(mode="json") if submission else None,
        answer=runner.final.text if isinstance(runner.final, Reply) else None,
        misfire=runner.misfire,
        seconds=time.monotonic() - started,
    )


def _new_drafts(ctx: ToolContext) -> Changes | None:
    """Return the files that the reviewer has written, or None if they are as its last step stored them."""
    drafts = ctx.files.repository.changes(ctx.run_context.files_at(ctx.at).tree, ctx.files.tree)
    return drafts if drafts != (ctx.run.drafts_at(ctx.at) or {}) else None


class _CallRunner:
    """Runs the tool calls of one reply and collects their results."""

    def __init__(self, role: Role[Any], ctx: ToolContext, is_whole: bool) -> None:
        self.is_whole = is_whole
        self.role = role
        self.ctx = ctx
        self.first_tree = ctx.files.tree
        self.calls: list[ModelToolCall] = []
        self.final: BaseModel | None = None
        self.understood = False
        self.refused = False
        self.undone = False

    @property
    def misfire(self) -> Literal["malformed", "refused"] | None:
        """Why the reply was of no use: an edit or submission was refused, or no call was valid. Else None."""
        if self.refused:
            return "refused"
        return None if self.understood else "malformed"

    def take(self, call: ModelToolCall) -> None:
        """Run one tool call and record its redacted result or error. A failed edit undoes earlier edits."""
        try:
            result, failed = self._carry_out(call), False
        except ToolError as error:
            result, failed = f"Error: {error}", True
            if self._edits(call):
                self._undo()
        result = clip(self.ctx.run_context.redact(result), MAX_RESULT_CHARACTERS)
        self.calls.append(call.model_copy(update={"result": result, "failed": failed}))

    def _carry_out(self, call: ModelToolCall) -> str:
        """Execute a tool call, submission or reply, and return the result text for the model.

        An accepted submission or a reply ends the turn, and is kept in `final`. Raises ToolError if the call
        fails, the reply was cut short, the turn has ended, there are too many calls, or it depends on edits
        that were undone.
        """
        if not self.is_whole:
            raise ToolError("Not run: the reply was cut short.")
        if self.final:
            raise ToolError("Not run: your turn had already ended.")
        if len(self.calls) >= MAX_CALLS:
            raise ToolError(f"Not run: one reply may hold {MAX_CALLS} calls.")
        request = self._parse(call)
        self.understood = True
        if self.undone and (self._edits(call) or call.name in ("run", self.role.submit, "reply")):
            raise ToolError(
                "Not run, because an edit before it failed. Send all of this reply's edits again."
            )
        if isinstance(request, Tool):
            return request.use(self.ctx)
        seen = None
        if isinstance(request, Submission):
            self.refused = True
            seen = self.role.accept(self.ctx, request)
            self.refused = False
        self.final = request
        return f"Received.\n{seen or ''}".strip()

    def _parse(self, call: ModelToolCall) -> BaseModel:
        """Validate a call's arguments against its tool. Raises ToolError for a bad name or arguments."""
        if call.name not in self.role.offered:
            raise ToolError(f"There is no tool {call.name!r}. Yours are: {', '.join(self.role.offered)}.")
        try:
            return self.role.offered[call.name].model_validate_json(call.arguments or "{}")
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, p['loc'])) or 'arguments'}: {p['msg']}" for p in error.errors()[:5]
            )
            raise ToolError(f"Bad arguments for {call.name}. {'; '.join(problems)}") from None

    def _edits(self, call: ModelToolCall) -> bool:
        """Whether the call is to a tool that edits files."""
        tool = self.role.offered.get(call.name)
        return bool(tool and issubclass(tool, Tool) and tool.edits)

    def _undo(self) -> None:
        """Revert all file changes of this reply and mark its edits as failed, unless the turn has ended."""
        if self.final or self.undone:
            return
        self.undone, self.refused = True, self.understood
        self.ctx.files.tree = self.first_tree
        undone = {
            "result": "Undone, because a later edit in this reply failed. Send it again.",
            "failed": True,
        }
        self.calls = [call.model_copy(update=undone) if self._edits(call) else call for call in self.calls]
