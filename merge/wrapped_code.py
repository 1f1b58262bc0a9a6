"""Follows code that one side put inside a new construct, or took out of one, while the other edited it."""

from merge.diff import common
from merge.items import Item, group
from merge.matching import copies, in_block, match
from merge.picks import BASE, OURS, THEIRS, Graft, Pick, other
from merge.syntax import Node, same

# How many of the wrapped items are searched for in the other version, longest first.
PROBES = 5


def follow(base: list[Item], runs: dict[int, list[Item]]) -> list[Pick] | None:
    """Merge sibling nodes that one side wrapped or unwrapped, as in a new `if`, and the other edited.

    `runs` has each side's items in place of `base`. Returns the merged children, or None if neither did so.
    """
    for side in (OURS, THEIRS):
        mine, edited = runs[side], runs[other(side)]
        if not (base and mine and edited):
            continue
        if picks := _wrap(side, base, mine, edited) or _unwrap(side, base, mine, edited):
            return picks
    return None


def _wrap(side: int, base: list[Item], mine: list[Item], edited: list[Item]) -> list[Pick] | None:
    """Return picks that put the other side's edits inside the construct `side` wrapped the code in.

    Returns None if `side` did not wrap the base's code, or the result would be a guess.
    """
    inner = _find_run(base, [item.node for item in mine])
    kept = match(base, edited).kept
    if inner is None or (len(base) - 1 in kept and kept[len(base) - 1] < len(edited) - 1):
        # Code added after the last wrapped item may belong inside the wrap or outside.
        return None
    before, edited = edited[: kept.get(0, 0)], edited[kept.get(0, 0) :]
    if _find_run(base, [item.node for item in edited]):
        return None  # Both wrapped the same code: which is outermost, and are both needed?
    host = next((item for item in mine if item.node in inner[0].ancestors()), None)
    if host is None or (before and host is not mine[0]):
        return None
    graft = _graft(side, _nodes(base), inner, _nodes(edited))
    picks = [Pick.only(other(side), node) for node in _nodes(before)]
    return picks + [Pick.only(side, node, graft if node is host.node else None) for node in _nodes(mine)]


def _unwrap(side: int, base: list[Item], mine: list[Item], edited: list[Item]) -> list[Pick] | None:
    """Return picks that apply the other side's edits to code that `side` took out of a construct.

    Returns None if `side` did not unwrap the code, or the other side changed the dropped construct.
    """
    inner = _find_run(mine, [item.node for item in base])
    if inner is None or inner[0].parent is None or len(base) != len(edited):
        return None
    path = [inner[0].parent, *inner[0].parent.ancestors()]
    old, new = _nodes(base), _nodes(edited)
    # Walk down to the unwrapped code. The nodes around it are dropped, so they must be unchanged.
    while (at := next((i for i, node in enumerate(old) if node in path), None)) is not None:
        if len(old) != len(new) or not same(old[:at] + old[at + 1 :], new[:at] + new[at + 1 :]):
            return None
        old, new = old[at].children, new[at].children
    head, tail = inner[0].index, len(old) - inner[-1].index - 1
    stop = len(new) - tail
    if old is not inner[0].parent.children or stop <= head:
        return None
    if not same(old[:head] + old[len(old) - tail :], new[:head] + new[stop:]):
        return None
    nodes = _nodes(mine)
    return [Pick.only(side, nodes[0], _graft(side, inner, nodes, new[head:stop]))]


def _graft(side: int, base: list[Node], mine: list[Node], edited: list[Node]) -> Graft:
    """Build a `Graft` from the runs of the base, `side` and the other side, in base, ours, theirs order."""
    runs = {BASE: base, side: mine, other(side): edited}
    return Graft(side, [runs[BASE], runs[OURS], runs[THEIRS]])


def _nodes(items: list[Item]) -> list[Node]:
    """Flatten items into their nodes, including attached comments and punctuation."""
    return [node for item in items for node in item.nodes]


def _find_run(wanted: list[Item], hosts: list[Node]) -> list[Node] | None:
    """Return the run of siblings below `hosts` that mostly matches `wanted`, or None if not just one."""
    probes = sorted((item.node for item in wanted if item.node.named), key=lambda node: -len(node.loose))
    for probe in probes[:PROBES]:
        # A lone name or number is too little to be recognised: `10` is not wrapped in `10 * 1000`.
        found = [] if probe.is_atom else list(copies(probe, [c for host in hosts for c in host.children]))
        if len(found) == 1 and found[0].parent and in_block(found[0]) == in_block(probe):
            return _run_in(wanted, group(found[0].parent.children))
    return None


def _run_in(wanted: list[Item], items: list[Item]) -> list[Node] | None:
    """Return the nodes of the stretch of `items` that matches `wanted`, or None if under half matches."""
    pairs = common([item.node.loose for item in wanted], [item.node.loose for item in items])
    if 2 * len(pairs) < len(wanted):
        return None
    (i, j), (x, y) = pairs[0], pairs[-1]
    # Items of `wanted` outside the matched part were edited or dropped: take as many neighbours for them.
    start, stop = j, y + 1
    while start > max(0, j - i) and items[start - 1].node.named:
        start -= 1
    while stop < min(len(items), y + len(wanted) - x) and items[stop].node.named:
        stop += 1
    return _nodes(items[start:stop])
