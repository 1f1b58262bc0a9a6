"""TOML. The standard library checks it, so the reader here only has to find where its parts lie."""

import re
import tomllib

from merge.errors import PastLimit, Unreadable
from merge.formats.schemas import apply_schema
from merge.keyed.entries import MAX_DEPTH, EntryBuilder, KeyedEntry, check_depth
from merge.keyed.files import KeyedFormat

_GAP = re.compile(rb"(?>(?:[\s,]++|#[^\n]*+)*)")
_QUOTED = rb""""(?>(?:[^"\\]++|\\.)*)"|'[^']*+'"""
_PART = re.compile(_QUOTED + rb"|[\w-]++")
_KEY = rb"(?>(?:" + _PART.pattern + rb"|[ \t.])+)"
_HEADER = re.compile(rb"(\[\[?)(" + _KEY + rb")\]\]?")
_ASSIGNMENT = re.compile(rb"(" + _KEY + rb")=[ \t]*")
_SCALAR = re.compile(
    rb'"""(?:[^\\]|\\.)*?"{3,5}' + rb"|'''.*?'{3,5}|" + _QUOTED + rb"|[^\s,\]}#]++(?: \d\S++)?", re.DOTALL
)
_CLOSING = {b"{": b"}", b"[": b"]"}


def read(text: bytes, name: str) -> KeyedEntry:
    """Parse TOML into a tree of tables and keys. Raises Unreadable, or PastLimit if nested too deeply."""
    try:
        tomllib.loads(text.decode(errors="replace"))
    except RecursionError:
        raise PastLimit(f"is nested deeper than {MAX_DEPTH} levels") from None
    except ValueError:
        raise Unreadable("TOML") from None
    reader = _TomlReader(text)
    children = reader.pairs(0, b"[", 1)
    while (start := reader.skip(children[-1].end if children else 0)) < len(text):
        children.append(reader.table(start))
    root = reader.build.root(children)
    root.interact = _same_array
    apply_schema(root, name)
    return root


def _same_array(first: KeyedEntry, second: KeyedEntry) -> bool:
    """True if two TOML tables belong to the same array of tables, so that their order matters."""
    headers = [_HEADER.match(entry.head) if entry.kind == "section" else None for entry in (first, second)]
    if not headers[0] or not headers[1]:
        return False
    outer, inner = sorted(filter(None, headers), key=lambda header: len(_dotted(header[2])))
    if _dotted(outer[2]) == _dotted(inner[2]):
        return first.key is None or second.key is None
    return outer[1] == b"[[" and _dotted(inner[2]).startswith(_dotted(outer[2]) + b".")


def _dotted(key: bytes) -> bytes:
    """Normalise a dotted TOML key by removing the quotes and spaces around its parts."""
    return b".".join(part.strip(b"\"'") for part in _PART.findall(key))


class _TomlReader:
    """Finds the tables, keys and values in TOML text that is known to be valid."""

    def __init__(self, text: bytes) -> None:
        self.text, self.build = text, EntryBuilder(text)
        self.arrays: set[bytes] = set()

    def skip(self, offset: int) -> int:
        """Return the first offset, from `offset` on, that is not whitespace, a comma or a comment."""
        return self._match(_GAP, offset).end()

    def table(self, start: int) -> KeyedEntry:
        """Parse the `[table]` or `[[table]]` at `start`, with its keys, into a section entry.

        The entry's key is its dotted name, or None if it is in an array of tables. Such arrays are
        remembered.
        """
        header = self._match(_HEADER, start)
        children = self.pairs(header.end(), b"[", 2)
        end = self.build.line_end(children[-1].end if children else header.end())
        key = _dotted(header[2])
        table = self.build.parent("section", key, range(start, end), range(header.end(), end), children)
        if header[1] == b"[[":
            self.arrays.add(key)
        parts = key.split(b".")
        if any(b".".join(parts[:length]) in self.arrays for length in range(1, len(parts) + 1)):
            table.key, table.whole, table.is_item = None, True, header[1] == b"[["
        return table

    def pairs(self, offset: int, stop: bytes, depth: int) -> list[KeyedEntry]:
        """Parse `key = value` pairs from `offset` until the `stop` character or the end of the text."""
        pairs = []
        while (offset := self.skip(offset)) < len(self.text) and not self.text.startswith(stop, offset):
            found = self._match(_ASSIGNMENT, offset)
            pairs.append(self._value(_dotted(found[1]), offset, found.end(), depth))
            offset = pairs[-1].end
        return pairs

    def _value(self, key: bytes | None, start: int, at: int, depth: int) -> KeyedEntry:
        """Parse the scalar, array or inline table at `at` into an entry that begins at `start`."""
        closing = _CLOSING.get(self.text[at : at + 1])
        if closing is None:
            return self.build.value(key, start, self._match(_SCALAR, at).end(), at)
        check_depth(depth)
        children = self.pairs(at + 1, closing, depth + 1) if closing == b"}" else self._items(at + 1, depth)
        end = self.skip(children[-1].end if children else at + 1)
        outer, inner = range(start, end + 1), range(at + 1, end)
        entry = self.build.parent("mapping" if closing == b"}" else "list", key, outer, inner, children, True)
        entry.whole = closing == b"}"
        return entry

    def _items(self, offset: int, depth: int) -> list[KeyedEntry]:
        """Parse an array's items from `offset` up to its closing bracket."""
        items = []
        while not self.text.startswith(b"]", offset := self.skip(offset)):
            items.append(self._value(None, offset, offset, depth + 1))
            offset = items[-1].end
        return items

    def _match(self, pattern: re.Pattern[bytes], offset: int) -> re.Match[bytes]:
        """Match the pattern at `offset`, or raise Unreadable."""
        if found := pattern.match(self.text, offset):
            return found
        raise Unreadable("TOML")


TOML = KeyedFormat("toml", read)
