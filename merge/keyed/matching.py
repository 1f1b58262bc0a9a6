"""Finds which children of an entry are the same child in the base, ours and theirs."""

from collections import Counter
from collections.abc import Hashable, Sequence

from rapidfuzz.distance import Indel

from merge.diff import Pairs, common, gaps
from merge.keyed.entries import KeyedEntry, loose
from merge.matching import REACH, SAMPLE_BYTES

SIMILAR = 0.6
MAX_COMPARED = 10_000

Children = dict[Hashable, KeyedEntry]
"""The children of one version in order, each under an id that it has in the other versions too."""


def children_by_identity(versions: Sequence[list[KeyedEntry]]) -> list[Children]:
    """Give the children in base, ours and theirs ids that are equal for the same child in each.

    Children match by key or, without a unique key, by content, position and similarity.
    """
    counts = [Counter(entry.key for entry in entries) for entries in versions]
    unusable = {None} | {key for count in counts for key in count if count[key] > 1}
    base, *sides = (_numbered(entries, unusable) for entries in versions)
    return [base, *(_follow_edits(base, _follow_repeats(base, side), unusable) for side in sides)]


def similarity(first: KeyedEntry, second: KeyedEntry) -> float:
    """Return how similar the starts of two entries' texts are, from 0 to 1."""
    return Indel.normalized_similarity(first.text[:SAMPLE_BYTES], second.text[:SAMPLE_BYTES])


def alike(gone: list[KeyedEntry], added: list[KeyedEntry]) -> Pairs:
    """Pair removed entries with similar added ones, best match first. Return the index pairs."""
    scored = []
    texts = [entry.text[:SAMPLE_BYTES] for entry in added] if gone else []
    for i, old in enumerate(gone):
        middle = i * len(added) // len(gone)
        reach = max(REACH, MAX_COMPARED // len(gone))
        near = range(max(0, middle - reach), min(len(added), middle + reach + 1))
        text = old.text[:SAMPLE_BYTES]
        scored += [
            (-Indel.normalized_similarity(text, texts[j]), i, j) for j in near if old.kind == added[j].kind
        ]
    pairs: dict[int, int] = {}
    taken = set()
    for cost, i, j in sorted(scored):
        if -cost >= SIMILAR and i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return sorted(pairs.items())


def _numbered(entries: list[KeyedEntry], unusable: set[bytes | None]) -> Children:
    """Index entries by (key, occurrence number), using the content where the key is `unusable`."""
    seen: Counter[Hashable] = Counter()
    children: Children = {}
    for entry in entries:
        name = (entry.kind, loose(entry.text)) if entry.key in unusable else entry.key
        children[name, seen[name]] = entry
        seen[name] += 1
    return children


def _name(id_: Hashable) -> Hashable:
    """Return the key or content part of a child's id, without its occurrence number."""
    assert isinstance(id_, tuple)
    name: Hashable = id_[0]
    return name


def _follow_repeats(base: Children, side: Children) -> Children:
    """Return the side's children with identical ones matched to the base's by position.

    Occurrence numbers alone would be wrong if the side added or removed the first of them.
    """
    old, new = [*base], [*side]
    counts = Counter(map(_name, old)) | Counter(map(_name, new))
    if len(counts) == counts.total():
        return side
    pairs = common([*map(_name, old)], [*map(_name, new)])
    placed = {new[j]: old[i] for i, j in pairs}
    for xs, ys in gaps(pairs, len(old), len(new)):
        seen: Counter[Hashable] = Counter()
        for j in ys:
            if counts[name := _name(new[j])] > 1:
                seen[name] += 1
                placed[new[j]] = name, xs.start, seen[name]
    return {placed.get(id_, id_): entry for id_, entry in side.items()}


def _follow_edits(base: Children, side: Children, unusable: set[bytes | None]) -> Children:
    """Return the side's children, giving each edited keyless child the id of its similar base child."""
    old, new = [*base], [*side]
    renamed: dict[Hashable, Hashable] = {}
    for xs, ys in gaps(common(old, new), len(old), len(new)):
        gone = [old[i] for i in xs if old[i] not in side and base[old[i]].key in unusable]
        added = [new[j] for j in ys if new[j] not in base]
        pairs = alike([base[id_] for id_ in gone], [side[id_] for id_ in added])
        renamed |= {added[j]: gone[i] for i, j in pairs}
    return {renamed.get(id_, id_): entry for id_, entry in side.items()}
