"""The functions that a task is likely about: by its words, names and stack frames."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from agents.code.index.snapshot import IndexedTree
from agents.code.index.symbols import CONTAINERS, Symbol
from agents.code.passages import Passage
from agents.code.ranking import hints
from agents.code.ranking.clues import CandidateFile, Clues
from agents.project.paths import FileKind, kind_of

FILES = 12
WHOLE_CHARACTERS = 3600
PART_CHARACTERS = 1600
MAX_FUNCTIONS = 1500
DOCSTRING_LINES = 3
CALLERS = 4
FAR_BEHIND = 6
"""The largest penalty for a file's score. Beyond it, the score only shows the task's words are absent."""

WEIGHTS = {
    "file": 0.3,
    "words": 2.5,
    "name": 1.5,
    "named": 2.0,
    "frame": 2.5,
    "line": 30.0,
    "used": 1.2,
}
FILE_WEIGHTS = hints.WEIGHTS | {"call": 2.0}
"""Also boosts functions that the issue calls: a test will call them, though the fault often lies deeper."""
_POINTERS = {"line": "line", "failure": "frame", "frame": "frame", "mention": "frame"}
_FUNCTIONS = ("function", "method")
_DOCSTRING = re.compile(r'''(?s):[ \t]*(?:#[^\n]*)?\n\s*[rRuU]?("""|\'\'\')(.*?)\1''')
_WORD = re.compile(r"[\w$]+")


@dataclass(eq=False)
class RankedFunction:
    """A function or a constant, or one part of a long one."""

    path: str
    symbol: Symbol
    lines: list[int]
    text: str
    headings: list[int]
    """The numbers of the lines that declare it and its enclosing classes or modules."""
    signals: dict[str, float] = field(default_factory=dict)

    @property
    def score(self) -> float:
        """The weighted sum of the function's signals. Higher means more likely to be at fault."""
        return sum(WEIGHTS[signal] * value for signal, value in self.signals.items())

    @property
    def passage(self) -> Passage:
        """The lines to show for the function: its own, and the headings of what encloses it."""
        return Passage(self.path, (*self.headings, *self.lines))

    def note(self, signal: str, strength: float) -> None:
        """Raise a signal to `strength`, unless it is already higher."""
        self.signals[signal] = max(self.signals.get(signal, 0), strength)


def rank_files(clues: Clues, count: int = hints.EXAMINED) -> list[CandidateFile]:
    """Rank the `count` likeliest files, and return those that are source code or have a commented line."""
    ranked = hints.rank(clues, count, FILE_WEIGHTS)
    return [each for each in ranked if kind_of(each.path) == FileKind.SOURCE or "line" in each.signals]


def rank_functions(clues: Clues, files: Sequence[CandidateFile]) -> list[RankedFunction]:
    """Score the functions and values in the first few ranked `files`, and return them, likeliest first.

    Each is scored by its file's rank, the task's words, names and stack frames, and use by the top functions.
    """
    suspects: list[RankedFunction] = []
    for file in files[:FILES]:
        found = list(_suspects_in(clues.snapshot, file.path))
        behind = hints.score(file, FILE_WEIGHTS) - hints.score(files[0], FILE_WEIGHTS)
        for suspect in found:
            suspect.signals["file"] = max(behind, -FAR_BEHIND)
            _note_reasons(suspect, file)
        suspects += found
    _scale(suspects, "words", [clues.relevance.of_code(f"{s.symbol.qualified} {s.text}") for s in suspects])
    _scale(suspects, "name", [clues.relevance.of_name(s.symbol) for s in suspects])
    _note_uses(sorted(suspects, key=lambda each: -each.score)[:CALLERS], suspects)
    return sorted(suspects, key=lambda each: -each.score)


def _suspects_in(snapshot: IndexedTree, path: str) -> Iterator[RankedFunction]:
    """Yield a file's functions and values as unscored ranking candidates, splitting long ones into parts.

    Each line goes to one candidate at most. Definitions in a `tests` module are left out.
    """
    symbols = snapshot.symbols([path])[path]
    lines = snapshot.text(path).lines if symbols else []
    units = [
        s for s in symbols if s.kind in _FUNCTIONS or s.kind in ("constant", "variable", "field", "macro")
    ]
    units = [s for s in units if s.parent.partition(".")[0] != "tests"][:MAX_FUNCTIONS]
    containers = [s for s in symbols if s.kind in CONTAINERS]
    taken: set[int] = set()
    # A short function holds those inside it. A long one keeps only the lines that they leave.
    is_long = {s: _size(lines, _code_lines(lines, s)) > WHOLE_CHARACTERS for s in units}
    for symbol in sorted(units, key=lambda s: (is_long[s], (s.end - s.start) * (1 if is_long[s] else -1))):
        own = [number for number in _code_lines(lines, symbol) if number not in taken]
        taken.update(range(symbol.start, symbol.end + 1))
        headings = [s.line for s in (*containers, symbol) if s.start <= symbol.start and symbol.end <= s.end]
        for part in _parts(lines, own):
            yield RankedFunction(path, symbol, part, "\n".join(lines[n - 1] for n in part), headings)


def _code_lines(lines: list[str], symbol: Symbol) -> list[int]:
    """Return a symbol's line numbers, leaving out the middle of a long Python docstring."""
    numbers = range(symbol.start, min(symbol.end, len(lines)) + 1)
    text = "\n".join(lines[symbol.start - 1 : symbol.end])
    if not (docstring := _DOCSTRING.search(text)):
        return list(numbers)
    first, last = (symbol.start + text.count("\n", 0, at) for at in docstring.span(2))
    return [number for number in numbers if not first + DOCSTRING_LINES <= number < last]


def _parts(lines: list[str], numbers: list[int]) -> Iterator[list[int]]:
    """Yield the line numbers whole if their text is short, or else in chunks, ideally cut at blank lines."""
    if _size(lines, numbers) > WHOLE_CHARACTERS:
        start = size = 0
        for at, number in enumerate(numbers):
            size += _size(lines, [number])
            if size > PART_CHARACTERS * (1.5 if lines[number - 1].strip() else 1):
                yield numbers[start : at + 1]
                start, size = at + 1, 0
        numbers = numbers[start:]
    if numbers:
        yield numbers


def _size(lines: list[str], numbers: list[int]) -> int:
    """Estimate how many characters these lines take when shown with line numbers."""
    return sum(len(lines[number - 1]) + 5 for number in numbers)


def _note_reasons(suspect: RankedFunction, file: CandidateFile) -> None:
    """Give a function the signals from its file's reasons that point at it by name, line or stack frame."""
    symbol = suspect.symbol
    for reason in file.reasons:
        if reason.signal == "defines" and reason.line in suspect.headings:
            strength = max(reason.strength, 0.7 * reason.asked_for)
            suspect.note("named", strength if reason.line == symbol.line else strength / 3)
        elif signal := _POINTERS.get(reason.signal):
            # A trace from another release has other line numbers, but the function still has its name.
            at_line, by_name = reason.line in suspect.lines, reason.function == symbol.name
            if at_line or by_name:
                is_sure = at_line and (by_name or not reason.function)
                suspect.note(signal, math.sqrt(min(reason.strength, 1)) * (1 if is_sure else 0.7))


def _note_uses(callers: list[RankedFunction], suspects: list[RankedFunction]) -> None:
    """Boost the suspects whose names the top-ranked `callers` use, since those often only delegate."""
    for at, caller in enumerate(callers):
        words = set(_WORD.findall(caller.text)) - {caller.symbol.name}
        for suspect in suspects:
            if suspect.symbol.name in words:
                suspect.note("used", (1 if suspect.path == caller.path else 0.5) / math.sqrt(1 + at))


def _scale(suspects: list[RankedFunction], signal: str, scores: list[float]) -> None:
    """Set a signal on each suspect to its score as a fraction of the best score."""
    best = max(scores, default=0)
    for suspect, score in zip(suspects, scores, strict=True):
        suspect.note(signal, score / best if best else 0)
