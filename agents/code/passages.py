"""Chosen lines of a tree's files, as an agent is shown them."""

from collections.abc import Iterable
from functools import cache
from itertools import groupby
from typing import NamedTuple

from agents.code.excerpts import clip_line, counted
from agents.code.index.snapshot import IndexedTree
from agents.code.index.symbols import CONTAINERS, enclosing
from agents.text import printable

SMALL_GAP = 2
"""So few lines cost less to show than to ask for."""
GAP = "…"
NEIGHBOURS = 4


class Passage(NamedTuple):
    """Some line numbers of one file, counted from 1."""

    path: str
    lines: tuple[int, ...]

    @classmethod
    def span(cls, path: str, start: int, end: int) -> "Passage":
        """Create a passage of the lines from `start` to `end`, both included."""
        return cls(path, tuple(range(start, end + 1)))


def around(snapshot: IndexedTree, path: str, line: int, reach: int = 25) -> Passage:
    """Return the passage of the function that contains `line`, up to `reach` lines either way.

    Outside any function, it is a few lines on each side.
    """
    symbol = enclosing(snapshot.symbols([path])[path], line)
    if not symbol or symbol.kind in CONTAINERS:
        return Passage.span(path, line - NEIGHBOURS, line + NEIGHBOURS)
    return Passage(
        path, (symbol.line, *range(max(symbol.start, line - reach), min(symbol.end, line + reach) + 1))
    )


class SourcePassages:
    """Collects passages and formats them by file, showing each line once."""

    def __init__(self, snapshot: IndexedTree) -> None:
        self.chosen: dict[str, set[int]] = {}
        self._lines = cache(lambda path: snapshot.text(path).lines)

    def add(self, passages: Iterable[Passage], room: int) -> None:
        """Add each passage in turn, skipping any that would take the total text over `room` characters."""
        sizes = {path: len(self._text(path, lines)) for path, lines in self.chosen.items()}
        for path, lines in passages:
            wanted = self.chosen.get(path, set()) | {n for n in lines if 0 < n <= len(self._lines(path))}
            size = len(self._text(path, wanted))
            if wanted and sum(sizes.values()) - sizes.get(path, 0) + size <= room:
                self.chosen[path], sizes[path] = wanted, size

    @property
    def texts(self) -> list[str]:
        """The chosen lines formatted with line numbers, one text for each file."""
        return [self._text(path, lines) for path, lines in self.chosen.items()]

    @property
    def size(self) -> int:
        """The total length of the formatted texts, in characters."""
        return sum(map(len, self.texts))

    def _text(self, path: str, chosen: set[int]) -> str:
        """Format a file's chosen lines under a heading. Small gaps are filled, and larger ones marked."""
        lines = self._lines(path)
        rows = [f"{printable(path)} ({counted(len(lines), 'line')})"]
        span = range(min(chosen, default=1), max(chosen, default=0) + 1)
        for is_chosen, group in groupby(span, chosen.__contains__):
            numbers = list(group)
            shown = is_chosen or len(numbers) <= SMALL_GAP
            rows += [f"{n}|{clip_line(lines[n - 1])}" for n in numbers] if shown else [GAP]
        return "\n".join(rows)
