"""Parses a version of a file incrementally from another's tree. Parsing is a third of a merge's time."""

from __future__ import annotations

from itertools import accumulate
from typing import TYPE_CHECKING

from merge.diff import common, gaps
from merge.languages import Language, parse

if TYPE_CHECKING:
    from tree_sitter import Tree


def reparse(language: Language, text: bytes, old_text: bytes, old_tree: Tree) -> Tree | None:
    """Parse `text` incrementally from another version's tree. Return None if parsing times out.

    Error recovery may depend on the old tree, so it parses from scratch if either has a syntax error.
    """
    before, after = old_text.split(b"\n"), text.split(b"\n")
    if old_tree.root_node.has_error:
        return parse(language, text)
    tree = parse(language, text, _edited(old_tree.copy(), before, after))
    return parse(language, text) if tree and tree.root_node.has_error else tree


def _edited(tree: Tree, before: list[bytes], after: list[bytes]) -> Tree:
    """Apply the line diff from `before` to `after` to a tree-sitter tree as edits, and return the tree."""
    sizes = [0, *accumulate(map(len, before))]
    # From the end, so that each edit leaves the places of those above it as they are.
    for old, new in reversed(list(gaps(common(before, after), len(before), len(after)))):
        first, stop, i, j = old.start, old.stop, new.start, new.stop
        start, end = sizes[first] + first, sizes[stop] + stop
        length = sum(map(len, after[i:j])) + j - i
        # Where the last line changes, the line break before it may come or go.
        back = int(stop == len(before) and first > 0)
        point = (first - 1, len(before[first - 1])) if back else (first, 0)
        tree.edit(start - back, end, start + length, point, (stop, 0), (first + j - i, 0))
    return tree
