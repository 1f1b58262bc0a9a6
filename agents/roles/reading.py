"""Code that an agent is shown before it asks. Each piece saves it a turn that it would nearly always take."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from agents.code.paths import is_test
from agents.code.places import Hint
from agents.errors import ToolError
from agents.evidence.related import related_tests
from agents.journal.submissions import Location
from agents.run_context import ToolContext

CHANGELOG = re.compile(r"(?:changelog|changes|history|news)(?:\.(?:md|rst|txt))?", re.IGNORECASE)
SHORT_LINES = 100
EDGE_LINES = 25


def sources(ctx: ToolContext, places: Iterable[Hint | Location]) -> list[str]:
    """Each definition whole, or for a long one, the part around its line."""
    found = []
    for place in places:
        with suppress(ToolError):
            whole = ctx.code.locate(place.path, place.symbol)
            if (
                place.line
                and whole.start <= place.line <= whole.end
                and whole.end - whole.start > SHORT_LINES
            ):
                start = max(whole.start, place.line - SHORT_LINES // 2)
                found.append(ctx.code.read_file(whole.path, start, start + SHORT_LINES))
            else:
                found.append(f"{whole.path}\n{whole.source}")
    return list(dict.fromkeys(found))


def likeliest(ctx: ToolContext, hints: Sequence[Hint]) -> list[str]:
    """The code at the best hint."""
    best = _best(hints)
    return sources(ctx, [best]) if best and best.symbol else []


def nearest_tests(ctx: ToolContext, hints: Sequence[Hint]) -> list[str]:
    """The best hint's test file: whole if it is short, else its imports and the first test of that code."""
    best = _best(hints)
    tests = related_tests(ctx.files.repository, ctx.files.tree, [best.path]) if best else []
    if not (best and tests):
        return []
    with suppress(ToolError):
        lines = ctx.files.read(tests[0]).content.split(b"\n")
        if len(lines) <= SHORT_LINES:
            return [ctx.code.read_file(tests[0])]
        name = (best.symbol or "").partition(".")[0].encode()
        uses = (at for at, line in enumerate(lines) if name and name in line and at > EDGE_LINES + 5)
        start = next(uses, len(lines) - EDGE_LINES) - 4
        head = ctx.code.read_file(tests[0], 1, EDGE_LINES)
        return [head, ctx.code.read_file(tests[0], start, start + EDGE_LINES + 5)]
    return []


def _best(hints: Sequence[Hint]) -> Hint | None:
    return next((hint for hint in hints[:3] if not is_test(hint.path)), None)


def changelog(ctx: ToolContext) -> list[str]:
    paths = filter(CHANGELOG.fullmatch, ctx.files.repository.entries(ctx.files.baseline))
    with suppress(ToolError):
        return [ctx.code.read_file(path, 1, EDGE_LINES) for path in paths][:1]
    return []
