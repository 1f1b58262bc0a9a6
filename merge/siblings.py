"""Decides which children a merged node has, and in what order."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from merge import additions, wrapped_code
from merge.declarations import Signature, is_import, is_repeatable, is_unordered, signature
from merge.diff import chunks, gaps, is_conflict
from merge.errors import Doubt, NodeDoubt, shown
from merge.items import Item, same_items
from merge.matching import in_block, is_alike, match
from merge.picks import OURS, THEIRS, Pick, other
from merge.prose import merge_words
from merge.syntax import Node

# Reshaping fewer rows than this does not show that the whole table's format changed.
MIN_ROWS = 3


class SiblingEdit(NamedTuple):
    """One side replaced the base's items at the indexes `old` with `new`. Either may be empty."""

    side: int
    old: range
    new: list[Item]

    def precedes(self, edit: "SiblingEdit") -> bool:
        """True if this edit lies wholly before `edit` in the base, and not at the same insertion point."""
        return self.old.stop <= edit.old.start and self.old != edit.old

    def splits(self, edit: "SiblingEdit") -> bool:
        """True if this edit is an insertion strictly inside the range that `edit` replaced."""
        return not self.old and edit.old.start < self.old.start < edit.old.stop


def combine(base: list[Item], ours: list[Item], theirs: list[Item]) -> list[Pick]:
    """Three-way merge lists of sibling items into the merged node's children, in order. Raises Doubt."""
    return Siblings(base, ours, theirs).combine()


class Siblings:
    """The three-way merge of one syntax node's list of children."""

    def __init__(self, base: list[Item], ours: list[Item], theirs: list[Item]) -> None:
        """Match each side's items to the base's, and record where each moved item came from."""
        self.base = base
        self.items = {OURS: ours, THEIRS: theirs}
        self.matchings = {side: match(base, items) for side, items in self.items.items()}
        self.origins = {
            self.items[side][j]: i for side in self.items for i, j in self.matchings[side].moved.items()
        }
        self.added: dict[bytes | Signature, tuple[int, Item]] = {}

    def combine(self) -> list[Pick]:
        """Return the merged children in order, merging each stretch between items that both sides kept.

        Raises Doubt on a conflict.
        """
        self._check_reordering()
        for side in self.items:
            self._check_rows(side)
        ours, theirs = self.matchings[OURS].kept, self.matchings[THEIRS].kept
        stable = [(i, j, theirs[i]) for i, j in ours.items() if i in theirs]
        picks: list[Pick] = []
        x = y = z = 0
        for i, j, k in [*stable, (len(self.base), len(self.items[OURS]), len(self.items[THEIRS]))]:
            if (i, j, k) != (x, y, z):
                picks += self._merge_stretch(range(x, i), {OURS: range(y, j), THEIRS: range(z, k)})
            if i < len(self.base):
                picks += self._merge_item(i)
            x, y, z = i + 1, j + 1, k + 1
        return picks

    def _check_reordering(self) -> None:
        """Raise Doubt if each side moved different statements of the block.

        The combined order would be one that neither side chose.
        """
        ours, theirs = self._moved_statements(OURS), self._moved_statements(THEIRS)
        if ours - theirs and theirs - ours:
            raise NodeDoubt(self.base[min(ours)].node, "both sides reordered the same block")

    def _moved_statements(self, side: int) -> set[int]:
        """Return the base indexes of the order-dependent statements that a side moved within the block."""
        moved = self.matchings[side].moved
        return {i for i in moved if in_block(self.base[i].node) and _is_statement(self.base[i].node)}

    def _check_rows(self, side: int) -> None:
        """Raise Doubt if `side` reshaped every row of a table, and the other added rows in the old shape."""
        if len(self.base) <= MIN_ROWS or not _in_table(self.base[0].node):
            return
        base_rows, other_rows = _rows(self.base), _rows(self.items[other(side)])
        base, mine, others = (
            set(map(_row_shape, rows)) for rows in (base_rows, _rows(self.items[side]), other_rows)
        )
        if not base or not mine or base & mine or others & mine:
            return
        if MIN_ROWS <= len(base_rows) < len(other_rows):
            raise NodeDoubt(other_rows[0], "one side changed every row of a table, and the other added one")

    def _version(self, side: int, position: int) -> Item | None:
        """Return a side's version of the base item at `position`, or None if the side removed it."""
        found = self.matchings[side].get(position)
        return None if found is None else self.items[side][found]

    def _merge_item(self, position: int) -> list[Pick]:
        """Return the picks for a base item that both sides still have, with its comments merged."""
        base, ours, theirs = (
            self.base[position],
            self._version(OURS, position),
            self._version(THEIRS, position),
        )
        assert ours and theirs
        lead, tail = (ours.lead, theirs.lead), (ours.tail, theirs.tail)
        return [
            *_merge_attached(base.lead, *lead),
            Pick(base.node, ours.node, theirs.node),
            *_merge_attached(base.tail, *tail),
        ]

    def _merge_stretch(self, old: range, new: dict[int, range]) -> list[Pick]:
        """Merge the items between two that both sides kept in place, given their index ranges.

        If the edits conflict, it tries to read them as a wrap or an unwrap before raising Doubt.
        """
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
                wrapped = wrapped_code.follow(self.base[old.start : old.stop], runs)
            if wrapped is None:
                raise
            return wrapped

    def _edited_elsewhere(self, old: range, runs: dict[int, list[Item]]) -> bool:
        """True if the sides moved different items into or out of this stretch, though it reads the same."""
        if any((i in self.matchings[OURS].moved) != (i in self.matchings[THEIRS].moved) for i in old):
            return True
        return [self.origins.get(a) for a in runs[OURS]] != [self.origins.get(b) for b in runs[THEIRS]]

    def _edits(self, side: int, old: range, new: range) -> Iterator[SiblingEdit]:
        """Yield a side's insertions, removals and replacements that turn the base range `old` into `new`."""
        kept = self.matchings[side].kept
        pairs = [(i - old.start, kept[i] - new.start) for i in old if i in kept]
        for xs, ys in gaps(pairs, len(old), len(new)):
            span = range(old.start + xs.start, old.start + xs.stop)
            yield SiblingEdit(side, span, self.items[side][new.start + ys.start : new.start + ys.stop])

    def _check_removals(self, edits: list[SiblingEdit]) -> None:
        """Raise Doubt if one side removed or moved items that the other changed, moved or added code to."""
        for edit in edits:
            for position in edit.old:
                self._check_removal(edit, position)
        for a, b in _overlapping(edits):
            for outer, inner in ((a, b), (b, a)):
                ordered = not _all_unordered(inner.new)
                if ordered and inner.splits(outer) and not self._replaces_unordered(outer):
                    raise NodeDoubt(inner.new[0].node, "one side removed code that the other added to")
        inserted = {(each.side, each.old.start): each for each in edits if not each.old}
        for edit in edits:
            for edge in (edit.old.start, edit.old.stop) if edit.old else ():
                if neighbour := inserted.get((other(edit.side), edge)):
                    self._check_neighbour(edit, neighbour)

    def _check_neighbour(self, edit: SiblingEdit, insertion: SiblingEdit) -> None:
        """Raise Doubt if a statement was inserted beside one that the other side rewrote as several.

        It also raises if the insertion follows a statement that the other side moved. Unordered code is
        exempt.
        """
        follows = insertion.old.start == edit.old.stop
        anchor, new = self.base[edit.old[-1 if follows else 0]].node, insertion.new[0].node
        if (
            not in_block(anchor)
            or self._replaces_unordered(edit)
            or _all_unordered(insertion.new)
            or additions.is_named(new)
        ):
            return
        if any(anchor.loose in item.node.loose for item in edit.new):
            return
        if len(edit.new) > 1:
            raise NodeDoubt(new, "one side rewrote code that the other added to")
        if (
            follows
            and not edit.new
            and any(anchor.loose in item.node.loose for item in self._changed_items(edit.side))
        ):
            raise NodeDoubt(new, "one side moved code that the other added to")

    def _changed_items(self, side: int) -> Iterator[Item]:
        """Yield the items that a side added, moved or changed."""
        kept = {j: self.base[i] for i, j in self.matchings[side].kept.items()}
        items = enumerate(self.items[side])
        return (item for j, item in items if j not in kept or kept[j].node.loose != item.node.loose)

    def _replaces_unordered(self, edit: SiblingEdit) -> bool:
        """True if the base items that an edit replaces are all comments or unordered, like imports."""
        return _all_unordered([self.base[i] for i in edit.old])

    def _check_removal(self, edit: SiblingEdit, position: int) -> None:
        """Raise Doubt if the other side's change conflicts with `edit` removing or moving this base item.

        A removal conflicts with a change. If order matters, a move conflicts with a removal or a different
        move.
        """
        base = self.base[position]
        mine, survivor = self._version(edit.side, position), self._version(other(edit.side), position)
        if mine is None and survivor and not same_items([base], [survivor]):
            raise NodeDoubt(survivor.node, "one side removed or replaced code that the other changed")
        if mine and position in self.matchings[other(edit.side)].moved:
            if not (is_unordered(base.node) or self._moved_alike(position)):
                raise NodeDoubt(mine.node, "both sides moved the same code")
        elif mine and survivor is None and not is_unordered(base.node):
            raise NodeDoubt(mine.node, "one side moved code that the other removed")

    def _moved_alike(self, position: int) -> bool:
        """True if both sides moved the base item at `position` to just after the same item."""
        ours, theirs = (self.items[side][: self.matchings[side].moved[position]] for side in (OURS, THEIRS))
        return same_items(ours[-1:], theirs[-1:])

    def _insertions(self, edits: list[SiblingEdit]) -> list[Pick]:
        """Return the picks for the items that both sides' edits insert in one stretch, in merged order.

        Raises Doubt if one side removed what the other replaced, or if the order would be a guess.
        """
        for a, b in _overlapping(edits):
            if a.old and b.old and bool(a.new) != bool(b.new):
                shared = self.base[max(a.old.start, b.old.start) : min(a.old.stop, b.old.stop)]
                if not _all_unordered(shared):
                    raise NodeDoubt((a.new or b.new)[0].node, "one side removed code that the other replaced")
        adding = sorted(
            (edit for edit in edits if edit.new), key=lambda edit: (edit.old.start, edit.old.stop)
        )
        placed = [(edit.side, item) for edit in adding for item in edit.new]
        runs = {side: [item for owner, item in placed if owner == side] for side in self.items}
        if runs[OURS] and runs[THEIRS]:
            self._check_replacements(adding)
            placed = self._merged_order(adding, runs) or placed
        return [pick for side, item in placed for pick in self._inserted(side, item)]

    def _merged_order(
        self, adding: list[SiblingEdit], runs: dict[int, list[Item]]
    ) -> list[tuple[int, Item]] | None:
        """Order the items that both sides insert in one stretch, as (side, item) pairs.

        In sorted imports or a sorted list they are interleaved by name. Returns None if the edits' positions
        in the base already give the order. Raises Doubt if the order matters and would be a guess.
        """
        from merge import insertions  # Most merges never get here, and start sooner without it.

        one_group = insertions.lateness(runs[OURS]) == insertions.lateness(runs[THEIRS])
        new_nodes = (item.node for item in runs[OURS] + runs[THEIRS])
        if one_group and self._is_sorted and all(map(insertions.is_usually_sorted, new_nodes)):
            return insertions.interleave(runs, insertions.import_sort_key)
        if all(a.precedes(b) for a, b in pairwise(adding)):
            return None
        replacing = any(edit.old and not self._replaces_unordered(edit) for edit in adding)
        united = insertions.unite(runs, replacing)
        is_sorted = all(additions.is_sorted([item.node for item in items]) for items in self.items.values())
        if is_sorted and insertions.items_commute(runs[OURS], runs[THEIRS]):
            return insertions.interleave(runs, additions.sort_key)
        return united

    def _check_replacements(self, adding: list[SiblingEdit]) -> None:
        """Raise Doubt if both sides replaced the same import with different, similar ones."""
        for a, b in _overlapping(adding):
            for position in set(a.old) & set(b.old):
                old = self.base[position].node
                if self._version(OURS, position) or self._version(THEIRS, position) or not is_import(old):
                    continue
                ours, theirs = {each.node.loose for each in a.new}, {each.node.loose for each in b.new}
                we_replaced = any(is_alike(old.loose, new) for new in ours - theirs)
                if we_replaced and any(is_alike(old.loose, new) for new in theirs - ours):
                    raise NodeDoubt(a.new[0].node, "both sides replaced the same import")

    @cached_property
    def _is_sorted(self) -> bool:
        """True if the sides mostly keep the imports here sorted. A blank line may restart the order."""
        from merge import insertions

        rises = [
            insertions.import_sort_key(a.node) <= insertions.import_sort_key(b.node)
            for items in self.items.values()
            for a, b in pairwise(items)
            if insertions.is_usually_sorted(a.node)
            and insertions.is_usually_sorted(b.node)
            and b.node.gap.count(b"\n") < 2
        ]
        return sum(rises) >= insertions.SORTED_SHARE * len(rises)

    def _inserted(self, side: int, item: Item) -> list[Pick]:
        """Return the merged nodes for an item that a side added or moved here, with its comments.

        There are none if the other side removed it, or already placed the same item. Raises Doubt if the
        other side added a clashing one.
        """
        position = self.origins.get(item)
        if position is not None:
            if self._version(other(side), position) is None:
                return []
            moved_by_both = position in self.matchings[other(side)].moved
            return [] if moved_by_both and side == THEIRS else self._merge_item(position)
        return [] if self._is_repeat(side, item) else [Pick.only(side, node) for node in item.nodes]

    def _is_repeat(self, side: int, item: Item) -> bool:
        """Record an added item, and return True if the other side already added the same unordered item.

        Raises Doubt if the other side added the same name with other code, or the same statement elsewhere.
        """
        node = item.node
        unordered = is_unordered(node)
        declared = signature(node) if unordered and not is_import(node) and not is_repeatable(node) else None
        if additions.is_named(node) and not (declared and declared.detail):
            unordered, declared = True, Signature(additions.name_of(node), "", ())
        first_side, first = self.added.setdefault(declared or node.loose, (side, item))
        if first_side == side or node.is_comment or not (node.named or node.kind.isalpha()):
            return False
        if unordered and same_items([first], [item]):
            return True
        if declared:
            raise Doubt(f"both sides added {shown(declared.name)}", declared.name)
        raise NodeDoubt(node, "both sides added the same code, in different places")


def _merge_attached(base: list[Node], ours: list[Node], theirs: list[Node]) -> list[Pick]:
    """Merge the comments or attributes that come before, or after, an item. Raises Doubt."""
    if [node.loose for node in base] == [node.loose for node in ours] == [node.loose for node in theirs]:
        return [Pick(*nodes) for nodes in zip(base, ours, theirs, strict=True)]
    # Lines of a comment are one text: edits to neighbouring lines seldom add up to a sentence.
    prose = ([node.loose for node in nodes if node.is_comment] for nodes in (base, ours, theirs))
    if any(is_conflict(*chunk) for chunk in chunks(*prose)):
        if len(base) == len(ours) == len(theirs) == 1:
            return [Pick(base[0], ours[0], theirs[0])]
        texts = [b"\n".join(node.text for node in nodes) for nodes in (base, ours, theirs)]
        if (merged := merge_words(*texts)) not in texts[1:]:
            raise NodeDoubt((ours or theirs)[0], "both sides changed the same comment")
        side, nodes = (OURS, ours) if merged == texts[OURS] else (THEIRS, theirs)
        return [Pick.only(side, node) for node in nodes]
    return combine(*([Item(node) for node in nodes] for nodes in (base, ours, theirs)))


def _agreed(ours: Item, theirs: Item) -> list[Pick]:
    """Return the picks for an item that both sides added identically."""
    return [Pick(None, a, b) for a, b in zip(ours.nodes, theirs.nodes, strict=True)]


def _overlapping(edits: list[SiblingEdit]) -> Iterator[tuple[SiblingEdit, SiblingEdit]]:
    """Yield each pair of our edit and their edit that affect the same base items or insertion point."""
    ours, theirs = ([edit for edit in edits if edit.side == side] for side in (OURS, THEIRS))
    i = j = 0
    while i < len(ours) and j < len(theirs):
        a, b = ours[i], theirs[j]
        if not (a.precedes(b) or b.precedes(a)):
            yield a, b
        i, j = (i + 1, j) if a.old.stop <= b.old.stop else (i, j + 1)


def _all_unordered(items: list[Item]) -> bool:
    """True if every item is a comment or code whose position does not matter, such as an import."""
    return all(item.node.is_comment or is_unordered(item.node) for item in items)


def _is_statement(node: Node) -> bool:
    """True if the node is code whose order matters: not a comment, token, unordered or named member."""
    return node.named and not (node.is_comment or is_unordered(node) or additions.is_named(node))


def _in_table(node: Node) -> bool:
    """True if the node is a direct child of a data literal, such as a list or an array."""
    return bool(node.parent and node.parent.kind in node.source.language.testing.tables)


def _rows(items: list[Item]) -> list[Node]:
    """Return the items' nodes that end in a closing bracket, as a tuple, object or call in a table does."""
    return [item.node for item in items if item.node.named and item.node.text[-1:] in b")]}"]


def _row_shape(row: Node) -> tuple[str, ...]:
    """Return the shape of a table row: for each cell, "keyed" if it has a key and "" if not."""
    while len(row.children) == 1:
        row = row.children[0]
    cells = (each for each in row.children if each.named and not each.is_comment)
    return tuple("keyed" if signature(each) else "" for each in cells)
