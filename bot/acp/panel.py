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
    """The `Editor` of a conversation, and the receiver of its progress and its runs' entries."""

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
        self._end_activity()
        self._connection.update(schema.AgentMessageChunk(content=_text(f"{text}\n\n")))

    def repeat_prompt(self, text: str) -> None:
        self._connection.update(schema.UserMessageChunk(content=_text(text)))

    def progress(self, line: str) -> None:
        """Show work that no run records, such as that of `/verify`. Each line ends the one before it."""
        with self._lock:
            self._end_activity()
            self._activity = _new_id("work")
            self._start(self._activity, progress_line(line), "execute", "in_progress")

    def finish(self) -> None:
        """End the tool calls that an error or a cancellation left open."""
        for call_id in list(self._open):
            self._end(call_id, "failed")

    # A run's entries.

    def show_entry(self, run: Run, entry: Entry) -> None:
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
        failed = bool(step.misfire) or (bool(step.calls) and all(call.failed for call in step.calls))
        self._end(
            f"{run.id}/{step.id}",
            "failed" if failed else "completed",
            content=_content(messages.step_output(step)),
            locations=self._locations(messages.step_locations(step)),
        )

    def _show_plan(self, run: Run) -> None:
        plan = [
            schema.PlanEntry(content=name, priority="medium", status=_PLAN_STATUS[at])
            for name, at in messages.plan_of(run)
        ]
        if plan != self._plan:
            self._plan = plan
            self._connection.update(schema.AgentPlanUpdate(entries=plan))

    # The patch.

    def show_patch(self, title: str, writes: Sequence[Write]) -> None:
        self._end_activity()
        details: dict[str, Any] = {
            "content": [self._diff(write) for write in writes],
            "locations": self._locations([messages.EditorLocation(write.path, None) for write in writes]),
        }
        call_id = _new_id("patch")
        self._patch = schema.ToolCallUpdate(tool_call_id=call_id, title=title, kind="edit", **details)
        self._start(call_id, title, "edit", "pending", **details)

    def may_apply(self) -> bool:
        return self._connection.ask(self._patch, [_APPLY, _REJECT]) == _APPLY.option_id

    def close_patch(self, applied: bool) -> None:
        self._end(self._patch.tool_call_id, "completed" if applied else "failed")

    def repeat_patch(self, title: str, diff: str) -> None:
        self._record(title, "edit", safe_text.block(diff, MAX_DIFF, "diff"))

    def _diff(self, write: Write) -> schema.FileEditToolCallContent | schema.ContentToolCallContent:
        files = [file for file in (write.old, write.new) if file]
        if any(
            file.is_link or b"\0" in file.content or len(file.content) > MAX_BUFFER_BYTES for file in files
        ):
            change = "changed" if len(files) == 2 else "added" if write.new else "deleted"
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
        """Show something that has already happened."""
        details = {"content": _content(output), "locations": self._locations(places)}
        self._start(_new_id(kind), title, kind, "completed", **details)

    def _start(
        self, call_id: str, title: str, kind: schema.ToolKind, status: schema.ToolCallStatus, **details: Any
    ) -> None:
        if status != "completed":
            self._open.add(call_id)
        title = safe_text.shorten(title, 160)
        self._connection.update(
            schema.ToolCallStart(tool_call_id=call_id, title=title, kind=kind, status=status, **details)
        )

    def _end(self, call_id: str, status: schema.ToolCallStatus, **details: Any) -> None:
        self._open.discard(call_id)
        self._connection.update(schema.ToolCallProgress(tool_call_id=call_id, status=status, **details))

    def _end_activity(self) -> None:
        with self._lock:
            if self._activity:
                self._end(self._activity, "completed")
            self._activity = None

    def _locations(self, places: Sequence[messages.EditorLocation]) -> list[schema.ToolCallLocation]:
        """The editor may open these, so one that leaves the working copy is dropped."""
        locations = []
        for place in places:
            path = posixpath.normpath(place.path)
            if path.partition("/")[0] not in ("", ".", "..") and path.isprintable():
                locations.append(
                    schema.ToolCallLocation(path=self._connection.absolute(path), line=place.line)
                )
        return locations


def _new_id(prefix: str) -> str:
    return f"{prefix}/{secrets.token_hex(4)}"


def _content(output: str) -> list[schema.ContentToolCallContent]:
    return [_output(output)] if output else []


def _output(output: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=_text(output))


def _text(words: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=words)
