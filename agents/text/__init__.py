"""Helpers that decode, sanitise and shorten text."""

import json
import re

from pydantic_core import to_jsonable_python

GAP = "\n[… {:,} characters cut …]\n"
# A byte that is not UTF-8 is shown as its character in Windows-1252, the superset of Latin-1.
SHOWN_AS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)}


def decode(content: bytes) -> str:
    """Decode bytes as UTF-8, UTF-16 or UTF-32, detected from their start. Invalid bytes are replaced."""
    return content.decode(json.detect_encoding(content), "replace")


def printable(text: str) -> str:
    """Return valid Unicode for text that may hold undecoded bytes, such as a path from git."""
    return text if text.isascii() else text.translate(SHOWN_AS).encode(errors="replace").decode()


def to_json(value: object) -> str:
    """Serialise a value, which may hold pydantic models, as compact JSON.

    A file name that is not UTF-8 holds lone surrogates, which cannot be encoded. Each becomes `?`.
    """
    text = json.dumps(to_jsonable_python(value, by_alias=False), ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace").decode()


def clip(text: str, limit: int) -> str:
    """Shorten text to `limit` characters by replacing its middle with a note.

    The end gets more room than the start, because a command's verdict comes last.
    """
    if len(text) <= limit:
        return text
    room = max(limit - len(GAP.format(len(text))), 0)
    head, tail = text[: room // 3], text[len(text) - room * 2 // 3 :]
    # Whole lines, unless that would give up most of the room.
    if head.rfind("\n") > len(head) // 2:
        head = head.rpartition("\n")[0]
    if 0 <= tail.find("\n") < len(tail) // 2:
        tail = tail.partition("\n")[2]
    return head + GAP.format(len(text) - len(head) - len(tail)) + tail


def has_question(markdown: str) -> bool:
    """Whether the text has a question mark that ends a sentence, outside its code."""
    prose = re.sub(r"`+[^`]*`+", "", markdown)
    return bool(re.search(r"\?(?![\w.])|[\uff1f\u061f]", prose))
