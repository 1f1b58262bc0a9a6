"""Decides which children a merged node has, and in what order."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from merge import wraps
from merge.declarations import Signature, is_import, is_repeatable, is_unordered, signature
from merge.diff import chunks, common, gaps
from merge.errors import Doubt, shown
from merge.items import Item, same_items
from merge.matching import match
from merge.picks import OURS, THEIRS, Pick, other
from merge.syntax import Node

SORTED_SHARE = 0.75


@dataclass
class Edit:
    """One side put `new` in the place of the base's items at `old`. Either may be empty."""

    side: int
    old: range
    new: list[Item]

    def precedes(self, edit: Edit) -> bool:
        return self.old.stop <= edit.old.start and self.old != edit.old

    def splits(self, edit: Edit) -> bool:
        return not self.old and edit.old.start < self.old.start < edit.old.stop


def combine(base: list[Item], ours: list[Item], theirs: list[Item]) -> list[Pick]:
    return Siblings(base, ours, theirs).combine()


def changed_both(node: Node, what: str) -> Doubt:
    return Doubt(f"{what} (near line {node.line})")


class Siblings:
    def __init__(self, base: list[Item], ours: list[Item], theirs: list[Item]) -> None:
        self.base = base
        self.items = {OURS: ours, THEIRS: theirs}
        self.matchings = {side: match(base, items) for side, items in self.items.items()}
        self.origins = {
            self.items[side][j]: i for side in self.items for i, j in self.matchings[side].moved.items()
        }
        self.added: dict[bytes | Signature, tuple[int, Item]] = {}

    def combine(self) -> list[Pick]:
        ours, theirs = self.matchings[OURS].kept, self.matchings[THEIRS].kept
        stable = [(i, j, theirs[i]) for i, j in ours.items() if i in theirs]
        picks: list[Pick] = []
        x = y = z = 0
        for i, j, k in [*stable, (len(self.base), len(self.items[OURS]), len(self.items[THEIRS]))]:
            if (i, j, k) != (x, y, z):
                picks += self._stretch(range(x, i), {OURS: range(y, j), THEIRS: range(z, k)})
            if i < len(self.base):
                picks += self._joined(i)
            x, y, z = i + 1, j + 1, k + 1
        return picks

    def _version(self, side: int, position: int) -> Item | None:
        found = self.matchings[side].get(position)
        return None if found is None else self.items[side][found]

    def _joined(self, position: int) -> list[Pick]:
        """An item that both sides still have."""
        base, ours, theirs = (
            self.base[position],
            self._version(OURS, position),
            self._version(THEIRS, position),
        )
        assert ours and theirs
        lead, tail = (ours.lead, theirs.lead), (ours.tail, theirs.tail)
        return [
            *_attached(base.lead, *lead),
            Pick(base.node, ours.node, theirs.node),
            *_attached(base.tail, *tail),
        ]

    def _stretch(self, old: range, new: dict[int, range]) -> list[Pick]:
        """Merge what lies between two items that both sides kept in place."""
        runs = {side: self.items[side][span.start : span.stop] for side, span in new.items()}
        if same_items(runs[OURS], runs[THEIRS]) and not self._edited_elsewhere(old, runs):
            return [pick for a, b in zip(runs[OURS], runs[THEIRS], strict=True) for pick in _agreed(a, b)]
        edits = [edit for side in new for edit in self._edits(side, old, new[side])]
        try:
            self._check_removals(edits)
            return self._insertions(edits)
        except Doubt:
            wrapped = None
            if not any(item in self.origins for run in runs.values() for item in run):
                wrapped = wraps.follow(self.base[old.start : old.stop], runs)
            if wrapped is None:
                raise
            return wrapped

    def _edited_elsewhere(self, old: range, runs: dict[int, list[Item]]) -> bool:
        """Whether a move makes two equal stretches mean different things."""
        if any((i in self.matchings[OURS].moved) != (i in self.matchings[THEIRS].moved) for i in old):
            return True
        return [self.origins.get(a) for a in runs[OURS]] != [self.origins.get(b) for b in runs[THEIRS]]

    def _edits(self, side: int, old: range, new: range) -> Iterator[Edit]:
        kept = self.matchings[side].kept
        pairs = [(i - old.start, kept[i] - new.start) for i in old if i in kept]
        for xs, ys in gaps(pairs, len(old), len(new)):
            span = range(old.start + xs.start, old.start + xs.stop)
            yield Edit(side, span, self.items[side][new.start + ys.start : new.start + ys.stop])

    def _check_removals(self, edits: list[Edit]) -> None:
        for edit in edits:
            for position in edit.old:
                self._check_removal(edit, position)
        for a, b in _overlapping(edits):
            for outer, inner in ((a, b), (b, a)):
                ordered = not _all_unordered(inner.new)
                if ordered and inner.splits(outer) and not self._loosely_held(outer):
                    raise changed_both(inner.new[0].node, "one side removed code that the other added to")

    def _loosely_held(self, edit: Edit) -> bool:
        return _all_unordered([self.base[i] for i in edit.old])

    def _check_removal(self, edit: Edit, position: int) -> None:
        base = self.base[position]
        mine, survivor = self._version(edit.side, position), self._version(other(edit.side), position)
        if mine is None and survivor and not same_items([base], [survivor]):
            raise changed_both(survivor.node, "one side removed or replaced code that the other changed")
        if mine and position in self.matchings[other(edit.side)].moved:
            if not (is_unordered(base.node) or self._moved_alike(position)):
                raise changed_both(mine.node, "both sides moved the same code")
        elif mine and survivor is None and not is_unordered(base.node):
            raise changed_both(mine.node, "one side moved code that the other removed")

    def _moved_alike(self, position: int) -> bool:
        ours, theirs = (self.items[side][: self.matchings[side].moved[position]] for side in (OURS, THEIRS))
        return same_items(ours[-1:], theirs[-1:])

    def _insertions(self, edits: list[Edit]) -> list[Pick]:
        for a, b in _overlapping(edits):
            if a.old and b.old and bool(a.new) != bool(b.new):
                shared = self.base[max(a.old.start, b.old.start) : min(a.old.stop, b.old.stop)]
                if not _all_unordered(shared):
                    raise changed_both(
                        (a.new or b.new)[0].node, "one side removed code that the other replaced"
                    )
        adding = sorted(
            (edit for edit in edits if edit.new), key=lambda edit: (edit.old.start, edit.old.stop)
        )
        placed = [(edit.side, item) for edit in adding for item in edit.new]
        runs = {side: [item for owner, item in placed if owner == side] for side in self.items}
        if runs[OURS] and runs[THEIRS]:
            if self._is_sorted and all(_is_listed(item.node) for _, item in placed):
                placed = _interleave(runs)
            elif not all(a.precedes(b) for a, b in pairwise(adding)):
                placed = _unite(runs, replacing=any(e.old and not self._loosely_held(e) for e in adding))
        return [pick for side, item in placed for pick in self._inserted(side, item)]

    @cached_property
    def _is_sorted(self) -> bool:
        """Whether the imports here are kept in order. Each group of them may start afresh."""
        rises = [
            _sort_key(a) <= _sort_key(b)
            for items in self.items.values()
            for a, b in pairwise(items)
            if _is_listed(a.node) and _is_listed(b.node) and b.node.gap.count(b"\n") < 2
        ]
        return sum(rises) >= SORTED_SHARE * len(rises)

    def _inserted(self, side: int, item: Item) -> list[Pick]:
        position = self.origins.get(item)
        if position is not None:
            if self._version(other(side), position) is None:
                return []
            moved_by_both = position in self.matchings[other(side)].moved
            return [] if moved_by_both and side == THEIRS else self._joined(position)
        return [] if self._is_repeat(side, item) else [Pick.only(side, node) for node in item.nodes]

    def _is_repeat(self, side: int, item: Item) -> bool:
        """Whether the other side has added this already, elsewhere in the list."""
        node = item.node
        unordered = is_unordered(node)
        declared = signature(node) if unordered and not is_import(node) and not is_repeatable(node) else None
        first_side, first = self.added.setdefault(declared or node.loose, (side, item))
        if first_side == side or node.is_comment or not (node.named or node.kind.isalpha()):
            return False
        if unordered and same_items([first], [item]):
            return True
        if declared:
            raise Doubt(f"both sides added {shown(declared.name)}", declared.name)
        raise changed_both(node, "both sides added the same code, in different places")


def _attached(base: list[Node], ours: list[Node], theirs: list[Node]) -> list[Pick]:
    """Merge the comments or attributes on one side of an item."""
    if [node.loose for node in base] == [node.loose for node in ours] == [node.loose for node in theirs]:
        return [Pick(*nodes) for nodes in zip(base, ours, theirs, strict=True)]
    # Lines of a comment are one text: edits to neighbouring lines seldom add up to a sentence.
    prose = ([node.loose for node in nodes if node.is_comment] for nodes in (base, ours, theirs))
    if any(old != mine != others != old for old, mine, others in chunks(*prose)):
        raise changed_both((ours or theirs)[0], "both sides changed the same comment")
    return combine(*([Item(node) for node in nodes] for nodes in (base, ours, theirs)))


def _agreed(ours: Item, theirs: Item) -> list[Pick]:
    return [Pick(None, a, b) for a, b in zip(ours.nodes, theirs.nodes, strict=True)]


def _overlapping(edits: list[Edit]) -> Iterator[tuple[Edit, Edit]]:
    """Each edit of ours with each of theirs that touches the same items."""
    ours, theirs = ([edit for edit in edits if edit.side == side] for side in (OURS, THEIRS))
    i = j = 0
    while i < len(ours) and j < len(theirs):
        a, b = ours[i], theirs[j]
        if not (a.precedes(b) or b.precedes(a)):
            yield a, b
        i, j = (i + 1, j) if a.old.stop <= b.old.stop else (i, j + 1)


def _all_unordered(items: list[Item]) -> bool:
    return all(item.node.is_comment or is_unordered(item.node) for item in items)


def _is_listed(node: Node) -> bool:
    """Whether people tend to keep such nodes sorted."""
    return is_import(node) or (node.plays(node.source.language.shape.sets) and is_unordered(node))


def _interleave(runs: dict[int, list[Item]]) -> list[tuple[int, Item]]:
    """Join two lists of imports so that each keeps its order, and sorted lists stay sorted."""
    ours, theirs = runs[OURS][::-1], runs[THEIRS][::-1]
    placed = []
    while ours and theirs:
        first = _sort_key(ours[-1]) <= _sort_key(theirs[-1])
        placed.append((OURS, ours.pop()) if first else (THEIRS, theirs.pop()))
    return placed + [(OURS, item) for item in ours[::-1]] + [(THEIRS, item) for item in theirs[::-1]]


def _sort_key(item: Item) -> bytes:
    found = signature(item.node)
    return (found.name if found else item.node.text.rstrip(b";")).lower()


def _unite(runs: dict[int, list[Item]], replacing: bool) -> list[tuple[int, Item]]:
    """Join what both sides put in one place, if no order has to be guessed."""
    ours, theirs = runs[OURS], runs[THEIRS]
    shared = common([item.loose for item in ours], [item.loose for item in theirs])
    shared = [(i, j) for i, j in shared if same_items([ours[i]], [theirs[j]])]
    contained = len(shared) == min(len(ours), len(theirs))
    own = [
        [item for index, item in enumerate(run) if index not in taken]
        for run, taken in ((ours, {i for i, _ in shared}), (theirs, {j for _, j in shared}))
    ]
    if not contained:
        if replacing:
            raise changed_both(ours[0].node, "both sides changed the same code")
        if not any(all(is_unordered(item.node) for item in run) for run in own):
            raise changed_both(ours[0].node, "both sides added code in one place, and its order matters")
    placed = []
    x = y = 0
    for i, j in [*shared, (len(ours), len(theirs))]:
        between = [[(OURS, item) for item in ours[x:i]], [(THEIRS, item) for item in theirs[y:j]]]
        between.sort(key=lambda run: not any(is_import(item.node) for _, item in run))
        placed += [*between[0], *between[1], *((OURS, item) for item in ours[i : i + 1])]
        x, y = i + 1, j + 1
    return placed
