"""Lists what one side did to the syntax tree inside the conflicts of a line merge."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from merge.additions import rule_for
from merge.declarations import inner_declaration
from merge.diff import gaps
from merge.items import Commas, Item, group
from merge.matching import match
from merge.syntax import Node, Source

_QUOTES = b"'\"`"


class TreeEdit(NamedTuple):
    """Some children of a base node, and the side's nodes that replaced them. Either may be empty."""

    parent: Node
    start: int
    """The byte offset of the edit in the base."""
    old: list[Node]
    new: list[Node]
    is_member: bool
    """Whether it adds, removes or replaces whole members of a list, such as statements or arguments."""

    @property
    def end(self) -> int:
        """The offset in the base where the replaced code ends. For an insertion it equals `start`."""
        return self.old[-1].end if self.old else self.start

    @property
    def effect(self) -> tuple[int, int, bytes]:
        """The replaced range and the new text without whitespace, for comparing the sides' edits."""
        return self.start, self.end, b"".join(node.loose for node in self.new)


def holds_statements(node: Node) -> bool:
    """True if the node is a whole file or a block of statements or members, and not a data literal."""
    language = node.source.language
    is_block = node.kind in language.shape.blocks and node.kind not in language.testing.tables
    return is_block or node.kind == "file"


def is_list(node: Node) -> bool:
    """True if a node's children are independent parts, such as statements, arguments or keys."""
    shape = node.source.language.shape
    if any(node.kind in kinds for kinds in (shape.blocks, shape.sequences, shape.unparsed)):
        return True
    has_commas = any(child.kind == "," for child in node.children[:-1])
    return has_commas or node.field == "arguments" or rule_for(node) is not None


def fields_of(node: Node) -> list[list[Node]]:
    """Split a list node's children at its commas, dropping brackets and comments."""
    fields: list[list[Node]] = [[]]
    for child in node.children:
        if child.kind == ",":
            fields.append([])
        elif not child.is_comment and child.kind not in "()[]{}":
            fields[-1].append(child)
    return [field for field in fields if field]


class EditFinder:
    """Finds one side's syntax-tree edits within conflicts, given their byte ranges in both versions."""

    def __init__(self, base_spans: list[range], side_spans: list[range]) -> None:
        self.base_spans, self.side_spans = base_spans, side_spans

    def edits(self, base: Source, side: Source) -> dict[int, list[TreeEdit]]:
        """Return the side's tree edits, by conflict index. Comments, layout and quote style are ignored."""
        found: dict[int, list[TreeEdit]] = {}
        pending = [(base.root, side.root)]
        while pending:
            for step in self._compare(*pending.pop()):
                if not isinstance(step, TreeEdit):
                    pending.append(step)
                    continue
                for number in self._conflicts(step.old, step.new):
                    found.setdefault(number, []).append(step)
        return found

    def _conflicts(self, old: list[Node], new: list[Node]) -> set[int]:
        """Return the indexes of the conflicts that overlap these base nodes or these side nodes."""
        return {*_overlapping(self.base_spans, old), *_overlapping(self.side_spans, new)}

    def _compare(self, base: Node, side: Node) -> Iterator[TreeEdit | tuple[Node, Node]]:
        """Yield the edits among two nodes' children, and the pairs of children to compare next."""
        commas = Commas([base.children, side.children])
        old, new = (group(commas.without(node.children)) for node in (base, side))
        matching = match(old, new)
        for i, j in (matching.kept | matching.moved).items():
            yield from self._pair(old[i].node, new[j].node)
        is_list = bool(commas.fields) or base.kind in base.source.language.shape.blocks or not base.parent
        for xs, ys in gaps(sorted(matching.kept.items()), len(old), len(new)):
            gone, come = _code(old[xs.start : xs.stop]), _code(new[ys.start : ys.stop])
            if not self._conflicts(gone, come):
                continue
            after_previous = old[xs.start - 1].node.end if xs.start else base.start
            start = gone[0].start if gone else after_previous
            if gone and come and holds_statements(base):
                yield from self._rewritten(base, start, gone, come)
            elif _spelling(gone) != _spelling(come):
                yield TreeEdit(base, start, gone, come, is_list)

    def _pair(self, old: Node, new: Node) -> Iterator[TreeEdit | tuple[Node, Node]]:
        """For matched nodes that differ in a conflict, yield the pair to descend into, or else an edit."""
        if old.loose == new.loose or old.is_comment or not self._conflicts([old], [new]):
            return
        if old.kind != new.kind:
            old, new = inner_declaration(old), inner_declaration(new)
        if old.kind == new.kind and not (old.is_atom or new.is_atom):
            yield old, new
        elif old.parent and _spelling([old]) != _spelling([new]):
            yield TreeEdit(old.parent, old.start, [old], [new], is_member=False)

    def _rewritten(
        self, block: Node, start: int, gone: list[Node], come: list[Node]
    ) -> Iterator[TreeEdit | tuple[Node, Node]]:
        """Diff replaced statements against their replacements, ignoring how they are nested.

        They may still be there, inside a new `try` or outside an old `if`. Yields edits and pairs to compare.
        """
        old, new = ([Item(part) for part in _flattened(nodes)] for nodes in (gone, come))
        matching = match(old, new)
        pairs = matching.kept | matching.moved
        for i, j in pairs.items():
            yield from self._pair(old[i].node, new[j].node)
        arrived = set(pairs.values())
        removed = [item.node for i, item in enumerate(old) if i not in pairs]
        added = [item.node for j, item in enumerate(new) if j not in arrived]
        yield TreeEdit(block, start, removed, added, is_member=True)


def _overlapping(spans: list[range], nodes: list[Node]) -> Iterator[int]:
    """Yield the indexes of the sorted byte ranges that this run of nodes overlaps."""
    if nodes:
        number = bisect_left(spans, nodes[0].start + 1, key=lambda span: span.stop)
        while number < len(spans) and spans[number].start < nodes[-1].end:
            yield number
            number += 1


def _code(items: list[Item]) -> list[Node]:
    """Return the items' main nodes, without comments and semicolons."""
    return [item.node for item in items if not item.node.is_comment and item.node.kind != ";"]


def _spelling(nodes: list[Node]) -> list[bytes]:
    """Return each node's text in a form that ignores whitespace and quote style, for comparison."""
    # A zero byte is appended to a quoted text, so that the string `"a"` differs from the name `a`.
    return [node.loose.translate(None, _QUOTES) + bytes(node.text[-1:] in _QUOTES) for node in nodes]


def _flattened(nodes: list[Node]) -> Iterator[Node]:
    """Yield the simple statements in and below these nodes, and the header parts of compound ones."""
    for node in nodes:
        if any(map(holds_statements, (node, *descendants(node)))):
            yield from _flattened(node.children)
        elif node.named and not node.is_comment:
            yield node


def descendants(node: Node) -> Iterator[Node]:
    """Yield every node below this one, in no particular order."""
    pending = [node]
    while pending:
        children = pending.pop().children
        yield from children
        pending += children
