"""Decides which children a merged entry has, and in what order."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cached_property
from heapq import merge
from itertools import pairwise, product

from merge.diff import choose, chunks, common, gaps, is_conflict
from merge.errors import Doubt, shown
from merge.insertions import SORTED_SHARE
from merge.keyed.entries import KeyedEntry, SortKey
from merge.keyed.matching import MAX_COMPARED, SIMILAR, Children, similarity

Ids = list[Hashable]


def label(entry: KeyedEntry) -> str:
    """Return an entry's key or first line in backticks, for a conflict message."""
    return shown(entry.name)


class Order:
    """Merges three versions' lists of child ids for one entry of a data file."""

    def __init__(self, parent: KeyedEntry, base: Children, ours: Children, theirs: Children) -> None:
        """Store each version's children, and find the base's ids that either side removed."""
        self.parent, self.base, self.sides = parent, base, (ours, theirs)
        self.entries = base | theirs | ours
        self.removed = base.keys() - (ours.keys() & theirs.keys())

    def ids(self) -> Ids:
        """Return the ids of the merged children in order, each once, without those that a side removed.

        Raises Doubt if the sides disagree on the place of a child whose position matters, or replaced one
        differently.
        """
        placed = list(self._in_order() if self.parent.ordered else self._in_any_order())
        for id_, count in Counter(placed).items():
            if (count > 1 or id_ in self.removed) and self._is_pinned(self.entries[id_]):
                raise Doubt(f"the sides disagree on the place of {label(self.entries[id_])}")
        return [id_ for id_ in dict.fromkeys(placed) if id_ not in self.removed]

    def _is_pinned(self, entry: KeyedEntry) -> bool:
        """True if the child's position matters: the parent is ordered, or it interacts with a sibling."""
        interact = self.parent.interact
        return self.parent.ordered or bool(
            interact and any(interact(entry, other) for other in self.entries.values() if other is not entry)
        )

    def _in_order(self) -> Iterator[Hashable]:
        """Yield the merged child ids of an ordered list. Raise Doubt if both sides changed one place."""
        for old, mine, other in chunks([*self.base], [*self.sides[0]], [*self.sides[1]]):
            if is_conflict(old, mine, other):
                where = label(self.parent) if self.parent.head else "the file"
                raise Doubt(f"both sides changed one place in {where}, where order matters")
            yield from choose(old, mine, other)

    def _in_any_order(self) -> Iterator[Hashable]:
        """Yield the merged child ids of an unordered parent, combining additions made in one place.

        Raises Doubt if the sides replaced a child differently, or added two whose relative order matters.
        """
        base, ours, theirs = [*self.base], [*self.sides[0]], [*self.sides[1]]
        for old, mine, other in chunks(base, ours, theirs):
            if is_conflict(old, mine, other):
                self._check_replacements(old, mine, other)
                yield from self._joined(old, mine, other)
            else:
                yield from choose(old, mine, other)

    def _check_replacements(self, old: Ids, mine: Ids, other: Ids) -> None:
        """Raise Doubt if both sides removed a child, and either may have renamed or replaced it."""
        ours, theirs = self.sides
        gone = [self.base[id_] for id_ in old if id_ not in ours and id_ not in theirs]
        own = [
            [self.entries[id_] for id_ in mine if id_ not in self.base and id_ not in theirs],
            [self.entries[id_] for id_ in other if id_ not in self.base and id_ not in ours],
        ]
        if not gone or self.parent.kind == "set":
            return
        for entry, new in _pairs(gone, own[0] + own[1]):
            if all(own) or similarity(entry, new) >= SIMILAR:
                raise Doubt(f"the sides removed or replaced {label(entry)} in different ways")

    def _joined(self, old: Ids, mine: Ids, other: Ids) -> Ids:
        """Return the ids that both sides inserted in one place, combined: sorted if the siblings are.

        Comments stay with their entries, and sections go last. Raises Doubt if the order of two of them
        matters.
        """
        our_runs, their_runs = _insertions(old, mine), _insertions(old, other)
        first = [id_ for run in our_runs.values() for id_ in run]
        second = [id_ for run in their_runs.values() for id_ in run]
        self._check_interactions(first, second)
        if (key := self._sort_key) and self._may_interleave(first, second):
            units = self._with_comments(first), self._with_comments(second)
            joined = [*merge(*units, key=lambda unit: key(self.entries[unit[-1]]))]
        else:
            joined = []
            for at in sorted(our_runs.keys() | their_runs.keys()):
                joined += self._unite(our_runs.get(at, []), their_runs.get(at, []))
        # Sections go last, since anything placed after one would become part of it.
        joined.sort(key=lambda unit: self.entries[unit[-1]].kind == "section")
        return list(dict.fromkeys(id_ for unit in joined for id_ in unit))

    def _check_interactions(self, first: Ids, second: Ids) -> None:
        """Raise Doubt if the sides added two children in one place whose relative order matters."""
        if interact := self.parent.interact:
            shared = set(first) & set(second)
            own = ([self.entries[id_] for id_ in run if id_ not in shared] for run in (first, second))
            for a, b in _pairs(*own):
                if interact(a, b):
                    raise Doubt(f"the sides added {label(a)} and {label(b)}, and their order matters")

    def _unite(self, first: Ids, second: Ids) -> list[Ids]:
        """Combine two runs of inserted ids, shared ones once, into groups of an entry and its comments."""
        units: list[Ids] = []
        x = y = 0
        for i, j in [*common(first, second), (len(first), len(second))]:
            for run in sorted((first[x:i], second[y:j]), key=self._placement_key):
                units += self._with_comments(run)
            units += self._with_comments(first[i : i + 1])
            x, y = i + 1, j + 1
        return units

    def _placement_key(self, run: Ids) -> tuple[bool, bool]:
        """Sort key for a run of inserted ids: later if it ends in a comment or starts a new group.

        A final comment describes what follows it, and a new group would take in a run placed after it.
        """
        if not run:
            return False, False
        return self.entries[run[-1]].kind == "comment", _starts_group(self.entries[run[0]])

    def _with_comments(self, run: Ids) -> list[Ids]:
        """Split a run of ids into groups, each one entry with the comments above it."""
        units: list[Ids] = []
        for id_ in run:
            if not units or self.entries[units[-1][-1]].kind != "comment":
                units.append([])
            units[-1].append(id_)
        return units

    def _may_interleave(self, first: Ids, second: Ids) -> bool:
        """True if two runs of inserted children can be sorted together without breaking up a group."""
        if not first or not second or self._placement_key(first) != self._placement_key(second):
            return False
        inner = [self.entries[id_] for run in (first, second) for id_ in run[1:]]
        keyed = all(self.entries[run[-1]].key for run in (first, second))
        return keyed and (self._placement_key(first)[1] or not any(map(_starts_group, inner)))

    @cached_property
    def _sort_key(self) -> SortKey | None:
        """The sort key that most neighbouring children follow on both sides, or None if unsorted.

        The order may restart in each group of children.
        """
        pairs = [(a, b) for side in self.sides for a, b in pairwise(side.values()) if a.key and b.key]
        pairs = [(a, b) for a, b in pairs if not _starts_group(b)] or pairs

        def rises(key: SortKey) -> int:
            """Count the pairs of neighbouring children that are in order by this key."""
            return sum(key(a) <= key(b) for a, b in pairs)

        best = max(self.parent.orders, key=rises, default=None)
        return best if best and rises(best) >= SORTED_SHARE * len(pairs) else None


def _starts_group(entry: KeyedEntry) -> bool:
    """True if the entry is a section, or has a blank line above it."""
    return entry.kind == "section" or entry.lead.count(b"\n") > 1


def _insertions(old: Ids, new: Ids) -> dict[int, Ids]:
    """Map each position where `new` differs from `old` to the ids that `new` has there instead."""
    return {xs.start: new[ys.start : ys.stop] for xs, ys in gaps(common(old, new), len(old), len(new))}


def _pairs(first: list[KeyedEntry], second: list[KeyedEntry]) -> Iterator[tuple[KeyedEntry, KeyedEntry]]:
    """Return every pairing of the two lists' entries. Raise Doubt if there are too many to compare."""
    if len(first) * len(second) > MAX_COMPARED:
        raise Doubt("both sides changed too many entries in one place")
    return product(first, second)
