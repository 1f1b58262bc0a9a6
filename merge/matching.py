"""Matches the children of a syntax node in the base with the children of that node on one side."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from merge.declarations import inner_declaration, is_import, signature
from merge.diff import Pairs, common, gaps, rising, unique_pairs
from merge.items import Item, group
from merge.subsequences import Pattern
from merge.syntax import WORD, Node

SIMILAR = 0.5
SIMILAR_IF_RENAMED = 0.6
# Similarity compares this many bytes at the start of a node, with siblings up to `REACH` places away.
SAMPLE_BYTES = 8000
REACH = 12


class Matching(NamedTuple):
    """Maps indexes in the base to indexes on a side, for items that kept their order and that moved."""

    kept: dict[int, int]
    moved: dict[int, int]

    def get(self, position: int) -> int | None:
        """Return the side's index for the base item at `position`, or None if the side removed it."""
        return self.kept.get(position, self.moved.get(position))


def match(base: list[Item], side: list[Item]) -> Matching:
    """Match the base's sibling items to a side's: by unique keys, then equal text, then similarity."""
    old, new = [item.node for item in base], [item.node for item in side]
    pairs = _unique_by_keys(old, new)
    kept = rising(sorted(pairs))
    moved = dict(set(pairs) - set(kept))
    arrived = set(moved.values())
    for align in (_match_equal, _match_similar):
        for xs, ys in list(gaps(kept, len(old), len(new))):
            left, right = [i for i in xs if i not in moved], [j for j in ys if j not in arrived]
            if left and right:
                found = align([old[i] for i in left], [new[j] for j in right])
                kept += [(left[i], right[j]) for i, j in found]
        kept.sort()
    return Matching(dict(kept), moved)


def _unique_by_keys(old: list[Node], new: list[Node]) -> Pairs:
    """Return index pairs of nodes that share a key which is unique in each list.

    The keys are tried in turn on the nodes still unpaired: text, signature, name, slot and first line.
    """
    left = {at: node for at, node in enumerate(old) if node.named and not node.is_comment}
    right = {at: node for at, node in enumerate(new) if node.named and not node.is_comment}
    pairs: Pairs = []
    for key in (_text_key, _signature_key, _name_key, _slot_key, _first_line_key):
        if not left or not right:
            break
        xs, ys = list(left), list(right)
        for i, j in unique_pairs([*map(key, left.values())], [*map(key, right.values())]):
            if key not in (_slot_key, _first_line_key) or not _one_wraps_other(left[xs[i]], right[ys[j]]):
                pairs.append((xs[i], ys[j]))
                del left[xs[i]], right[ys[j]]
    return pairs


def _text_key(node: Node) -> Hashable:
    """Matching key: the node's field, its kind, and its text without whitespace."""
    return node.field, node.kind, node.loose


def _signature_key(node: Node) -> Hashable:
    """Matching key: a declaration's kind and full signature, or None if the node declares nothing."""
    found = signature(node)
    return found and (inner_declaration(node).kind, found)


def _name_key(node: Node) -> Hashable:
    """Matching key: a declaration's kind and name, or None if the node declares nothing."""
    found = signature(node)
    return found and (inner_declaration(node).kind, found.name)


def _slot_key(node: Node) -> Hashable:
    """Matching key: the node's fixed place in its parent, such as a function's body, or None in a list."""
    parent = node.parent
    if parent is None:
        return None
    if node.kind in ("start of file", "end of file"):
        return node.kind
    if is_import(node):
        # Go has one bracketed list for all imports.
        return node.kind if node.loose.startswith(b"import(") else None
    if in_block(node) or node.has_role(node.source.language.shape.sets) or signature(node):
        return None
    if len(parent.children) > REACH or (not node.field and any(c.kind == "," for c in parent.children)):
        return None
    return node.field, node.kind


def _first_line_key(node: Node) -> Hashable:
    """Matching key: the kind and first line of a multi-line statement such as an `if`, or None.

    Its header identifies such a statement however much its block changed.
    """
    line, broken, _ = node.text[:SAMPLE_BYTES].partition(b"\n")
    is_known = broken and in_block(node) and len(WORD.findall(line)) > 1
    return (node.kind, line.strip()) if is_known and not signature(node) else None


def in_block(node: Node) -> bool:
    """True if the node is a direct child of a file or of a block of statements or members."""
    is_top_level = bool(node.parent and node.parent.kind == "file")
    return is_top_level or node.has_role(node.source.language.shape.blocks)


def _match_equal(old: list[Node], new: list[Node]) -> Pairs:
    """Return the index pairs of a common subsequence of nodes with equal text, ignoring whitespace."""
    return common([_text_key(node) for node in old], [_text_key(node) for node in new])


def _match_similar(old: list[Node], new: list[Node]) -> Pairs:
    """Return index pairs, in order, of nearby nodes of one kind whose words are similar enough."""
    old_words, new_words = [Pattern(words(node)) for node in old], [words(node) for node in new]
    scored = []
    for i, a in enumerate(old):
        middle = i * len(new) // len(old)
        for j in range(max(0, middle - REACH), min(len(new), middle + REACH + 1)):
            if a.kind == new[j].kind and a.field == new[j].field and a.named:
                score = old_words[i].similarity(new_words[j])
                if score >= SIMILAR or (len(old) == len(new) == 1 and _is_operand(a)):
                    scored.append((-score, abs(j - middle), i, j))
    pairs: dict[int, int] = {}
    taken = set()
    for cost, _, i, j in sorted(scored):
        if i not in pairs and j not in taken and _is_plausible_edit(old[i], new[j], -cost):
            pairs[i] = j
            taken.add(j)
    return rising(sorted(pairs.items()))


def _is_operand(node: Node) -> bool:
    """True if the node is part of an expression: neither a statement in a block nor a declaration."""
    return not in_block(node) and not signature(node)


def _is_plausible_edit(old: Node, new: Node, score: float) -> bool:
    """True if `new` can be an edit of `old`, given their similarity score.

    A member of an unordered set, or a node that wraps the other, never is. An import must list several names
    and score high. A definition with a body must keep its name or its body, or score high.
    """
    if old.has_role(old.source.language.shape.sets) or _one_wraps_other(old, new):
        return False
    if is_import(old):
        # Two different imports match only if they take a similar list of names from a renamed module.
        return b"," in old.loose and score > SIMILAR_IF_RENAMED
    inner = inner_declaration(old)
    return (
        inner.child("body") is None
        or _name_key(old) == _name_key(new)
        or score >= SIMILAR_IF_RENAMED
        or (_body(old) == _body(new))
    )


def is_alike(old: bytes, new: bytes) -> bool:
    """True if two byte strings are at least `SIMILAR` by their longest common subsequence."""
    return Pattern(old).similarity(new) >= SIMILAR


def _body(node: Node) -> bytes | None:
    """Return the text of a declaration's body without whitespace, or None if it has no body."""
    body = inner_declaration(node).child("body")
    return body.loose if body else None


def words(node: Node) -> list[bytes]:
    """Return the words in the first `SAMPLE_BYTES` of a node's text."""
    return WORD.findall(node.source.text, node.start, min(node.end, node.start + SAMPLE_BYTES))


def _one_wraps_other(a: Node, b: Node) -> bool:
    """True if the larger node contains a copy of the smaller, so that it wraps it and is not an edit."""
    inner, outer = sorted((a, b), key=lambda node: len(node.loose))
    if len(inner.loose) == len(outer.loose) or (
        inner.field == "body" or inner.kind in inner.source.language.shape.blocks
    ):
        return False
    return any(found.kind == inner.kind for found in copies(inner, outer.children))


def copies(wanted: Node, nodes: list[Node]) -> Iterator[Node]:
    """Yield the nodes in and below `nodes` with the kind and text of `wanted`, ignoring whitespace."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if wanted.loose in node.loose:
            if node.loose == wanted.loose and node.kind == wanted.kind:
                yield node
            else:
                pending += node.children


class Counterparts:
    """Maps the syntax nodes of one version of a file to those of another version."""

    def __init__(self, root: Node, other_root: Node) -> None:
        self._found: dict[Node, Node] = {root: other_root}
        self._matched: set[Node] = set()

    def of(self, node: Node) -> Node | None:
        """Return the node in the other version that corresponds to this one, or None."""
        for parent in reversed(list(node.ancestors())):
            if parent not in self._found:
                return None
            if parent not in self._matched:
                self._matched.add(parent)
                self._match_children(parent, self._found[parent])
        return self._found.get(node)

    def _match_children(self, node: Node, other: Node) -> None:
        """Match the children of two corresponding nodes, and record each pair as counterparts."""
        if node.kind != other.kind:
            # One of the two gained a decorator or an `export`.
            inner = inner_declaration(node)
            self._found[inner] = other = inner_declaration(other)
            if inner is not node:
                return
        old, new = group(node.children), group(other.children)
        matching = match(old, new)
        self._found.update((old[i].node, new[j].node) for i, j in (matching.kept | matching.moved).items())
        # A short statement with a renamed word is not similar enough to match, so use its position.
        for xs, ys in gaps(sorted(matching.kept.items()), len(old), len(new)):
            for i, j in zip(xs, ys, strict=False):
                if _outline(old[i].node) == _outline(new[j].node):
                    self._found.setdefault(old[i].node, new[j].node)


def _outline(node: Node) -> tuple[str, bytes]:
    """Return a node's kind and its punctuation, with each word replaced by `x` and no whitespace."""
    return node.kind, WORD.sub(b"x", node.text).translate(None, b" \t\r\n")
