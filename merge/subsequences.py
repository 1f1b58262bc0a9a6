"""Longest common subsequences, by Hyyrö's bit-parallel algorithm on Python's integers.

RapidFuzz has these too, but importing it would take a fifth of the merge driver's time.
"""

from collections.abc import Hashable, Sequence


def equal_ends(a: Sequence[Hashable], b: Sequence[Hashable]) -> tuple[int, int]:
    """Return the lengths of two sequences' common prefix and common suffix, which do not overlap."""
    shorter, head, tail = min(len(a), len(b)), 0, 0
    while head < shorter and a[head] == b[head]:
        head += 1
    while tail < shorter - head and a[-1 - tail] == b[-1 - tail]:
        tail += 1
    return head, tail


class Pattern:
    """A sequence, indexed for finding its longest common subsequence with others."""

    def __init__(self, items: Sequence[Hashable]) -> None:
        """Index the sequence: map each distinct item to a bit mask of its positions."""
        self.items = items
        places: dict[Hashable, int] = {}
        for position, item in enumerate(items):
            places[item] = places[item] | 1 << position if item in places else 1 << position
        self._places = places

    def _rows(self, other: Sequence[Hashable]) -> list[int]:
        """Compute the longest-common-subsequence table, as one bit vector for each prefix of `other`.

        Bit i is clear where item i lengthens the common subsequence.
        """
        row = full = (1 << len(self.items)) - 1
        rows, places = [row], self._places
        for item in other:
            if matches := row & places.get(item, 0):
                row = ((row + matches) | (row - matches)) & full
            rows.append(row)
        return rows

    def similarity(self, other: Sequence[Hashable]) -> float:
        """Return twice the longest common subsequence's length over the total length, from 0 to 1."""
        total = len(self.items) + len(other)
        return 2 * (len(self.items) - self._rows(other)[-1].bit_count()) / total if total else 1.0

    def align(self, other: Sequence[Hashable]) -> list[tuple[int, int]]:
        """Return the index pairs of a longest common subsequence of this sequence and `other`."""
        rows, pairs = self._rows(other), []
        i, j = len(self.items) - 1, len(other) - 1
        while i >= 0 and j >= 0:
            bit = 1 << i
            if rows[j + 1] & bit:
                i -= 1
                continue
            if rows[j] & bit:
                pairs.append((i, j))
                i -= 1
            j -= 1
        return pairs[::-1]
