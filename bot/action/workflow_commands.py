"""Writes the lines that GitHub's runner reads as commands, and keeps other text from acting as one."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from agents.evidence.record import Evidence, PatchWarning
from agents.text import printable
from bot.render import safe_text

Level = Literal["error", "warning", "notice"]

MAX_ANNOTATIONS = 10  # of each level: GitHub shows no more for a step
MAX_MESSAGE = 4000
MESSAGE_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in "%\r\n"}
PROPERTY_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in "%\r\n:,"}


@contextmanager
def commands_paused() -> Iterator[None]:
    """Print GitHub's `stop-commands` before the block and resume after, so its output is no command."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def annotation(level: Level, message: str, **properties: str) -> str:
    """Format an escaped workflow command for an annotation, such as `::error file=a.py::message`."""
    pairs = [f"{name}={printable(value).translate(PROPERTY_ESCAPES)}" for name, value in properties.items()]
    message = safe_text.cut(safe_text.clean(printable(message)), MAX_MESSAGE)
    return f"::{level} {','.join(pairs)}::{message.translate(MESSAGE_ESCAPES)}"


def evidence_annotations(evidence: Evidence) -> list[str]:
    """GitHub annotations for a verdict: errors, then warnings, then accepted test edits, up to 10 of each."""
    errors = []
    if evidence.outcome == "unverified":
        errors.append(annotation("error", evidence.cause, title="Unverified"))
    for finding in evidence.standing:
        if finding.path and finding.severity in ("fault", "gap"):
            errors.append(_on_its_line("error", finding.as_warning()))
    warnings = [_on_its_line("warning", warning) for warning in evidence.warnings]
    accepted = [_on_its_line("notice", edit) for edit in evidence.weakened] if evidence.accepted_by else []
    return errors[:MAX_ANNOTATIONS] + warnings[:MAX_ANNOTATIONS] + accepted[:MAX_ANNOTATIONS]


def _on_its_line(level: Level, warning: PatchWarning) -> str:
    """Format a warning as a GitHub annotation on its file and line."""
    message = f"{warning.text}\n{warning.edit}".strip()
    return annotation(level, message, title=warning.kind, file=warning.path, line=str(max(warning.line, 1)))
