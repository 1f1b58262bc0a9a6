"""Aligns sequences, in time close to linear."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, count
from typing import TypeVar

from merge.subsequences import Pattern, equal_ends

T = TypeVar("T")
Pairs = list[tuple[int, int]]

# The exact algorithm is quadratic, so a longer stretch is first cut at the items that occur once.
MAX_CELLS = 25_000_000
MAX_CUTS = 8


def choose(base: T, ours: T, theirs: T) -> T:
    """Three-way pick: return `theirs` if ours is unchanged from the base, and otherwise `ours`."""
    return theirs if ours == base else ours


def is_conflict(base: object, ours: object, theirs: object) -> bool:
    """True if both sides changed the base's value, and in different ways."""
    return base != ours != theirs != base


def padded(key: bytes) -> bytes:
    """Zero-pad the numbers in a sort key, so that they sort by value."""
    return re.sub(rb"\d+", lambda digits: digits[0].zfill(20), key)


def common(a: Sequence[Hashable], b: Sequence[Hashable], cuts: int = MAX_CUTS) -> Pairs:
    """Return the index pairs of a common subsequence of `a` and `b`: the longest, unless they are huge."""
    if not a or not b:
        return []
    head, tail = equal_ends(a, b)
    middle = _common_middle(a[head : len(a) - tail], b[head : len(b) - tail], cuts)
    return [
        *zip(range(head), range(head), strict=True),
        *[(head + i, head + j) for i, j in middle],
        *zip(range(len(a) - tail, len(a)), range(len(b) - tail, len(b)), strict=True),
    ]


def _common_middle(a: Sequence[Hashable], b: Sequence[Hashable], cuts: int) -> Pairs:
    """Return the index pairs of a common subsequence, for sequences with their equal ends trimmed.

    Past `MAX_CELLS`, they are first split at items that are unique in both, at most `cuts` levels deep. If
    they cannot be split, nothing is matched.
    """
    if len(a) * len(b) <= MAX_CELLS:
        return Pattern(a).align(b) if a and b else []
    anchors = rising(unique_pairs(a, b)) if cuts else []
    if not anchors:
        return []
    pairs = list(anchors)
    for xs, ys in gaps(anchors, len(a), len(b)):
        inner = common(a[xs.start : xs.stop], b[ys.start : ys.stop], cuts - 1)
        pairs += [(xs.start + i, ys.start + j) for i, j in inner]
    return sorted(pairs)


def slide_down(pairs: Pairs, a: Sequence[Hashable], b: Sequence[Hashable]) -> Pairs:
    """Shift each run of unmatched items in an alignment to the position that git's diff would choose.

    Among equal items a run could be in several places, and two sides that made the same edit must agree.
    """
    left, right = [i for i, _ in pairs], [j for _, j in pairs]
    _slide(left, a, right, len(b))
    _slide(right, b, left, len(a))
    return list(zip(left, right, strict=True))


def _slide(kept: list[int], items: Sequence[Hashable], others: list[int], others_length: int) -> None:
    """Move each gap in the matched positions `kept` as far down as equal items allow, in place.

    If a gap can line up with a gap in `others`, it stops at the last such position.
    """
    # With these two ends, gap number n lies between the positions n - 1 and n.
    kept.append(len(items))
    kept.append(-1)
    facing = [*others, others_length, -1]
    last, n = len(others), 0
    while n <= last:
        if kept[n] - kept[n - 1] > 1:
            # Going up first joins the gap with any that it can reach there.
            while n and items[kept[n - 1]] == items[kept[n] - 1]:
                kept[n - 1], n = kept[n] - 1, n - 1
            size, opposite = kept[n] - kept[n - 1], None
            while True:
                if facing[n] - facing[n - 1] > 1:
                    opposite = n
                if n == last or items[kept[n - 1] + 1] != items[kept[n]]:
                    break
                kept[n], n = kept[n - 1] + 1, n + 1
            if kept[n] - kept[n - 1] > size:
                continue  # It absorbed another gap, and may now move further up.
            while opposite is not None and n > opposite:
                kept[n - 1], n = kept[n] - 1, n - 1
        n += 1
    del kept[last:]


def unique_pairs(a: Sequence[Hashable], b: Sequence[Hashable]) -> Pairs:
    """Return the index pairs of the items, other than None, that occur exactly once in each sequence."""
    in_a, in_b = _only_places(a), _only_places(b)
    return [(i, in_b[item]) for item, i in in_a.items() if item in in_b]


def _only_places(items: Sequence[Hashable]) -> dict[Hashable, int]:
    """Map each item that occurs exactly once, other than None, to its index."""
    places = dict(zip(items, count()))
    if len(places) < len(items):
        places = {item: places[item] for item, copies in Counter(items).items() if copies == 1}
    places.pop(None, None)
    return places


def rising(pairs: Pairs) -> Pairs:
    """Return the longest subsequence of the sorted `pairs` whose second indexes increase too."""
    # Patience sorting. For each length, `tails` has the smallest second index that ends a chain of that
    # length, and `last` has that pair's index. `before` links each pair to its predecessor.
    tails: list[int] = []
    last: list[int] = []
    before: list[int] = []
    for index, (_, j) in enumerate(pairs):
        length = bisect_left(tails, j)
        before.append(last[length - 1] if length else -1)
        tails[length : length + 1], last[length : length + 1] = [j], [index]
    chain, index = [], last[-1] if last else -1
    while index >= 0:
        chain.append(pairs[index])
        index = before[index]
    return chain[::-1]


def gaps(pairs: Pairs, a_length: int, b_length: int) -> Iterator[tuple[range, range]]:
    """Yield the ranges of unmatched indexes in both sequences, around and between the matched pairs.

    One of the two ranges may be empty.
    """
    x = y = 0
    for i, j in chain(pairs, [(a_length, b_length)]):
        if i > x or j > y:
            yield range(x, i), range(y, j)
        x, y = i + 1, j + 1


def chunks(base: list[T], ours: list[T], theirs: list[T]) -> Iterator[tuple[list[T], list[T], list[T]]]:
    """Split three sequences into (base, ours, theirs) chunks, as diff3 does: unchanged or changed."""
    return cut_at(base, ours, theirs, common(base, ours), common(base, theirs))


def cut_at(
    base: list[T], ours: list[T], theirs: list[T], in_ours: Pairs, in_theirs: Pairs
) -> Iterator[tuple[list[T], list[T], list[T]]]:
    """Yield (base, ours, theirs) chunks, as diff3 does: runs that both sides kept, and what lies between.

    `in_ours` and `in_theirs` are the index pairs that align the base with each side.
    """
    places = dict(in_theirs)
    kept = [(i, j, places[i]) for i, j in in_ours if i in places]
    run_start = x = y = z = 0
    for i, j, k in kept:
        if i != x or j != y or k != z:
            if run := base[run_start:x]:
                yield run, run, run
            yield base[x:i], ours[y:j], theirs[z:k]
            run_start = i
        x, y, z = i + 1, j + 1, k + 1
    if run := base[run_start:x]:
        yield run, run, run
    if (x, y, z) != (len(base), len(ours), len(theirs)):
        yield base[x:], ours[y:], theirs[z:]
