"""YAML. It is read as a stream of events, so no alias is expanded."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from merge.errors import PastLimit, Unreadable, shown
from merge.formats.schemas import apply_schema
from merge.keyed.entries import EntryBuilder, KeyedEntry, check_depth
from merge.keyed.files import KeyedFormat

# With one character for each byte, the parser's positions are offsets into the file.
_ASCII = bytes(range(128)) + b"x" * 128
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_DASH = re.compile(rb"(?>(?:\s++|#[^\n]*+)*)(-)")
_COLON = re.compile(rb"\s*:")
_PROPERTIES = re.compile(rb"(?:[ \t]+[&!]\S*)*")


def read(text: bytes, name: str) -> KeyedEntry:
    """Parse YAML into a tree of entries, with one child for each document. Raises Unreadable."""
    reader = _YamlReader(text)
    documents = reader.documents()
    for document in documents:
        apply_schema(document, name)
    if len(documents) == 1:
        documents[0].key = b""
    return reader.build.root(documents, ordered=True)


def check_anchors(texts: Sequence[bytes]) -> None:
    """Raise PastLimit if both sides changed a YAML anchor's content or its number of aliases.

    An edit under an anchor also applies at each alias, which a merge by key would not see.
    """
    if not any(b"&" in text for text in texts):
        return
    base, ours, theirs = map(_anchors, texts)
    for name in sorted(base.keys() | ours.keys()):
        if ours.get(name) != base.get(name) != theirs.get(name):
            raise PastLimit(f"has an anchor, {shown(name.encode())}, that both sides touched")


def _anchors(text: bytes) -> dict[str, tuple[list[bytes], int]]:
    """Map each YAML anchor's name to the texts that it is defined on and its number of aliases."""
    reader = _YamlReader(text)
    reader.documents()
    return {name: (texts, reader.aliases[name]) for name, texts in reader.anchors.items()}


class _YamlReader:
    """Builds entries from PyYAML's event stream, and records anchors and aliases."""

    def __init__(self, text: bytes) -> None:
        self.text, self.build = text, EntryBuilder(text)
        self.events: Iterator[Any] = yaml.parse(text.translate(_ASCII).decode(), _LOADER)
        self.anchors: dict[str, list[bytes]] = {}
        self.aliases: Counter[str] = Counter()

    def documents(self) -> list[KeyedEntry]:
        """Parse the stream and return an entry for each non-empty document. Raises Unreadable."""
        try:
            found = [self._bare(event, 1) for event in self.events if isinstance(event, yaml.NodeEvent)]
        except yaml.YAMLError:
            raise Unreadable("YAML") from None
        return [document for document in found if document.start < document.end]

    def _bare(self, event: Any, depth: int) -> KeyedEntry:
        """Parse the YAML node that this event starts into an entry without a key or a dash."""
        return self._node(event, None, event.start_mark.index, None, depth)

    def _node(self, event: Any, key: bytes | None, start: int, after: int | None, depth: int) -> KeyedEntry:
        """Parse the YAML node that this event starts into an entry, recording any anchor or alias.

        The entry begins at `start`. Its key or dash, if it has one, ends at `after`.
        """
        if isinstance(event, yaml.CollectionStartEvent):
            check_depth(depth)
            entry = self._collection(event, key, start, after, depth)
        else:
            at = start if after is None else after
            spelt = self.text[event.start_mark.index : event.end_mark.index].rstrip()
            entry = self.build.value(key, start, event.start_mark.index + len(spelt) if spelt else at, at)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise Unreadable("YAML")
            self.aliases[event.anchor] += 1
        elif event.anchor:
            self.anchors.setdefault(event.anchor, []).append(self.text[start : entry.end])
        return entry

    def _collection(
        self, event: Any, key: bytes | None, start: int, after: int | None, depth: int
    ) -> KeyedEntry:
        """Consume the events of a YAML mapping or sequence, and return its entry with its children."""
        is_mapping, flow = isinstance(event, yaml.MappingStartEvent), bool(event.flow_style)
        opening = event.end_mark.index if flow else self._past_properties(event, start, after)
        children: list[KeyedEntry] = []
        while not isinstance(child := next(self.events), yaml.CollectionEndEvent):
            if is_mapping:
                children.append(self._pair(child, depth + 1))
            elif flow:
                children.append(self._bare(child, depth + 1))
            else:
                dash = self._match(_DASH, children[-1].end if children else opening)
                children.append(self._node(child, None, dash.start(1), dash.end(), depth + 1))
        closing: Any = child
        if flow and closing.start_mark.index == closing.end_mark.index:
            return self.build.value(key, start, children[-1].end, after)  # `[a: 1]` holds a mapping
        end = closing.end_mark.index if flow else self.build.line_end(children[-1].end)
        inner = range(opening, end - 1 if flow else end)
        kind: Any = "mapping" if is_mapping else "list"
        entry = self.build.parent(kind, key, range(start, end), inner, children, flow)
        entry.whole = key is None
        return entry

    def _past_properties(self, event: Any, start: int, after: int | None) -> int:
        """Return the offset where a block's children begin: after its key or dash, anchor and tag."""
        if after is None:
            return start
        return self._match(_PROPERTIES, after).end() if event.anchor or event.tag else after

    def _pair(self, event: Any, depth: int) -> KeyedEntry:
        """Parse a mapping's key, which this event starts, and its value into one entry."""
        key = self._bare(event, depth)
        colon = _COLON.match(self.text, key.end)
        name = key.text.strip(b"\"'")
        return self._node(next(self.events), name, key.start, colon.end() if colon else key.end, depth)

    def _match(self, pattern: re.Pattern[bytes], offset: int) -> re.Match[bytes]:
        """Match the pattern at `offset`, or raise Unreadable."""
        if found := pattern.match(self.text, offset):
            return found
        raise Unreadable("YAML")


YAML = KeyedFormat("yaml", read, check_input=check_anchors)
