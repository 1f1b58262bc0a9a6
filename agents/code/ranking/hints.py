"""The files that a task is likely about, found with no model."""

from collections.abc import Mapping, Sequence

from agents.code.index.symbols import Symbol, enclosing
from agents.code.places import Hint, Place
from agents.code.ranking.clues import CandidateFile, Clues, clues_for
from agents.code.search.code_view import CodeView
from agents.project.paths import FileKind, kind_of
from agents.text import printable

__all__ = ["Hint", "Place", "find_hints"]

EXAMINED = 30
MAX_REASONS = 4
NEARLY_BEST = 1.5

FITTED = {
    "words": 1.7,
    "title": 1.9,
    "path": 1.3,
    "size": 2.0,
    "frame": 1.3,
    "mention": 2.4,
    "module": 1.3,
    "defines": 0.8,
    "function": 1.8,
    "named_like": 0.9,
    "quote": 2.1,
}
"""The weight of each signal, as `python -m benchmarks.localisation --fit` prints it."""

GIVEN = {"line": 30.0, "place": 8.0, "failure": 7.0}
"""A commented line outranks any guess. A changed file, or the one that failed, outranks most."""

WEIGHTS = FITTED | GIVEN
_POINTERS = (*GIVEN, "frame", "mention")

KIND_WEIGHTS = {
    FileKind.SOURCE: 0,
    FileKind.OTHER: -2,
    FileKind.TEST: -6,
    FileKind.DOCS: -6,
    FileKind.FOREIGN: -4,
    FileKind.OPAQUE: -8,
}


def find_hints(
    view: CodeView,
    text: str,
    *,
    discussion: str = "",
    failure: str = "",
    places: Sequence[Place] = (),
    limit: int = 10,
) -> list[Hint]:
    """Return hints for the files that a task is most likely about, best first.

    The first line of `text` is the task's title.
    """
    clues = clues_for(view.snapshot, text, discussion, failure, tuple(places), "")
    best = rank(clues, max(limit, EXAMINED))[:limit]
    symbols = view.snapshot.symbols(candidate.path for candidate in best)
    bar = max(score(best[0], WEIGHTS) - NEARLY_BEST, WEIGHTS["size"]) if best else 0
    return [_hint(each, symbols[each.path], score(each, WEIGHTS) > bar) for each in best]


def rank(clues: Clues, count: int, weights: Mapping[str, float] = WEIGHTS) -> list[CandidateFile]:
    """Return the `count` likeliest files, best first: chosen from the index, then rescored by content."""
    likely = sorted(clues.candidates.values(), key=lambda each: -score(each, weights))[:count]
    examined = clues.examined([candidate.path for candidate in likely])
    return sorted(examined, key=lambda each: -score(each, weights))


def score(candidate: CandidateFile, weights: Mapping[str, float]) -> float:
    """Return a file's ranking score: a prior for its kind of file plus the weighted sum of its signals.

    The prior lowers tests, docs and other non-source files. It is dropped for a file that the title names.
    """
    # Tests and docs repeat a task's words, so they start low, unless the title names one.
    prior = 0 if candidate.signals.get("mention", 0) > 1 else KIND_WEIGHTS[kind_of(candidate.path)]
    return prior + sum(weights.get(signal, 0) * value for signal, value in candidate.signals.items())


def _hint(candidate: CandidateFile, symbols: list[Symbol], nearly_best: bool) -> Hint:
    """Build the hint for a ranked file, with its strongest reasons and its likeliest line and symbol.

    It is marked strong if `nearly_best`, or if the task points at the file or at a name that it defines.
    """
    reasons = sorted(candidate.reasons, key=lambda reason: -WEIGHTS.get(reason.signal, 0) * reason.strength)
    line, symbol = None, None
    # A line or a name that the task gives is better than one that is guessed.
    given = [reason for reason in reasons if reason.signal in _POINTERS and reason.strength > 0.2]
    likest = {reason.line for reason in reasons if reason.signal == "function"}
    asked = sorted((reason for reason in reasons if reason.asked_for), key=lambda r: r.line not in likest)
    reasons = given + asked[:2] + reasons
    texts = list(dict.fromkeys(printable(reason.text) for reason in reasons))[:MAX_REASONS]
    if pointer := next((reason for reason in reasons if reason.line or reason.function), None):
        line = pointer.line
        symbol = enclosing(symbols, line) if line else None
        # A trace from another release has other line numbers, but the function still has its name.
        named = [each for each in symbols if each.name == pointer.function]
        if named and not any(each.start <= (line or 0) <= each.end for each in named):
            symbol = min(named, key=lambda each: abs(each.line - (pointer.line or 0)))
            line = symbol.line
    return Hint(
        path=printable(candidate.path),
        line=line,
        symbol=symbol.qualified if symbol else None,
        reasons=texts or ["nothing in the task points here"],
        strong=nearly_best or bool(given) or candidate.signals.get("defines", 0) > 0.7,
    )
