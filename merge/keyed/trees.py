"""Merges three trees of entries. It descends only where both sides changed."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from textwrap import dedent

from merge.diff import choose, chunks, is_conflict
from merge.errors import Doubt
from merge.keyed.dependence import check_item
from merge.keyed.entries import KeyedEntry, loose
from merge.keyed.matching import Children, children_by_identity
from merge.keyed.order import Order, label
from merge.layout import merge_whitespace
from merge.syntax import WORD


def merge_entries(base: KeyedEntry, ours: KeyedEntry, theirs: KeyedEntry) -> KeyedEntry:
    """Three-way merge an entry of a data file, recursing where both sides changed.

    If only one side changed its text, that side's entry is returned. Raises Doubt on a conflict.
    """
    old_text, our_text, their_text = base.text, ours.text, theirs.text
    if old_text == our_text:
        return theirs
    if their_text in (old_text, our_text):
        return ours
    if _shape(ours) == _shape(theirs) != _shape(base) and not (base.value or base.members):
        return _both_added(ours, theirs)
    if _shape(base) == _shape(ours) == _shape(theirs) and not _is_value(ours):
        if base.is_item:
            check_item(base, ours, theirs)
        return _merge_parents(base, ours, theirs)
    return _merge_values(base, ours, theirs)


def _shape(entry: KeyedEntry) -> tuple[str, bool]:
    """Return an entry's kind, and whether commas separate its children."""
    return entry.kind, entry.commas


def _is_value(entry: KeyedEntry) -> bool:
    """True if the entry merges as a whole: a scalar, a comment, or a one-line ordered list of scalars."""
    is_short_list = entry.kind == "list" and entry.commas and entry.ordered and entry.indent is None
    return entry.kind in ("value", "comment") or (
        is_short_list and not any(c.children for c in entry.children)
    )


def content(entry: KeyedEntry) -> Hashable:
    """Return a comparable form of an entry's keys, values and comments that ignores layout."""
    if entry.kind in ("value", "comment"):
        first, _, rest = entry.value.decode("latin-1").partition("\n")
        return entry.key, first, dedent(rest)
    return loose(entry.head), tuple((content(child), loose(child.tail)) for child in entry.children)


def _merge_values(base: KeyedEntry, ours: KeyedEntry, theirs: KeyedEntry) -> KeyedEntry:
    """Merge an entry as one value: take the side that changed more than layout, or else merge by line.

    Raises Doubt if both changed the same lines, or both changed an entry that is not a plain value.
    """
    old, mine, other = map(content, (base, ours, theirs))
    if mine == other:
        return max(ours, theirs, key=lambda entry: entry.text)
    if old in (mine, other):
        return theirs if old == mine else ours
    if not base.kind == ours.kind == theirs.kind == "value":
        raise _changed_both(ours)
    return replace(ours, head=_merge_text(base.head, ours.head, theirs.head, ours))


def _changed_both(entry: KeyedEntry) -> Doubt:
    """Build the Doubt for an entry that both sides changed."""
    return Doubt(f"both sides changed {label(entry)}", entry.key or b"")


def _merge_text(base: bytes, ours: bytes, theirs: bytes, owner: KeyedEntry) -> bytes:
    """Three-way merge a piece of an entry's text by line. Raise Doubt about `owner` on a conflict.

    Unless `owner` is a value, a change of whitespace alone gives way to the other side's change.
    """
    if base in (ours, theirs) or ours == theirs:
        return choose(base, ours, theirs)
    old, mine, other = (text.split() for text in (base, ours, theirs))
    if owner.kind != "value":
        if mine == other:
            return merge_whitespace(base, ours, theirs) or b""
        if old in (mine, other):
            return theirs if old == mine else ours
    lines: list[bytes] = []
    for old, mine, other in chunks(*(text.split(b"\n") for text in (base, ours, theirs))):
        if is_conflict(old, mine, other):
            raise _changed_both(owner)
        lines += choose(old, mine, other)
    return b"\n".join(lines)


def _both_added(ours: KeyedEntry, theirs: KeyedEntry) -> KeyedEntry:
    """Merge two entries that the sides added under one key: take one if they differ only in layout.

    Otherwise the children of an unordered collection are combined. Raises Doubt for any other difference.
    """
    if content(ours) == content(theirs):
        return max(ours, theirs, key=lambda entry: entry.text)
    is_whole = _is_value(ours) or ours.whole or ours.ordered
    if is_whole or _shape(ours) != _shape(theirs) or not _same_head(ours, theirs):
        raise Doubt(f"both sides added {label(ours)}, with different values", ours.key or b"")
    empty = replace(min(ours, theirs, key=lambda each: (each.foot, each.head)), children=[])
    return _merge_parents(empty, ours, theirs)


def _same_head(ours: KeyedEntry, theirs: KeyedEntry) -> bool:
    """True if two entries' heads have the same words, ignoring case, quotes and punctuation."""
    return WORD.findall(ours.head.lower()) == WORD.findall(theirs.head.lower())


def _merge_parents(base: KeyedEntry, ours: KeyedEntry, theirs: KeyedEntry) -> KeyedEntry:
    """Merge a collection that both sides changed: its children, their order, whitespace and commas.

    Raises Doubt on a conflict, such as a child that one side removed and the other changed.
    """
    indent = merge_whitespace(*(each.indent if each.children else None for each in (base, ours, theirs)))
    versions = children_by_identity(
        [[child.reindented(each.indent, indent) for child in each.children] for each in (base, ours, theirs)]
    )
    _check_removals(*versions)
    ids = Order(replace(ours, ordered=ours.ordered or theirs.ordered), *versions).ids()
    leads = _Leads(versions, indent)
    children = [
        replace(_merge_child(*(version.get(id_) for version in versions)), lead=lead)
        for id_, lead in zip(ids, leads.of(ids), strict=True)
    ]
    head = _merge_text(base.head, ours.head, theirs.head, ours)
    foot = _merge_text(base.foot, ours.foot, theirs.foot, ours)
    merged = replace(ours, head=head, children=children, foot=foot, indent=indent)
    if merged.commas and merged.members:
        for member in merged.members:
            member.comma = member.comma or b","
        if not choose(*(bool(each.members and each.members[-1].comma) for each in (base, ours, theirs))):
            merged.members[-1].comma = b""
    elif merged.commas and not children:
        merged.foot = foot.lstrip()
    return merged


def _check_removals(base: Children, ours: Children, theirs: Children) -> None:
    """Raise Doubt if one side removed a child that the other side changed."""
    for id_, old in base.items():
        kept = [side[id_] for side in (ours, theirs) if id_ in side]
        if len(kept) == 1 and (content(old), loose(old.tail)) != (content(kept[0]), loose(kept[0].tail)):
            raise Doubt(f"one side removed {label(old)}, which the other changed", old.key or b"")


def _merge_child(base: KeyedEntry | None, ours: KeyedEntry | None, theirs: KeyedEntry | None) -> KeyedEntry:
    """Merge one child and its trailing comment. If only one side has the child, return that."""
    if ours is None or theirs is None:
        only = ours or theirs
        assert only
        return only
    merged = merge_entries(base, ours, theirs) if base else _both_added(ours, theirs)
    tail = _merge_text(base.tail if base else b"", ours.tail, theirs.tail, replace(ours, kind="comment"))
    return replace(merged, tail=tail)


class _Leads:
    """Chooses the whitespace before each child of a merged entry."""

    def __init__(self, versions: Sequence[Children], indent: bytes | None) -> None:
        """Record the whitespace between neighbouring children in each version, and derive defaults."""
        # For each version, the whitespace by pair of neighbouring ids. None comes before the first child.
        self.between = [
            {pair: version[pair[1]].lead for pair in pairwise([None, *version])} for version in versions
        ]
        self.before: dict[Hashable, bytes] = {}
        self.after: dict[Hashable, bytes] = {}
        inner: list[tuple[Hashable, bytes]] = []
        for leads in self.between:
            for (first, second), lead in leads.items():
                if first is not None:
                    self.after[first], self.before[second] = lead, lead
                    inner.append((second, lead))
        self.entries = {id_: entry for version in versions for id_, entry in version.items()}
        self.first = merge_whitespace(*(next(iter(leads.values()), None) for leads in self.between)) or b""
        sections = (lead for id_, lead in inner if self.entries[id_].kind == "section")
        self.between_sections = next(sections, b"\n\n")
        inline = inner[0][1] if inner else b" "
        self.usual = inline if indent is None else b"\n" + indent

    def of(self, ids: list[Hashable]) -> Iterator[bytes]:
        """Yield the whitespace to put before each of these children, reusing the versions' where it can."""
        for first, second in pairwise([None, *ids]):
            known = merge_whitespace(*(leads.get((first, second)) for leads in self.between))
            yield self._new(first, second) if known is None else known

    def _new(self, first: Hashable, second: Hashable) -> bytes:
        """Choose the whitespace between two children that are neighbours in no version.

        Except before a section, there is a blank line only if both children had one on that side.
        """
        entry = self.entries[second]
        if entry.kind == "section" and first is not None:
            return self.before.get(second) or self.between_sections
        leads = [self.first] if first is None else [self.before.get(second), self.after.get(first)]
        known = [lead for lead in leads if lead is not None] or [self.usual]
        lead = min(known, key=lambda each: (b"\n" not in each, each.count(b"\n")))
        if b"\n" not in entry.lead or (first is None and b"\n" not in lead):
            return lead
        return lead.rpartition(b"\n")[0] + entry.lead[entry.lead.rindex(b"\n") :]
