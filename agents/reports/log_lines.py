"""Turns the bytes of a log into plain lines, a block at a time."""

import re
from collections.abc import Iterable, Iterator

from agents.errors import InputError
from agents.text import decode

BLOCK_BYTES = 1 << 19

_TIME = r"\d\d\d\d-\d\d-\d\dT\d\d:\d\d:\d\d[.\d]*+Z"
_RAW_PREFIX = re.compile(rf"\n[\ufeff\[]?{_TIME}\]? ?")
# `gh run view --log` puts the job and the step first, and can garble a byte order mark after them.
_VIEW_PREFIX = re.compile(rf"\n[^\t\n]*+\t[^\t\n]*+\t(?:[^\x00-\x7f]{{0,3}}{_TIME} ?)?")
_VIEW = re.compile(rf"\n[^\t\n]++\t[^\t\n]++\t[^\x00-\x7f]{{0,3}}{_TIME}")
_COLOUR = re.compile(r"\x1b(?:\[[\d;?]*+[A-Za-z]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\(B|)")
_SPELLED_COLOUR = re.compile(r"\^\[\[[\d;]*+m")
_TASKS = ("test", "build", "lint", "typecheck")
# What BuildKit, Turborepo and pnpm put before the lines of the tool that they run.
_BUILDKIT = re.compile(r"\n#\d++ \d++\.\d++ ")
_TASK = re.compile(rf"\n(?!FAIL|PASS|>)[@\w./-]++[: ](?:{'|'.join(_TASKS)})(?::[\w-]++)?:(?: |(?=\n))")
_NOT_TEXT = {b"PK\x03\x04": "a zip archive", b"\x1f\x8b": "compressed with gzip"}


def clean_blocks(chunks: Iterable[bytes]) -> Iterator[str]:
    """Decode a log into blocks of whole lines, without timestamps, colour or task runners' prefixes.

    Each line has its line feed in front of it.
    """
    prefix = None
    for block in _blocks(chunks):
        text = "\n" + block.decode("utf-8-sig", errors="replace")
        text = text.replace("\r\n", "\n").removesuffix("\r").replace("\r", "\n")
        if prefix is None:
            prefix = _VIEW_PREFIX if _VIEW.search(text, 0, 4000) else _RAW_PREFIX
        text = _COLOUR.sub("", prefix.sub("\n", text)).replace("\0", "")
        if "^[" in text:
            text = _SPELLED_COLOUR.sub("", text)
        text = _BUILDKIT.sub("\n", text)
        yield _TASK.sub("\n", text) if _TASK.search(text, max(0, len(text) - 20_000)) else text


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Regroup chunks of bytes into blocks of about BLOCK_BYTES, split at line breaks, which are dropped."""
    pending = bytearray()
    for chunk in chunks:
        for start in range(0, len(chunk), BLOCK_BYTES):
            pending += chunk[start : start + BLOCK_BYTES]
            while len(pending) >= BLOCK_BYTES:
                end = pending.rfind(b"\n" if b"\n" in pending else b"\r")
                end = len(pending) if end < 0 else end  # a line this long is broken in two
                yield bytes(pending[:end])
                del pending[: end + 1]
    if pending:
        yield bytes(pending)


def require_text(head: bytes, name: str) -> None:
    """Raise InputError if a file's first bytes show that it is an archive or binary, and not a log."""
    for magic, what in _NOT_TEXT.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {what}; a log must be text.")
    if b"\0" in head[:512] and decode(head[:512]).replace("\0", "\ufffd").count("\ufffd") > 50:
        raise InputError(f"{name} is binary; a log must be text.")
