"""An in-process three-way line merge that follows git's rules, for files that are then checked by syntax."""

from typing import NamedTuple

from merge.diff import Pairs, choose, chunks, common, cut_at, slide_down
from merge.names import find_word
from merge.subsequences import equal_ends

# As in git, conflicts with no more lines than this between them are one conflict.
MAX_LINES_BETWEEN = 3

Chunk = tuple[list[bytes], list[bytes], list[bytes]]


class ConflictRegion(NamedTuple):
    """Where one conflict is in each version, in bytes."""

    base: range
    ours: range
    theirs: range


class LineMerge:
    """A three-way merge by line. `clean` says whether it has no conflicts."""

    def __init__(self, base: bytes, ours: bytes, theirs: bytes, union: bool = False) -> None:
        """Align both sides with the base by line. With `union`, a conflict keeps both sides' lines."""
        self.union = union
        old, mine, other = map(_lines, (base, ours, theirs))
        self.chunks = list(cut_at(old, mine, other, _aligned(old, mine), _aligned(old, other)))
        self.clean = union or not any(map(_conflicts, self.chunks))
        self._newline = b"\r\n" if b"\r\n" in ours else b"\n"

    @property
    def text(self) -> bytes:
        """The merged text, with markers around each conflict."""
        lines = []
        for chunk in self.chunks:
            lines += self._both(*chunk[1:]) if _conflicts(chunk) else choose(*chunk)
        return b"".join(lines)

    def _both(self, mine: list[bytes], other: list[bytes]) -> list[bytes]:
        """Return both sides' lines for one conflict: between markers, or concatenated for a union.

        Lines that both sides share at the start or the end are written once, outside the markers.
        """
        head, tail = equal_ends(mine, other)
        first, second = mine[head : len(mine) - tail], other[head : len(other) - tail]
        if self.union:
            inner = [*_ended(first, self._newline), *second] if second else first
        else:
            inner = _marked(first, second, self._newline)
        return [*mine[:head], *inner, *mine[len(mine) - tail :]]

    def narrowed(self) -> tuple[bytes, ...]:
        """Return the three texts with every clean change applied to all, so only the conflicts differ."""
        settled = [chunk if _conflicts(chunk) else (choose(*chunk),) * 3 for chunk in self.chunks]
        return tuple(b"".join(line for chunk in settled for line in chunk[own]) for own in range(3))

    def regions(self) -> list[ConflictRegion]:
        """Return each conflict's byte ranges in the three versions, joining conflicts that are close."""
        regions: list[ConflictRegion] = []
        starts, between = [0, 0, 0], 0
        for chunk in self.chunks:
            ends = [start + sum(map(len, lines)) for start, lines in zip(starts, chunk, strict=True)]
            if _conflicts(chunk):
                if regions and between <= MAX_LINES_BETWEEN:
                    starts = [span.start for span in regions.pop()]
                regions.append(ConflictRegion(*map(range, starts, ends)))
            between = 0 if _conflicts(chunk) else between + max(map(len, chunk))
            starts = ends
        return regions


def mark_conflicts(base: bytes, ours: bytes, theirs: bytes, name: bytes = b"") -> bytes:
    """Merge by line, forcing conflict markers around each change that mentions `name`.

    If none does, every difference between the sides is marked. Real conflicts are always marked.
    """
    parts = list(chunks(*map(_lines, (base, ours, theirs))))
    blamed = [
        mine != other and bool(name and find_word(b"".join(mine + other), name)) for _, mine, other in parts
    ]
    mark_all = not any(blamed)
    newline = b"\r\n" if b"\r\n" in ours else b"\n"
    lines = []
    for (old, mine, other), at_fault in zip(parts, blamed, strict=True):
        if mine != other and (at_fault or mark_all or old not in (mine, other)):
            lines += _marked(mine, other, newline)
        else:
            lines += choose(old, mine, other)
    return b"".join(lines)


def _lines(text: bytes) -> list[bytes]:
    """Split text into lines that keep their endings. As in git, only a line feed ends a line."""
    *ended, rest = text.split(b"\n")
    lines = [line + b"\n" for line in ended]
    if rest:
        lines.append(rest)
    return lines


def _aligned(old: list[bytes], new: list[bytes]) -> Pairs:
    """Return the index pairs of the lines that are unchanged from `old` to `new`, as git aligns them."""
    # Compared in this order, two lines that changed places are aligned as git aligns them.
    return slide_down([(i, j) for j, i in common(new, old)], old, new)


def _conflicts(chunk: Chunk) -> bool:
    """True if both sides changed this chunk, in different ways."""
    old, mine, other = chunk
    return old != mine != other != old  # `is_conflict`, inlined because this runs for every chunk


def _marked(mine: list[bytes], other: list[bytes], newline: bytes) -> list[bytes]:
    """Return our lines and their lines between git's conflict markers."""
    return _ended([b"<<<<<<< ours", *mine, b"=======", *other, b">>>>>>> theirs"], newline)


def _ended(lines: list[bytes], newline: bytes) -> list[bytes]:
    """Return the lines with `newline` added to any that lacks a line ending."""
    return [line if line.endswith(b"\n") else line + newline for line in lines]
