"""Decodes a file for the model, and applies edits to it without changing any other byte."""

import codecs
import re
from functools import cached_property

from rapidfuzz.distance import Indel

from agents.errors import ToolError
from agents.text import SHOWN_AS

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}

_STRAY = {ord(shown): chr(stray) for stray, shown in SHOWN_AS.items()}
# As Python, Ruby and editors, then XML, HTML and CSS declare an encoding.
_DECLARATION = re.compile(
    r"""(?:(?:.*\n)?[ \t]*(?:#|//|/\*|--|;|%).*?coding[:=][ \t]*|<\?xml[^>]*encoding=["']"""
    r"""|\s*<(?s:.*?)<meta[^>]*charset=["']?|@charset ")([-\w.]+)""",
    re.IGNORECASE,
)
_DECLARATION_BYTES = 1024
_CRLF = re.compile(r"(?<!\r)\r+\n")


class FileText:
    """A file's bytes as normalised text, which can be edited keeping its encoding and line endings."""

    def __init__(self, content: bytes) -> None:
        self._mark = next((mark for mark in _MARKS if content.startswith(mark)), b"")
        self._body = content[len(self._mark) :]

    @cached_property
    def binary(self) -> bool:
        """Whether the file is binary: it has a NUL near its start, or is UTF-16 with NULs or errors."""
        if self._mark in (b"", codecs.BOM_UTF8):
            return b"\0" in self._body[:8000]
        return "\0" in self._raw or self._raw.encode(self._codec) != self._body

    @cached_property
    def shown(self) -> str:
        """The file's text as the model sees it: valid Unicode, no byte order mark, LF line endings."""
        text = _CRLF.sub("\n", self._raw) if "\r" in self._raw else self._raw
        return text.translate(SHOWN_AS) if self._has_stray_bytes else text

    @cached_property
    def lines(self) -> list[str]:
        """The text's lines without their endings, split as git does: a form feed does not end one."""
        return self.shown.removesuffix("\n").split("\n") if self.shown else []

    def splice(self, start: int, end: int, new: str) -> bytes:
        """Return the file's bytes with `shown[start:end]` replaced by `new`.

        Unchanged lines keep their bytes. New lines get the file's encoding and the line ending of their
        neighbours.
        """
        raw = _keep_ends(self._raw)
        first = self.shown.count("\n", 0, start)
        start_of_line = self.shown.rfind("\n", 0, start) + 1
        end_of_line = end
        if not (self.shown.endswith("\n", start_of_line, end) and new.endswith("\n")):
            end_of_line = self.shown.find("\n", end) + 1 or len(self.shown)
        before = _keep_ends(self.shown[start_of_line:end_of_line])
        after = _keep_ends(self.shown[start_of_line:start] + new + self.shown[end:end_of_line])

        result, kept, added = raw[:first], first, 0
        for same in Indel.opcodes(before, after).as_matching_blocks():  # the last is empty, at both ends
            replaced = "".join(raw[kept : first + same.a])
            lines = _keep_ends(self._stored("".join(after[added : same.b]), replaced))
            for at, line in enumerate(lines, kept):
                result.append(line.replace("\n", _ending_near(raw, min(at, max(first + same.a - 1, kept)))))
            kept, added = first + same.a + same.size, same.b + same.size
            result += raw[first + same.a : kept]
        result += raw[kept:]
        return self._encoded("".join(result))

    def _encoded(self, text: str) -> bytes:
        """Encode text in the file's encoding, or in the one that the text newly declares.

        Raises ToolError for a character that the encoding lacks.
        """
        codec, declared = self._codec, _declared_codec(text)
        if declared != _declared_codec(self._raw) and not (self._mark or self._has_stray_bytes):
            codec = declared or "utf-8"
        try:
            return self._mark + text.encode(codec, "surrogateescape")
        except UnicodeEncodeError as error:
            foreign = error.object[error.start]
            raise ToolError(
                f"The file is in {codec}, which has no {foreign!r}. Write it as an escape."
            ) from None

    @cached_property
    def _codec(self) -> str:
        """The file's encoding: by its byte order mark, else a declaration that fits it, else UTF-8."""
        if self._mark:
            return _MARKS[self._mark]
        declared = _declared_codec(self._body[:_DECLARATION_BYTES].decode("latin-1"))
        return declared if declared and _is_in(declared, self._body) else "utf-8"

    @cached_property
    def _raw(self) -> str:
        """The decoded text with its original line endings. Bytes invalid in UTF-8 become surrogates."""
        return self._body.decode(self._codec, "surrogateescape" if self._codec == "utf-8" else "replace")

    @cached_property
    def _has_stray_bytes(self) -> bool:
        """Whether the file is read as UTF-8 but has bytes that are not valid UTF-8."""
        return self._codec == "utf-8" and len(self._body.decode(errors="ignore")) != len(self._raw)

    def _stored(self, new: str, replaced: str) -> str:
        """Return `new` with characters spelled as the file stores them: as surrogates if not in UTF-8.

        `replaced` is the raw text that it replaces, whose bytes are kept in a file of mixed encodings. Raises
        ToolError for a character that the file cannot hold.
        """
        if new.isascii():
            return new
        if half := re.search("[\ud800-\udfff]", new):
            raise ToolError(f"The text holds {half[0]!a}, which is half of a character.")
        if not self._has_stray_bytes:
            return new
        if self._body.decode(errors="ignore").isascii():
            if foreign := next((c for c in new if not c.isascii() and ord(c) not in _STRAY), None):
                raise ToolError(f"The file is in Latin-1, which has no {foreign!r}. Write it as an escape.")
            return new.translate(_STRAY)
        # In a file of mixed encodings one character has two spellings, so what was there keeps its own.
        return "".join(
            replaced[step.src_start : step.src_end]
            if step.tag == "equal"
            else new[step.dest_start : step.dest_end]
            for step in Indel.opcodes(replaced.translate(SHOWN_AS), new)
        )


def _declared_codec(text: str) -> str | None:
    """The encoding that a file's first lines name, if it is known and reads ASCII as ASCII."""
    if not (match := _DECLARATION.match(text[:_DECLARATION_BYTES])):
        return None
    try:
        readable = rb"\u0041+-".decode(match[1]) == r"\u0041+-" and not "".encode(match[1])
        return codecs.lookup(match[1]).name if readable else None
    except (LookupError, ValueError):
        return None


def _is_in(codec: str, body: bytes) -> bool:
    """Whether `body` really is in the declared encoding `codec`, and not in UTF-8 or another one.

    A declaration may be stale, and git stores a file that has a `working-tree-encoding` in UTF-8.
    """
    try:
        text = body.decode(codec)
        if text.encode(codec) != body:
            return False
    except UnicodeError:
        return False
    as_utf8 = body.decode(errors="ignore")
    if body.isascii() or as_utf8.encode() != body:
        return True
    # A few Chinese or Japanese characters can be valid UTF-8 by chance, but then of two bytes each.
    return len(text) < len(body) and max(as_utf8) < "\u0800"


def _keep_ends(text: str) -> list[str]:
    """Split text into lines at line feeds only, keeping each line's ending."""
    *lines, last = text.split("\n")
    return [f"{line}\n" for line in lines] + ([last] if last else [])


def _ending_near(lines: list[str], at: int) -> str:
    """Return the line ending of line `at` or of one just before it, or a line feed if they have none."""
    line = next((line for line in reversed(lines[max(at - 2, 0) : at + 1]) if line.endswith("\n")), "")
    return line[len(line.rstrip("\r\n")) :] or "\n"
