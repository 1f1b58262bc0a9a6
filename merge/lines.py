"""The line merge of a file that is then checked by its syntax. It follows git's rules, in this process."""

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
    def __init__(self, base: bytes, ours: bytes, theirs: bytes, union: bool = False) -> None:
        """With `union`, both sides' lines are kept where they would conflict."""
        self.union = union
        old, mine, other = map(_lines, (base, ours, theirs))
        self.chunks = list(cut_at(old, mine, other, _aligned(old, mine), _aligned(old, other)))
        self.clean = union or not any(map(_conflicts, self.chunks))
        self._newline = b"\r\n" if b"\r\n" in ours else b"\n"

    @property
    def text(self) -> bytes:
        """The merge, with markers around each conflict."""
        lines = []
        for chunk in self.chunks:
            lines += self._both(*chunk[1:]) if _conflicts(chunk) else choose(*chunk)
        return b"".join(lines)

    def _both(self, mine: list[bytes], other: list[bytes]) -> list[bytes]:
        """The lines that both sides have at the start or the end are written once, outside any markers."""
        head, tail = equal_ends(mine, other)
        first, second = mine[head : len(mine) - tail], other[head : len(other) - tail]
        if self.union:
            inner = [*_ended(first, self._newline), *second] if second else first
        else:
            inner = _marked(first, second, self._newline)
        return [*mine[:head], *inner, *mine[len(mine) - tail :]]

    def narrowed(self) -> tuple[bytes, ...]:
        """The three versions with every change that merges by line made in all of them."""
        settled = [chunk if _conflicts(chunk) else (choose(*chunk),) * 3 for chunk in self.chunks]
        return tuple(b"".join(line for chunk in settled for line in chunk[own]) for own in range(3))

    def regions(self) -> list[ConflictRegion]:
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
    """A line merge with markers around each change that mentions `name`, or around all if none does."""
    parts = list(chunks(*map(_lines, (base, ours, theirs))))
    blamed = [
        mine != other and bool(name and find_word(b"".join(mine + other), name)) for _, mine, other in parts
    ]
    mark_all = not any(blamed)
    newline = b"\r\n" if b"\r\n" in ours else b"\n"
    lines = []
    for (old, mine, other), at_fault in zip(parts, blamed, strict=True):
        if mine == other or not (at_fault or mark_all or old not in (mine, other)):
            lines += choose(old, mine, other)
        else:
            lines += _marked(mine, other, newline)
    return b"".join(lines)


def _lines(text: bytes) -> list[bytes]:
    """The lines with their endings. As in git, only a line feed ends one."""
    *ended, rest = text.split(b"\n")
    return [line + b"\n" for line in ended] + [rest] * bool(rest)


def _aligned(old: list[bytes], new: list[bytes]) -> Pairs:
    # Compared in this order, two lines that changed places are aligned as git aligns them.
    return slide_down([(i, j) for j, i in common(new, old)], old, new)


def _conflicts(chunk: Chunk) -> bool:
    old, mine, other = chunk
    return old != mine != other != old


def _marked(mine: list[bytes], other: list[bytes], newline: bytes) -> list[bytes]:
    return _ended([b"<<<<<<< ours", *mine, b"=======", *other, b">>>>>>> theirs"], newline)


def _ended(lines: list[bytes], newline: bytes) -> list[bytes]:
    return [line if line.endswith(b"\n") else line + newline for line in lines]
