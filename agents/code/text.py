"""A file's bytes as the model sees them, and the way back that leaves every other byte alone."""

import codecs
from functools import cached_property

from rapidfuzz.distance import Indel

from agents.errors import ToolError

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}

# A byte that is not UTF-8 is shown as its character in Windows-1252, the superset of Latin-1.
_SHOWN = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)}
_STRAY = {ord(shown): chr(stray) for stray, shown in _SHOWN.items()}


def printable(text: str) -> str:
    """Valid Unicode for text that may hold undecoded bytes, as a path from git may."""
    return text if text.isascii() else text.translate(_SHOWN).encode(errors="replace").decode()


class Text:
    def __init__(self, content: bytes) -> None:
        self._mark = next((mark for mark in _MARKS if content.startswith(mark)), b"")
        self._codec = _MARKS.get(self._mark, "utf-8")
        self._body = content[len(self._mark) :]

    @cached_property
    def binary(self) -> bool:
        if self._codec == "utf-8":
            return b"\0" in self._body[:8000]
        return "\0" in self._raw or self._raw.encode(self._codec) != self._body

    @cached_property
    def shown(self) -> str:
        """Valid Unicode with no byte order mark, in which every line ends with a line feed alone."""
        text = self._raw.replace("\r\n", "\n")
        return text.translate(_SHOWN) if self._has_stray_bytes else text

    @cached_property
    def lines(self) -> list[str]:
        """Lines as git and compilers count them: a form feed does not end one."""
        return self.shown.removesuffix("\n").split("\n") if self.shown else []

    def splice(self, start: int, end: int, new: str) -> bytes:
        """The file's bytes once `shown[start:end]` has become `new`."""
        raw = _keep_ends(self._raw)
        first = self.shown.count("\n", 0, start)
        start_of_line = self.shown.rfind("\n", 0, start) + 1
        end_of_line = end
        if not (self.shown.endswith("\n", start_of_line, end) and new.endswith("\n")):
            end_of_line = self.shown.find("\n", end) + 1 or len(self.shown)
        before = _keep_ends(self.shown[start_of_line:end_of_line])
        after = _keep_ends(self.shown[start_of_line:start] + new + self.shown[end:end_of_line])

        result = raw[:first]
        for step in Indel.opcodes(before, after):
            at = first + step.src_start
            if step.tag == "equal":
                result += raw[at : first + step.src_end]
            else:
                ending = _ending_near(raw, at)
                added = after[step.dest_start : step.dest_end]
                result += [self._stored(line).replace("\n", ending) for line in added]
        result += raw[first + len(before) :]
        return self._mark + "".join(result).encode(self._codec, "surrogateescape")

    @cached_property
    def _raw(self) -> str:
        return self._body.decode(self._codec, "surrogateescape" if self._codec == "utf-8" else "replace")

    @cached_property
    def _has_stray_bytes(self) -> bool:
        return self._codec == "utf-8" and len(self._body.decode(errors="ignore")) != len(self._raw)

    @cached_property
    def _single_bytes(self) -> dict[int, str]:
        """The characters that this file stores as one byte which is not UTF-8."""
        if not self._has_stray_bytes:
            return {}
        if self._is_latin:
            return _STRAY
        present = set(self._raw)
        return {shown: stray for shown, stray in _STRAY.items() if stray in present}

    @cached_property
    def _is_latin(self) -> bool:
        return self._has_stray_bytes and self._body.decode(errors="ignore").isascii()

    def _stored(self, line: str) -> str:
        for character in () if line.isascii() else line:
            if "\ud800" <= character <= "\udfff":
                raise ToolError(f"The text holds {character!a}, which is half of a character.")
            if self._is_latin and not character.isascii() and ord(character) not in _STRAY:
                raise ToolError(f"The file is in Latin-1, which has no {character!r}. Write it as an escape.")
        return line.translate(self._single_bytes)


def _keep_ends(text: str) -> list[str]:
    *lines, last = text.split("\n")
    return [f"{line}\n" for line in lines] + ([last] if last else [])


def _ending_near(lines: list[str], at: int) -> str:
    """The ending of line `at`, or of the last one before it that has an ending."""
    line = next((line for line in reversed(lines[max(at - 2, 0) : at + 1]) if line.endswith("\n")), "")
    return "\r\n" if line.endswith("\r\n") else "\n"
