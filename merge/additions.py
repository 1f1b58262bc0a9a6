"""Decides whether the members that both sides added to one list can go in either order.

They can when each member is identified by a name, as dictionary keys and keyword arguments are.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from merge.declarations import header_start, is_unordered, outermost, signature
from merge.diff import padded
from merge.languages.model import ByName
from merge.syntax import Node

# A list with fewer members than this may be sorted by chance.
MIN_SORTED = 4
_HEADER_BYTES = 2000
_UNION = ByName(frozenset(), evaluated=False)


def rule_for(parent: Node | None) -> ByName | None:
    """Return the language's rule that identifies this list's members by name, or None if none fits."""
    if parent is None:
        return None
    if parent.is_union:
        return _UNION
    for rule in parent.source.language.shape.by_name:
        if parent.kind in rule.lists and (not rule.after or re.search(rule.after, _header(parent))):
            return rule
    return None


def _header(parent: Node) -> bytes:
    """Return the source text from the start of the enclosing statement to the list's opening bracket."""
    blocks = parent.source.language.shape.blocks | {"file"}
    owner = next((each for each in (parent, *parent.ancestors()) if each.has_role(blocks)), parent)
    end = next((each.end for each in parent.children if each.kind in ("(", "[", "{")), parent.start)
    return parent.source.text[max(header_start(outermost(owner)), end - _HEADER_BYTES) : end]


def is_named(node: Node) -> bool:
    """True if the node is a list member identified by name and not position, like a keyword argument."""
    rule = rule_for(node.parent) if node.named and not node.is_comment else None
    return bool(rule and rule.member and re.match(rule.member, node.text))


def name_of(node: Node) -> bytes:
    """Return a list member's name or key, without quotes: `a`, `"a": 1` and `a() {}` all give `a`."""
    found = signature(node)
    return (found.name if found else node.loose).strip(b"\"':")


def commute(ours: list[Node], theirs: list[Node]) -> bool:
    """True if the list members that each side added mean the same whichever side's come first.

    Each must be named or unordered. Enum members need explicit, distinct values. At most one side's members
    may have side effects, and then the two sides must use no name in common.
    """
    runs = [[node for node in run if not node.is_comment] for run in (ours, theirs)]
    nodes = [*runs[0], *runs[1]]
    rules = {rule_for(node.parent) for node in nodes}
    if len(rules) != 1 or not (rule := rules.pop()) or not all(runs):
        return False
    if not all(is_named(node) or is_unordered(node) for node in nodes):
        return False
    if rule.implicit and not _have_own_values(runs, rule.implicit):
        return False
    ours_has_effects, theirs_has_effects = (
        rule.evaluated and any(map(_has_side_effects, run)) for run in runs
    )
    if ours_has_effects and theirs_has_effects:
        return False
    if ours_has_effects or theirs_has_effects:
        return not _names_used(runs[0]) & _names_used(runs[1])
    return True


def sort_key(node: Node) -> bytes:
    """Return a key that sorts list members by name, ignoring case and comparing numbers by value."""
    return padded(name_of(node).lower())


def is_sorted(nodes: list[Node]) -> bool:
    """True if there are at least `MIN_SORTED` named members, and 90% of neighbours are in name order."""
    names = [sort_key(node) for node in nodes if is_named(node)]
    return len(names) >= MIN_SORTED and sum(a <= b for a, b in pairwise(names)) >= 0.9 * (len(names) - 1)


def _have_own_values(runs: list[list[Node]], implicit: bytes) -> bool:
    """True if every member of the enum has an explicit value, and the sides' new values differ."""
    members: list[Node] = []
    values = []
    for run in runs:
        if enum := run[0].parent:
            members += filter(is_named, enum.children)
        values.append({node.loose.partition(b"=")[2] for node in run if is_named(node)})
    ours, theirs = values
    return not ours & theirs and not any(re.search(implicit, member.text) for member in members)


def _evaluated_parts(node: Node) -> Iterator[Node]:
    """Yield a node's descendants, except those inside functions, which do not run where written."""
    functions, pending = node.source.language.naming.functions, [node]
    while pending:
        if (part := pending.pop()).kind not in functions:
            yield from part.children
            pending += part.children


def _has_side_effects(node: Node) -> bool:
    """True if evaluating the node may have side effects, because it contains a call or the like."""
    return any(part.kind in node.source.language.shape.effects for part in _evaluated_parts(node))


def _names_used(run: list[Node]) -> set[bytes]:
    """Return the identifiers that these nodes use, except those inside nested functions."""
    kinds = run[0].source.language.naming.names
    return {part.text for node in run for part in _evaluated_parts(node) if part.kind in kinds}
