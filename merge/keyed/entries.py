"""Represents a data file as a tree of entries, which together hold every byte of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from merge.diff import padded
from merge.errors import PastLimit
from merge.syntax import SPACE

MAX_DEPTH = 100

Kind = Literal["value", "comment", "mapping", "list", "set", "section"]
"""A section has no closing bracket: it runs up to the next one. In a set, a new member is never treated as
the replacement of a removed one."""

SortKey = Callable[["KeyedEntry"], Any]

_REST_OF_LINE = rb"\S(?:[^\n]*\S)?"
_COMMA = re.compile(rb"[ \t]*,")


ALPHABETICAL: Sequence[SortKey] = (
    lambda entry: padded(entry.name.lower()),
    lambda entry: padded(entry.name),
    lambda entry: entry.name.lower(),
    lambda entry: entry.name,
)


@dataclass(eq=False)
class KeyedEntry:
    """A value, comment or collection in a data file.

    In the file it is written as `lead`, `head`, the children, `foot`, `comma` and `tail`.
    """

    kind: Kind
    key: bytes | None
    """What identifies the entry among its siblings. None if only its content does."""
    head: bytes
    """The text before the children, such as a key and an opening bracket. For a value, all its text."""
    start: int = 0
    end: int = 0
    value: bytes = b""
    """The part of `head` after the key, in an entry without children."""
    children: list[KeyedEntry] = field(default_factory=list)
    foot: bytes = b""
    """The text after the children, such as a closing bracket."""
    lead: bytes = b""
    """The whitespace before the entry."""
    comma: bytes = b""
    tail: bytes = b""
    """A comment on its last line."""
    indent: bytes | None = None
    """The indentation of its children, unless they share a line."""
    commas: bool = False
    """Whether commas separate its children."""
    ordered: bool = False
    """Whether the order of its children matters."""
    whole: bool = False
    """Whether its children describe one thing, so that two sides that add it must agree on all of them."""
    is_item: bool = False
    """Whether it is a member of a list, so that only its own fields identify it."""
    interact: Callable[[KeyedEntry, KeyedEntry], bool] | None = None
    """In an entry that is not `ordered`: tells whether the order of two particular children matters."""
    orders: Sequence[SortKey] = ALPHABETICAL
    """The sort keys by which its children may be kept sorted."""

    @property
    def name(self) -> bytes:
        """The entry's key or, if it has none, the first line of its text."""
        return self.key or self.head.strip().partition(b"\n")[0]

    @property
    def text(self) -> bytes:
        """The entry's source text with its children, but without its own `lead`, `comma` and `tail`."""
        inner = b"".join(child.lead + child.text + child.comma + child.tail for child in self.children)
        return self.head + inner + self.foot

    @property
    def members(self) -> list[KeyedEntry]:
        """The children that are not comments."""
        return [child for child in self.children if child.kind != "comment"]

    def walk(self) -> Iterator[KeyedEntry]:
        """Yield this entry and all its descendants, in document order."""
        pending = [self]
        while pending:
            entry = pending.pop()
            yield entry
            pending += reversed(entry.children)

    def field_value(self, key: bytes) -> bytes:
        """Return the unquoted value of the child with this key, or empty bytes if there is none."""
        return next((child.value.strip(b"\"'") for child in self.children if child.key == key), b"")

    def reindented(self, old: bytes | None, new: bytes | None) -> KeyedEntry:
        """Return a copy with the indentation `old` replaced by `new` on each line, children included.

        If the two are equal, or either is None, it returns the entry itself.
        """
        if old is None or new is None or old == new:
            return self
        line = re.compile(rb"\n" + re.escape(old) + rb"(?!\r?\n)")
        lead, head, foot = (line.sub(b"\n" + new, text) for text in (self.lead, self.head, self.foot))
        children = [child.reindented(old, new) for child in self.children]
        return replace(self, lead=lead, head=head, foot=foot, children=children)


def loose(text: bytes) -> bytes:
    """Return the text with all whitespace removed."""
    return text.translate(None, SPACE)


def check_depth(depth: int) -> None:
    """Raise PastLimit if a nesting depth is over `MAX_DEPTH`."""
    if depth > MAX_DEPTH:
        raise PastLimit(f"is nested deeper than {MAX_DEPTH} levels")


class EntryBuilder:
    """Builds entries from the byte ranges that a parser found. Text between them counts as comments."""

    def __init__(self, text: bytes, block_comment: bytes = rb"(?!)") -> None:
        self.text = text
        self._comment = re.compile(block_comment + b"|" + _REST_OF_LINE, re.DOTALL)

    def value(self, key: bytes | None, start: int, end: int, value_start: int | None = None) -> KeyedEntry:
        """Build a leaf entry for the text from `start` to `end`, whose value begins at `value_start`."""
        value = self.text[start if value_start is None else value_start : end]
        return KeyedEntry("value", key, self.text[start:end], start, end, value.strip())

    def root(self, children: list[KeyedEntry], ordered: bool = False) -> KeyedEntry:
        """Build the entry for the whole file: a list of the children if `ordered`, else a mapping."""
        whole = range(len(self.text))
        return self.parent("list" if ordered else "mapping", b"", whole, whole, children)

    def parent(
        self,
        kind: Kind,
        key: bytes | None,
        outer: range,
        inner: range,
        children: list[KeyedEntry],
        commas: bool = False,
    ) -> KeyedEntry:
        """Build an entry that spans `outer`, with its children and the comments between them in `inner`.

        A list with commas at the start of lines becomes one opaque value.
        """
        head = self.text[outer.start : inner.start]
        entry = KeyedEntry(kind, key, head, outer.start, outer.stop, commas=commas, ordered=kind == "list")
        position = inner.start
        for child in children:
            child.lead = self._read_gap(entry, position, child.start)
            entry.children.append(child)
            position = child.end
        entry.foot = self._read_gap(entry, position, inner.stop) + self.text[inner.stop : outer.stop]
        if commas and any(child.head.startswith(b",") for child in entry.children):
            # A comma that starts a line belongs to no entry.
            return self.value(key, outer.start, outer.stop, inner.start)
        entry.indent = self._indent(children[0], commas) if children else None
        return entry

    def _read_gap(self, parent: KeyedEntry, start: int, end: int) -> bytes:
        """Attach the comma and comments between two children to `parent` or its last child.

        Returns the whitespace that is left at the end of the gap.
        """
        last = parent.children[-1] if parent.children else None
        if last and parent.commas and (comma := _COMMA.match(self.text, start, end)):
            last.comma, start = comma[0], comma.end()
        for found in self._comment.finditer(self.text, start, end):
            lead, start = self.text[start : found.start()], found.end()
            if b"\n" in lead or found[0].startswith(b","):
                last = KeyedEntry("comment", None, found[0], found.start(), start, found[0], lead=lead)
                parent.children.append(last)
            elif last:
                last.tail += lead + found[0]
            else:
                parent.head += lead + found[0]
        return self.text[start:end]

    def _indent(self, first: KeyedEntry, commas: bool) -> bytes | None:
        """Return the indentation of a collection's first child, or None if the collection is inline."""
        if b"\n" in first.lead:
            return first.lead.rpartition(b"\n")[2]
        # In YAML the first child may share a line with the dash of its parent.
        before = self.text[self.text.rfind(b"\n", 0, first.start) + 1 : first.start]
        return b" " * len(before) if not commas and not before.strip(b" -") else None

    def line_end(self, offset: int) -> int:
        """Return the offset where the line at `offset` ends, before any trailing whitespace."""
        end = self.text.find(b"\n", offset)
        return offset + len(self.text[offset : end if end >= 0 else None].rstrip())
