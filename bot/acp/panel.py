"""Shows a turn in the editor's chat panel, as ACP session updates."""

import posixpath
import secrets
import threading
from collections.abc import Sequence
from typing import Any

from acp import schema

from agents.journal import Entry, EvidenceEntry, Hints, Run, SetupEntry, Step, StepResults, Task
from agents.text import decode, printable
from bot.acp.connection import EditorConnection
from bot.local.buffers import MAX_BUFFER_BYTES, EditorFiles
from bot.local.writes import Write
from bot.render import editor as messages
from bot.render import markdown, progress_line, safe_text, steps
from bot.render.evidence_facts import EvidenceView

MAX_DIFF = 40_000

_KINDS: dict[str, schema.ToolKind] = {
    "edit_file": "edit",
    "write_file": "edit",
    "delete_file": "delete",
    "run": "execute",
    "search_symbol": "search",
    "search_text": "search",
    "find_references": "search",
    "read_file": "read",
    "outline": "read",
    "list_files": "read",
}
"""A step takes the kind of the first of these tools that it calls."""
_PLAN_STATUS: dict[str, schema.PlanEntryStatus] = {
    "done": "completed",
    "now": "in_progress",
    "later": "pending",
}
_APPLY = schema.PermissionOption(option_id="apply", name="Apply the patch", kind="allow_once")
_REJECT = schema.PermissionOption(option_id="reject", name="Not now", kind="reject_once")


class Panel:
    """Turns a conversation's replies, progress, steps and patches into ACP updates. Implements `Editor`."""

    def __init__(self, connection: EditorConnection, has_buffers: bool) -> None:
        self.files: EditorFiles | None = connection if has_buffers else None
        self._connection = connection
        self._lock = threading.RLock()  # Tests report their progress from several threads.
        self._open: set[str] = set()
        """The tool calls that have started and not ended."""
        self._activity: str | None = None
        self._patch = schema.ToolCallUpdate(tool_call_id="")
        self._plan: list[schema.PlanEntry] = []

    def say(self, text: str) -> None:
        """Show a Markdown reply from Remend, after completing any progress line."""
        self._end_activity()
        self._connection.update(schema.AgentMessageChunk(content=_text(f"{text}\n\n")))

    def repeat_prompt(self, text: str) -> None:
        """Show an earlier message of the user's, when a session is loaded."""
        self._connection.update(schema.UserMessageChunk(content=_text(text)))

    def progress(self, line: str) -> None:
        """Show a progress line as a running tool call, and complete the previous line.

        This is for work that no run records, such as that of `/verify`.
        """
        with self._lock:
            self._end_activity()
            self._activity = _new_id("work")
            self._start(self._activity, progress_line(line), "execute", "in_progress")

    def finish(self) -> None:
        """Mark as failed the tool calls that an error or a cancellation left open."""
        for call_id in list(self._open):
            self._end(call_id, "failed")

    # A run's entries.

    def show_entry(self, run: Run, entry: Entry) -> None:
        """Show a run's journal entry in the editor as a tool call, and update the editor's plan.

        It shows a triaged failure, likely files, test set-up, test results, or a step's start or end. Any
        progress line is completed first.
        """
        self._end_activity()
        if isinstance(entry, Task) and entry.check:
            self._record(
                "Triaged the failure", "think", safe_text.block(entry.check.output, messages.MAX_OUTPUT)
            )
        elif isinstance(entry, Hints) and entry.hints:
            places = [messages.EditorLocation(hint.path, hint.line) for hint in entry.hints[:3]]
            self._record(f"Likely files: {', '.join(each.path for each in places)}", "search", "", places)
        elif isinstance(entry, SetupEntry) and entry.usage.calls:
            self._record("Looking for a way to run the tests", "think", markdown.prose(entry.note))
        elif isinstance(entry, EvidenceEntry):
            headline = EvidenceView(entry.evidence).headline.text
            self._record(f"Ran the tests: {headline}", "execute", markdown.prose(entry.evidence.cause))
        elif isinstance(entry, Step):
            self._start_step(run, entry)
        elif isinstance(entry, StepResults):
            self._end_step(run, run.steps[entry.step])
        self._show_plan(run)

    def _start_step(self, run: Run, step: Step) -> None:
        """Show the model's reasoning for a step, and open a tool call for the step."""
        if thought := steps.thought(step):
            self._connection.update(schema.AgentThoughtChunk(content=_text(f"{markdown.prose(thought)}\n\n")))
        tools = {call.name for call in step.calls}
        self._start(
            f"{run.id}/{step.id}",
            f"{step.id}: {steps.gist(step)}",
            next((kind for tool, kind in _KINDS.items() if tool in tools), "think"),
            "completed" if step.done else "in_progress",
            locations=self._locations(messages.step_locations(step)),
        )

    def _end_step(self, run: Run, step: Step) -> None:
        """Close a step's tool call with its output, as failed if the reply was bad or all calls failed."""
        failed = bool(step.misfire) or (bool(step.calls) and all(call.failed for call in step.calls))
        self._end(
            f"{run.id}/{step.id}",
            "failed" if failed else "completed",
            content=_content(messages.step_output(step)),
            locations=self._locations(messages.step_locations(step)),
        )

    def _show_plan(self, run: Run) -> None:
        """Send the run's stages and their progress as the editor's plan, if they have changed."""
        plan = [
            schema.PlanEntry(content=name, priority="medium", status=_PLAN_STATUS[at])
            for name, at in messages.plan_of(run)
        ]
        if plan != self._plan:
            self._plan = plan
            self._connection.update(schema.AgentPlanUpdate(entries=plan))

    # The patch.

    def show_patch(self, title: str, writes: Sequence[Write]) -> None:
        """Show a patch's diffs as a pending tool call, after completing any progress line.

        The call is remembered for `may_apply` and `close_patch`.
        """
        self._end_activity()
        details: dict[str, Any] = {
            "content": [self._diff(write) for write in writes],
            "locations": self._locations([messages.EditorLocation(write.path, None) for write in writes]),
        }
        call_id = _new_id("patch")
        self._patch = schema.ToolCallUpdate(tool_call_id=call_id, title=title, kind="edit", **details)
        self._start(call_id, title, "edit", "pending", **details)

    def may_apply(self) -> bool:
        """Ask the user whether to apply the patch last shown. True if they agree."""
        return self._connection.ask(self._patch, [_APPLY, _REJECT]) == _APPLY.option_id

    def close_patch(self, applied: bool) -> None:
        """Mark the tool call of the patch last shown as completed if it was applied, or else as failed."""
        self._end(self._patch.tool_call_id, "completed" if applied else "failed")

    def repeat_patch(self, title: str, diff: str) -> None:
        """Show an earlier turn's patch as a completed tool call, when a session is loaded."""
        self._record(title, "edit", safe_text.block(diff, MAX_DIFF, "diff"))

    def _diff(self, write: Write) -> schema.FileEditToolCallContent | schema.ContentToolCallContent:
        """One file's change as an ACP diff, or as a sentence for a symlink or a binary or very large file."""
        files = [file for file in (write.old, write.new) if file]
        if any(
            file.is_link or b"\0" in file.content or len(file.content) > MAX_BUFFER_BYTES for file in files
        ):
            change = "deleted"
            if write.new:
                change = "changed" if write.old else "added"
            return _output(f"{safe_text.code(write.path)} is {change}, and cannot be shown.")
        return schema.FileEditToolCallContent(
            path=printable(self._connection.absolute(write.path)),
            old_text=decode(write.old.content) if write.old else None,
            new_text=decode(write.new.content) if write.new else "",
        )

    # Tool calls.

    def _record(
        self, title: str, kind: schema.ToolKind, output: str, places: Sequence[messages.EditorLocation] = ()
    ) -> None:
        """Show finished work as a tool call that is already completed."""
        details = {"content": _content(output), "locations": self._locations(places)}
        self._start(_new_id(kind), title, kind, "completed", **details)

    def _start(
        self, call_id: str, title: str, kind: schema.ToolKind, status: schema.ToolCallStatus, **details: Any
    ) -> None:
        """Send the start of a tool call, and track it as open unless it is already completed."""
        if status != "completed":
            self._open.add(call_id)
        title = safe_text.shorten(title, 160)
        self._connection.update(
            schema.ToolCallStart(tool_call_id=call_id, title=title, kind=kind, status=status, **details)
        )

    def _end(self, call_id: str, status: schema.ToolCallStatus, **details: Any) -> None:
        """Send a tool call's final status, and stop tracking it as open."""
        self._open.discard(call_id)
        self._connection.update(schema.ToolCallProgress(tool_call_id=call_id, status=status, **details))

    def _end_activity(self) -> None:
        """Complete the tool call of the current progress line, if there is one."""
        with self._lock:
            if self._activity:
                self._end(self._activity, "completed")
            self._activity = None

    def _locations(self, places: Sequence[messages.EditorLocation]) -> list[schema.ToolCallLocation]:
        """Convert places to ACP locations with absolute paths, dropping those outside the working copy."""
        locations = []
        for place in places:
            path = posixpath.normpath(place.path)
            if path.partition("/")[0] not in ("", ".", "..") and path.isprintable():
                locations.append(
                    schema.ToolCallLocation(path=self._connection.absolute(path), line=place.line)
                )
        return locations


def _new_id(prefix: str) -> str:
    """A random id for a tool call, such as `patch/1a2b3c4d`."""
    return f"{prefix}/{secrets.token_hex(4)}"


def _content(output: str) -> list[schema.ContentToolCallContent]:
    """A tool call's content list: one text item, or none if the output is empty."""
    return [_output(output)] if output else []


def _output(output: str) -> schema.ContentToolCallContent:
    """Wrap text as one item of a tool call's content."""
    return schema.ContentToolCallContent(content=_text(output))


def _text(words: str) -> schema.TextContentBlock:
    """Wrap a string as an ACP text block."""
    return schema.TextContentBlock(text=words)
