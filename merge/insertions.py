"""Puts in order the items that both sides inserted at one place in a list."""

import re
from collections.abc import Callable

from merge import additions
from merge.declarations import is_import, is_unordered, signature
from merge.diff import common
from merge.errors import NodeDoubt
from merge.items import Item, same_items
from merge.picks import OURS, THEIRS
from merge.syntax import Node, same

# A list counts as sorted if this share of its neighbouring pairs are in order.
SORTED_SHARE = 0.75


def items_commute(ours: list[Item], theirs: list[Item]) -> bool:
    """True if the named list items that each side added mean the same whichever side's come first."""
    return additions.commute([item.node for item in ours], [item.node for item in theirs])


def is_usually_sorted(node: Node) -> bool:
    """True for nodes that people tend to keep sorted: imports, `require` lines and imported names."""
    is_required = b"=require(" in node.loose and is_unordered(node) and b"\n" not in node.text
    return (
        is_import(node)
        or is_required
        or (node.has_role(node.source.language.shape.sets) and is_unordered(node))
    )


def interleave(runs: dict[int, list[Item]], key: Callable[[Node], bytes]) -> list[tuple[int, Item]]:
    """Merge both sides' new items by sort key, keeping each side's order. Return (side, item) pairs."""
    ours, theirs = runs[OURS][::-1], runs[THEIRS][::-1]
    placed = []
    while ours and theirs:
        first = key(ours[-1].node) <= key(theirs[-1].node)
        placed.append((OURS, ours.pop()) if first else (THEIRS, theirs.pop()))
    return placed + [(OURS, item) for item in ours[::-1]] + [(THEIRS, item) for item in theirs[::-1]]


def import_sort_key(node: Node) -> bytes:
    """Return the key that sorts imports by lower-case name, with `from` imports last."""
    found = signature(node)
    name = (found.name if found else node.text.rstrip(b";")).lower()
    # Python's tools put `import a` above `from a import b`.
    return b"~" + name if node.text.startswith(b"from ") else name


def unite(runs: dict[int, list[Item]], replacing: bool) -> list[tuple[int, Item]]:
    """Combine the items that both sides inserted in one place into (side, item) pairs, shared ones once.

    Raises Doubt if each side has items of its own and their order matters, or they are `replacing` code.
    """
    ours, theirs = runs[OURS], runs[THEIRS]
    shared = common([item.node.loose for item in ours], [item.node.loose for item in theirs])
    shared = [(i, j) for i, j in shared if _same_but_comments(ours[i], theirs[j])]
    contained = len(shared) == min(len(ours), len(theirs))
    shared_ours, shared_theirs = {i for i, _ in shared}, {j for _, j in shared}
    own = [
        [item for i, item in enumerate(ours) if i not in shared_ours],
        [item for j, item in enumerate(theirs) if j not in shared_theirs],
    ]
    if not contained:
        if replacing:
            raise NodeDoubt(ours[0].node, "both sides changed the same code")
        if not items_commute(*own) and not any(all(is_unordered(item.node) for item in run) for run in own):
            raise NodeDoubt(ours[0].node, "both sides added code in one place, and its order matters")
    placed = []
    x = y = 0
    for i, j in [*shared, (len(ours), len(theirs))]:
        between = [[(OURS, item) for item in ours[x:i]], [(THEIRS, item) for item in theirs[y:j]]]
        between.sort(key=lambda run: lateness([item for _, item in run]))
        placed += [*between[0], *between[1]]
        if i < len(ours):
            placed.append(max((OURS, ours[i]), (THEIRS, theirs[j]), key=lambda each: len(each[1].nodes)))
        x, y = i + 1, j + 1
    return placed


def lateness(run: list[Item]) -> tuple[bool, bool]:
    """Sort key for a run of inserted items: imports go first, and a run that starts a new group last.

    Placed earlier, a new group would take in the other side's items.
    """
    after_blank_line = bool(run) and run[0].nodes[0].gap.count(b"\n") > 1
    is_listed = all(is_import(item.node) or additions.is_named(item.node) for item in run)
    divides = any(re.match(item.node.source.language.shape.dividers, item.node.text) for item in run)
    return not any(is_import(item.node) for item in run), divides or (after_blank_line and is_listed)


def _same_but_comments(first: Item, second: Item) -> bool:
    """True if two items are the same code, and differ at most in a comment that only one has."""
    bare, full = sorted((first, second), key=lambda item: len(item.nodes))
    if same_items([first], [second]):
        return True
    return same(bare.nodes, [node for node in full.nodes if not node.is_comment])
