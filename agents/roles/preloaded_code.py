"""Selects source code to put in an agent's first prompt, saving turns that it would spend reading."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from agents.code.passages import Passage, SourcePassages, around
from agents.code.path_resolver import PathResolver
from agents.code.ranking import mentions
from agents.errors import ToolError
from agents.journal import ModelToolCall
from agents.journal.submissions import FaultLocation
from agents.project.paths import is_test
from agents.roles.localiser import Localiser
from agents.runtime.context import ToolContext
from agents.runtime.tools import ReadFile, SearchSymbol
from agents.text import clip

if TYPE_CHECKING:
    from agents.environments import Result

ROOM = 9000
FIRST_ROOM = 6500
"""With no failing test to go by, the ranking's tail is seldom worth its tokens."""
NEARLY_BEST = 3
TEST_ROOM = 3500
LOCATED_ROOM = 30_000
NAMED_ROOM = 6000
MAX_NAMED_FILES = 4
REACH = 50
EDGE_LINES = 25
CHANGELOG = re.compile(r"(?:changelog|changes|history|news)(?:\.(?:md|rst|txt))?", re.IGNORECASE)
_IMPORT = re.compile(
    r"(?:import|from|use|using|require|#include)\b|(?:const|var) .*\brequire\(|\t\"[\w./-]+\"$"
)
_HUNK = re.compile(rb"(?m)^@@ -\S+ \+(\d+)")


def likeliest(ctx: ToolContext) -> list[str]:
    """Return source excerpts of the functions that best match the task, their tests, and files it names."""
    localiser, sources = Localiser(ctx.run.task, ctx.code, ctx.environment), SourcePassages(ctx.code.snapshot)
    suspects = localiser.functions()
    bar = suspects[0].score - NEARLY_BEST if suspects else 0
    sources.add((each.passage for each in suspects if each.score > bar), FIRST_ROOM)
    # Show the top suspect whole, since its docstring says what it should do.
    sources.add((Passage.span(s.path, s.symbol.start, s.symbol.end) for s in suspects[:1]), FIRST_ROOM)
    sources.add(localiser.tests_near(suspects), sources.size + TEST_ROOM)
    sources.add(_named_in_task(ctx), sources.size + NAMED_ROOM)
    return sources.texts


def suspected(ctx: ToolContext, failure: "Result | None") -> list[str]:
    """Return source excerpts of the functions that the failure points to, and of what was read or named."""
    localiser = Localiser(ctx.run.task, ctx.code, ctx.environment, failure)
    sources = SourcePassages(ctx.code.snapshot)
    sources.add((each.passage for each in localiser.functions()), ROOM)
    sources.add(_read_so_far(ctx), ROOM + ROOM // 2)
    sources.add(_named_in_task(ctx), sources.size + NAMED_ROOM)
    return sources.texts


def located(ctx: ToolContext, locations: Sequence[FaultLocation]) -> list[str]:
    """Return source excerpts of the fault locations, their files' imports, and what was read or named."""
    sources, long = SourcePassages(ctx.code.snapshot), []
    for location in locations:
        with suppress(ToolError):
            whole, line = ctx.code.locate(location.path, location.symbol), location.line
            path = ctx.code.snapshot.file(whole.path)
            if whole.end - whole.start <= 2 * REACH:
                sources.add([Passage.span(path, whole.start, whole.end)], LOCATED_ROOM)
            elif line and whole.start <= line <= whole.end:
                sources.add([around(ctx.code.snapshot, path, line, REACH)], LOCATED_ROOM)
            else:
                long.append(f"{whole.path}\n{whole.source}")
    sources.add([_imports(ctx, path) for path in sources.chosen], LOCATED_ROOM)
    sources.add(_read_so_far(ctx), ROOM - sum(map(len, long)))
    sources.add(_named_in_task(ctx), sources.size + NAMED_ROOM)
    return sources.texts + long


def changed(ctx: ToolContext, base: str) -> list[str]:
    """Return source excerpts of the functions that differ from `base`, and of what the agents have read."""
    sources = changed_functions(ctx, ctx.files.repository.changed_paths(base, ctx.files.tree), base)
    sources.add(_read_so_far(ctx), FIRST_ROOM)
    return sources.texts


def changed_functions(ctx: ToolContext, paths: Collection[str], base: str) -> SourcePassages:
    """Collect the current source of the functions in these non-test files that differ from `base`."""
    sources, files = SourcePassages(ctx.code.snapshot), ctx.files
    old, new = files.repository.entries(base), files.repository.entries(files.tree)
    edited = [path for path in sorted(paths) if path in old and path in new and not is_test(path)]
    for path, symbols in ctx.code.snapshot.symbols(edited).items():
        if symbols:
            hunks = _HUNK.findall(files.repository.git("diff", "--unified=0", old[path].blob, new[path].blob))
            sources.add((around(ctx.code.snapshot, path, int(line), REACH) for line in hunks), ROOM)
    return sources


def changelog(ctx: ToolContext) -> list[str]:
    """Return the first lines of the repository's changelog as a one-item list, or an empty list."""
    for path in filter(CHANGELOG.fullmatch, ctx.files.repository.entries(ctx.files.baseline)):
        with suppress(ToolError):
            return [clip(ctx.code.read_file(path, 1, EDGE_LINES), 1500)]
    return []


def _named_in_task(ctx: ToolContext) -> Iterator[Passage]:
    """Yield passages of the files that the task names: first the named line or the top, then each whole."""
    snapshot, task = ctx.code.snapshot, ctx.run.task
    resolver, named = PathResolver(snapshot.files), dict[str, int | None]()
    for mention in mentions.paths(clip(f"{task.request}\n{task.text}", 70_000)):
        if len(matches := list(resolver.file(mention.path))) == 1:
            named.setdefault(matches[0], mention.line)
    lengths = {}
    for path, line in list(named.items())[:MAX_NAMED_FILES]:
        with suppress(ToolError):  # It may be binary.
            lengths[path] = len(snapshot.text(path).lines)
            yield around(snapshot, path, line) if line else Passage.span(path, 1, EDGE_LINES)
    yield from (Passage.span(path, 1, length) for path, length in lengths.items())


def _imports(ctx: ToolContext, path: str) -> Passage:
    """Return a passage of the import lines near the top of a file."""
    lines = ctx.code.snapshot.text(path).lines[: 3 * EDGE_LINES]
    numbers = [number for number, line in enumerate(lines, 1) if _IMPORT.match(line)]
    return Passage(path, tuple(numbers[:EDGE_LINES]))


def _read_so_far(ctx: ToolContext) -> Iterator[Passage]:
    """Yield the passages that agents have read in earlier steps, the latest step first.

    Tests are left out, since they were read only for their style.
    """
    for step in reversed(ctx.run.history(ctx.at)):
        for call in (call for call in step.calls if step.done and not call.failed):
            with suppress(ToolError):  # It may be gone by now.
                yield from [each for each in _read_by(ctx, call) if not is_test(each.path)]


def _read_by(ctx: ToolContext, call: ModelToolCall) -> Iterator[Passage]:
    """Yield the passages that a `search_symbol` or `read_file` call shows in the current files."""
    if call.name == SearchSymbol.tool:
        search = SearchSymbol.model_validate_json(call.arguments)
        for path, symbol in ctx.code.definitions(search.name, search.within):
            yield Passage.span(path, symbol.start, symbol.end)
    elif call.name == ReadFile.tool:
        read = ReadFile.model_validate_json(call.arguments)
        path = ctx.code.snapshot.file(read.path)
        last = len(ctx.code.snapshot.text(path).lines)
        end = read.end if read.end and 0 < read.end < last else last
        yield Passage.span(path, max(read.start or 1, 1), end)
