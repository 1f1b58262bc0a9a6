"""A lazily built syntax tree over tree-sitter's, which keeps the file's bytes and whitespace."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter
from typing import TYPE_CHECKING

from merge.errors import PastLimit
from merge.languages import MAX_PARSE_SECONDS, Language, parse
from merge.languages.model import WORD as WORD
from merge.reparsing import reparse

if TYPE_CHECKING:
    import tree_sitter

MAX_BYTES = 2_000_000
MAX_DEPTH = 200
# Generated code has such lines, and the parser can take quadratic time over one long expression.
MAX_LINE_BYTES = 10_000
BOM = b"\xef\xbb\xbf"
SPACE = b" \t\r\n\f\v"
START = attrgetter("start")


class Source:
    """One parsed version of a source file."""

    def __init__(self, text: bytes, language: Language, like: Source | None = None) -> None:
        """Parse the text. Raises PastLimit if it is too large, too deep or too slow to parse.

        `like` is another version of the file, which only makes parsing quicker.
        """
        check_size(text)
        self.text = text
        self.language = language
        if not (tree := reparse(language, text, like.text, like.tree) if like else parse(language, text)):
            raise PastLimit(f"takes over {MAX_PARSE_SECONDS:g} seconds to parse")
        self.tree: tree_sitter.Tree = tree
        raw = tree.root_node
        if _too_deep(raw):
            raise PastLimit(f"is nested deeper than {MAX_DEPTH} levels")
        # Not the grammar's own type, which is ERROR in a file that it cannot read to the end.
        self.root = Node(self, raw, "file", 0, len(text))

    def line(self, offset: int) -> int:
        """Return the 1-based line number of a byte offset."""
        return self.text.count(b"\n", 0, offset) + 1

    def at(self, offset: int) -> Node:
        """Return the smallest syntax node that contains the byte at this offset."""
        node = self.root
        while index := bisect_right(children := node.children, offset, key=START):
            if offset >= children[index - 1].end:
                break
            node = children[index - 1]
        return node

    def in_string(self, offset: int) -> bool:
        """True if the byte at `offset` is inside a string literal, where indentation must not change."""
        raw = self.root.raw.descendant_for_byte_range(offset, offset + 1)
        if raw is None or raw.type in self.language.comments:
            return False
        strings = self.language.strings
        return raw.type in strings or (raw.parent is not None and raw.parent.type in strings)


class Node:
    """A syntax node. Its byte range excludes the whitespace around it."""

    __slots__ = (
        *("_children", "_loose", "end", "field", "gap", "indent"),
        *("index", "kind", "parent", "raw", "source", "start"),
    )

    def __init__(self, source: Source, raw: tree_sitter.Node, kind: str, start: int, end: int) -> None:
        self.source, self.raw, self.kind, self.start, self.end = source, raw, kind, start, end
        self.parent: Node | None = None
        self.field: str | None = None
        self.index = 0
        self.gap = b""
        """The text between the previous sibling and this node."""
        self.indent = b""
        """The indentation of the nearest node, from this one up, that starts a line."""
        self._children: list[Node] | None = None
        self._loose: bytes | None = None

    @property
    def text(self) -> bytes:
        return self.source.text[self.start : self.end]

    @property
    def loose(self) -> bytes:
        """The node's text without whitespace. Good for matching nodes; only `same` proves two equal."""
        if self._loose is None:
            self._loose = self.text.translate(None, SPACE)
        return self._loose

    @property
    def line(self) -> int:
        """The 1-based number of the line on which the node starts."""
        return self.source.line(self.start)

    @property
    def named(self) -> bool:
        """True for a named node of the grammar, and False for punctuation or a keyword."""
        return self.raw.is_named

    @property
    def is_comment(self) -> bool:
        return self.kind in self.source.language.comments

    @property
    def is_atom(self) -> bool:
        """True if the node is merged as plain text: a token, string or comment, or has unparsed text."""
        if self.is_comment or self.kind in self.source.language.strings or not self.children:
            return True
        if self.children[0].start != self.start or self.children[-1].end != self.end:
            return True
        return any(child.gap.strip(SPACE + b"\\") for child in self.children)

    @property
    def is_union(self) -> bool:
        """True if the node is a union of types, such as `A | B`."""
        unions = self.source.language.shape.unions
        is_listed = self.kind in unions or (self.parent is not None and self.parent.kind in unions)
        return is_listed and _has_bar(self.raw)

    @property
    def children(self) -> list[Node]:
        """The node's child nodes, built on first use."""
        if self._children is None:
            self._children = self._expand()
        return self._children

    def child(self, field: str) -> Node | None:
        """Return the first child in this grammar field, or None."""
        return next((child for child in self.children if child.field == field), None)

    def sibling(self, step: int) -> Node | None:
        """Return the sibling `step` places after this node (before it, if negative), or None."""
        siblings = self.parent.children if self.parent else []
        return siblings[self.index + step] if 0 <= self.index + step < len(siblings) else None

    def ancestors(self) -> Iterator[Node]:
        """Yield the node's parent, grandparent and so on, up to the root."""
        node = self.parent
        while node:
            yield node
            node = node.parent

    def has_role(self, roles: frozenset[str]) -> bool:
        """True if `roles` has the kind of this node's parent, or `kind.field` for this node's field in it."""
        return bool(
            self.parent and (self.parent.kind in roles or f"{self.parent.kind}.{self.field}" in roles)
        )

    def _expand(self) -> list[Node]:
        """Build the node's children, setting each one's parent, index, preceding gap and indentation.

        The root also gets "start of file" and "end of file" children.
        """
        if self.kind != "file" and (not self.raw.child_count or self.kind in self.source.language.leaves):
            return []
        parts = self._union_members(self.raw) if self.is_union else self._parts(self.raw)
        children = [each for each in parts if each.start < self.end]
        if self.kind == "file":
            # The two ends hold the byte order mark, and give the first and last whitespace a place.
            mark = len(BOM) if self.source.text.startswith(BOM) else 0
            children.insert(0, Node(self.source, self.raw, "start of file", 0, mark))
            children.append(Node(self.source, self.raw, "end of file", self.end, self.end))
            children[0]._children = children[-1]._children = []
        text, position = self.source.text, self.start
        for index, child in enumerate(children):
            child.parent, child.index, child.gap = self, index, text[position : child.start]
            _, broken, indent = child.gap.rpartition(b"\n")
            child.indent = indent if broken else self.indent
            position = child.end
        return children

    def _union_members(self, raw: tree_sitter.Node) -> Iterator[Node]:
        """Yield the members of a nested `A | B | C` union as one flat list, with its bars as commas."""
        lefts = [raw]
        while (first := lefts[-1].children[0]).type == raw.type and _has_bar(first):
            lefts.append(first)
        parts = [*lefts.pop().children, *(part for each in reversed(lefts) for part in each.children[1:])]
        for index, part in enumerate(parts):
            kind = "," if index and part.type == "|" else part.type
            yield Node(self.source, part, kind, *trimmed(self.source.text, *part.byte_range))

    def _parts(self, parent: tree_sitter.Node) -> list[Node]:
        """Wrap a tree-sitter node's non-empty children as `Node`s, with trimmed ranges and field names."""
        source, parts = self.source, []
        text, language = source.text, source.language
        lacking = language.fields.get(parent.type)
        named = {language.child(parent, name): name for name in lacking} if lacking else None
        cursor = parent.walk()
        more = cursor.goto_first_child()
        while more and (raw := cursor.node):
            kind, (start, end) = raw.type, raw.byte_range
            is_padded = start < end and (text[start] in SPACE or text[end - 1] in SPACE)
            if is_padded and kind not in language.strings:
                start, end = trimmed(text, start, end)
            if kind in language.groups:
                parts += self._parts(raw)
            elif start < end:
                child = Node(source, raw, kind, start, end)
                child.field = cursor.field_name or (named.get(raw) if named else None)
                parts += self._split_trailing_comments(child) if kind in language.greedy else (child,)
            more = cursor.goto_next_sibling()
        return parts

    def _split_trailing_comments(self, greedy: Node) -> list[Node]:
        """Shorten a node to exclude its trailing comments. Return it, followed by those comments."""
        parts = self._parts(greedy.raw)
        last = max((index for index, each in enumerate(parts) if not each.is_comment), default=0)
        greedy.end = parts[last].end
        return [greedy, *parts[last + 1 :]]


def _has_bar(raw: tree_sitter.Node) -> bool:
    """True if a tree-sitter node has a `|` token as a child, and no syntax error."""
    return not raw.has_error and any(child.type == "|" for child in raw.children)


def check_size(text: bytes) -> None:
    """Raise PastLimit if the text is over `MAX_BYTES`, or has a line over `MAX_LINE_BYTES`."""
    if len(text) > MAX_BYTES:
        raise PastLimit(f"is larger than {MAX_BYTES:,} bytes")
    start = 0
    while len(text) - start > MAX_LINE_BYTES:
        start = text.rfind(b"\n", start, start + MAX_LINE_BYTES + 1) + 1
        if not start:
            raise PastLimit(f"has a line longer than {MAX_LINE_BYTES:,} bytes")


def trimmed(text: bytes, start: int, end: int) -> tuple[int, int]:
    """Return the byte range from `start` to `end` without its leading and trailing whitespace."""
    while start < end and text[start] in SPACE:
        start += 1
    while start < end and text[end - 1] in SPACE:
        end -= 1
    return start, end


def same(first: list[Node], second: list[Node]) -> bool:
    """True if two lists of nodes are the same code and comments, ignoring whitespace outside strings."""
    pending = [(first, second)]
    while pending:
        left, right = pending.pop()
        if len(left) != len(right):
            return False
        for a, b in zip(left, right, strict=True):
            if a.loose != b.loose:
                return False
            if a.is_comment or (a.text == b.text and a.indent == b.indent):
                continue
            if not (a.is_atom or b.is_atom):
                pending.append((a.children, b.children))
            elif a.text != b.text:
                return False
    return True


def _too_deep(root: tree_sitter.Node) -> bool:
    """True if a tree-sitter tree is nested more than about `MAX_DEPTH` levels deep."""
    level = [root]
    for left in range(MAX_DEPTH, 0, -1):
        # A node with fewer descendants than there are levels left cannot reach the limit.
        level = [child for node in level for child in node.children if child.descendant_count >= left]
        if not level:
            return False
    return True
