"""Code that an agent is shown before it asks. Each piece saves it a turn that it would nearly always take."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from agents.bench import Desk
from agents.code.paths import is_test
from agents.code.places import Hint
from agents.errors import ToolError
from agents.evidence.related import related_tests

CHANGELOG = re.compile(r"(?:changelog|changes|history|news)(?:\.(?:md|rst|txt))?", re.IGNORECASE)
SHORT_FILE_LINES = 100
EDGE_LINES = 25


def sources(desk: Desk, places: Iterable[tuple[str, str | None]]) -> list[str]:
    found = []
    for path, symbol in dict.fromkeys(places):
        with suppress(ToolError):
            location = desk.code.locate(path, symbol)
            found.append(f"{location.path}\n{location.source}")
    return found


def likeliest(desk: Desk, hints: Sequence[Hint]) -> list[str]:
    """The code at the best hint."""
    best = _best(hints)
    return sources(desk, [(best.path, best.symbol)]) if best and best.symbol else []


def nearest_tests(desk: Desk, hints: Sequence[Hint]) -> list[str]:
    """The best hint's test file: whole if short, else its start, its end, and where it names the symbol."""
    best = _best(hints)
    tests = related_tests(desk.files.repository, desk.files.tree, [best.path]) if best else []
    found = []
    with suppress(ToolError):
        for path in tests[:1]:
            lines = desk.files.read(path).content.count(b"\n") + 1
            if lines <= SHORT_FILE_LINES:
                return [desk.code.read_file(path)]
            found += [desk.code.read_file(path, 1, EDGE_LINES), desk.code.read_file(path, lines - EDGE_LINES)]
            if best and best.symbol:
                found.append(desk.code.search_text(rf"\b{re.escape(best.symbol.partition('.')[0])}\b", path))
    return found


def _best(hints: Sequence[Hint]) -> Hint | None:
    return next((hint for hint in hints[:3] if not is_test(hint.path)), None)


def changelog(desk: Desk) -> list[str]:
    paths = filter(CHANGELOG.fullmatch, desk.files.repository.entries(desk.files.baseline))
    with suppress(ToolError):
        return [desk.code.read_file(path, 1, EDGE_LINES) for path in paths][:1]
    return []
