"""JSON, with the comments and trailing commas that configuration files have."""

import json
import re

from merge.errors import Unreadable
from merge.formats.schemas import apply_schema
from merge.keyed.entries import EntryBuilder, KeyedEntry, check_depth
from merge.keyed.files import KeyedFormat

_BLOCK_COMMENT = rb"/\*.*?\*/"
_GAP = re.compile(rb"(?>(?:\s++|//[^\n]*+|" + _BLOCK_COMMENT + rb")*)", re.DOTALL)
_STRING = re.compile(rb'"(?>(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*)"')
_SCALAR = re.compile(_STRING.pattern + rb"|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null")
_CLOSING = {b"{": b"}", b"[": b"]"}


def read(text: bytes, name: str) -> KeyedEntry:
    """Parse JSON, allowing comments and trailing commas, into a tree of entries. Raises Unreadable."""
    reader = _JsonReader(text)
    start = reader.skip(0)
    documents = [reader.value(b"", start, start, 1)] if start < len(text) else []
    if documents and reader.skip(documents[0].end) < len(text):
        raise Unreadable("JSON")
    for document in documents:
        apply_schema(document, name)
    return reader.build.root(documents)


class _JsonReader:
    """A recursive JSON parser that keeps each entry's position in the text."""

    def __init__(self, text: bytes) -> None:
        self.text, self.build = text, EntryBuilder(text, _BLOCK_COMMENT)

    def skip(self, offset: int) -> int:
        """Return the first offset, from `offset` on, that is not whitespace or a comment."""
        return self._match(_GAP, offset).end()

    def value(self, key: bytes | None, start: int, at: int, depth: int) -> KeyedEntry:
        """Parse the JSON value at `at`, with its children, into an entry that begins at `start`."""
        closing = _CLOSING.get(self.text[at : at + 1])
        if closing is None:
            return self.build.value(key, start, self._match(_SCALAR, at).end(), at)
        check_depth(depth)
        children, offset = [], self.skip(at + 1)
        while not self.text.startswith(closing, offset):
            child_key, value_at = self._key(offset) if closing == b"}" else (None, offset)
            children.append(self.value(child_key, offset, value_at, depth + 1))
            offset = self.skip(children[-1].end)
            if not self.text.startswith(closing, offset):
                offset = self._after(b",", offset)
        outer, inner = range(start, offset + 1), range(at + 1, offset)
        return self.build.parent("mapping" if closing == b"}" else "list", key, outer, inner, children, True)

    def _key(self, offset: int) -> tuple[bytes, int]:
        """Parse an object key and its colon. Return the unescaped key and the offset of its value."""
        found = self._match(_STRING, offset)
        key = found[0][1:-1]
        if b"\\" in key:
            key = json.loads(found[0].decode(errors="replace")).encode(errors="replace")
        return key, self._after(b":", self.skip(found.end()))

    def _after(self, token: bytes, offset: int) -> int:
        """Require `token` at `offset` and return the offset of the next token. Raises Unreadable."""
        if not self.text.startswith(token, offset):
            raise Unreadable("JSON")
        return self.skip(offset + 1)

    def _match(self, pattern: re.Pattern[bytes], offset: int) -> re.Match[bytes]:
        """Match the pattern at `offset`, or raise Unreadable."""
        if found := pattern.match(self.text, offset):
            return found
        raise Unreadable("JSON")


JSON = KeyedFormat("json", read)
