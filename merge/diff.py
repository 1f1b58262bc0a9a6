"""Aligns sequences, in time close to linear."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, count
from typing import TypeVar

from rapidfuzz.distance import Indel

T = TypeVar("T")
Pairs = list[tuple[int, int]]

# The exact algorithm is quadratic, so a longer stretch is first cut at the items that occur once.
MAX_CELLS = 4_000_000
MAX_CUTS = 8


def choose(base: T, ours: T, theirs: T) -> T:
    """The value of the side that changed it; ours, if both did."""
    return theirs if ours == base else ours


def padded(key: bytes) -> bytes:
    """Sorts the numbers in a key by their values."""
    return re.sub(rb"\d+", lambda digits: digits[0].zfill(20), key)


def common(a: Sequence[Hashable], b: Sequence[Hashable], cuts: int = MAX_CUTS) -> Pairs:
    """The positions of a long common subsequence."""
    if not a or not b:
        return []
    if len(a) * len(b) <= MAX_CELLS or a == b:
        numbers = dict(zip(chain(a, b), count()))
        left, right = ([*map(numbers.__getitem__, each)] for each in (a, b))
        pairs: Pairs = []
        for i, j, size in Indel.editops(left, right).as_matching_blocks():
            pairs += zip(range(i, i + size), range(j, j + size), strict=True)
        return pairs
    anchors = rising(unique_pairs(a, b)) if cuts else []
    if not anchors:
        return _equal_ends(a, b)
    pairs = list(anchors)
    for xs, ys in gaps(anchors, len(a), len(b)):
        inner = common(a[xs.start : xs.stop], b[ys.start : ys.stop], cuts - 1)
        pairs += [(xs.start + i, ys.start + j) for i, j in inner]
    return sorted(pairs)


def _equal_ends(a: Sequence[Hashable], b: Sequence[Hashable]) -> Pairs:
    shorter = min(len(a), len(b))
    head = next((i for i in range(shorter) if a[i] != b[i]), shorter)
    tail = next((i for i in range(shorter - head) if a[-1 - i] != b[-1 - i]), shorter - head)
    return [(i, i) for i in range(head)] + [(len(a) - i, len(b) - i) for i in range(tail, 0, -1)]


def unique_pairs(a: Sequence[Hashable], b: Sequence[Hashable]) -> Pairs:
    """The positions of each item, other than None, that occurs once in `a` and once in `b`."""
    in_a, in_b = _only_places(a), _only_places(b)
    return [(i, in_b[item]) for item, i in in_a.items() if item in in_b]


def _only_places(items: Sequence[Hashable]) -> dict[Hashable, int]:
    places = dict(zip(items, count()))
    if len(places) < len(items):
        places = {item: places[item] for item, copies in Counter(items).items() if copies == 1}
    places.pop(None, None)
    return places


def rising(pairs: Pairs) -> Pairs:
    """The most pairs that do not cross. `pairs` is sorted."""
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
    """The stretches between pairs, where at least one of the sequences has something."""
    x = y = 0
    for i, j in chain(pairs, [(a_length, b_length)]):
        if i > x or j > y:
            yield range(x, i), range(y, j)
        x, y = i + 1, j + 1


def chunks(base: list[T], ours: list[T], theirs: list[T]) -> Iterator[tuple[list[T], list[T], list[T]]]:
    """The three sequences, cut at each item that both sides kept. Such an item is a chunk of its own."""
    in_theirs = dict(common(base, theirs))
    kept = [(i, j, in_theirs[i]) for i, j in common(base, ours) if i in in_theirs]
    x = y = z = 0
    for i, j, k in [*kept, (len(base), len(ours), len(theirs))]:
        if (i, j, k) != (x, y, z):
            yield base[x:i], ours[y:j], theirs[z:k]
        if i < len(base):
            yield [base[i]], [ours[j]], [theirs[k]]
        x, y, z = i + 1, j + 1, k + 1
