"""Where text or a name occurs, each place shown with the definition around it."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import regex

from agents.code.excerpts import MAX_CHARACTERS, clip_line, counted, listing
from agents.code.file_text import FileText
from agents.code.index.snapshot import MAX_READ_BYTES, IndexedTree
from agents.code.index.symbols import Symbol, enclosing
from agents.code.index.terms import terms_of
from agents.code.passages import SourcePassages, around
from agents.code.syntax import parse
from agents.errors import ToolError
from agents.project.paths import kind_of
from merge.languages import language_for

MAX_PATTERN = 1000
MAX_REPEATS = 20_000
MATCH_SECONDS = 3.0
SEARCH_SECONDS = 20.0
MAX_HITS_A_FILE = 1000
SHOWN_FILES = 15
SHOWN_LINES = 60
FEW_HITS = 3
FEW_HITS_ROOM = 4000


class SearchHit(NamedTuple):
    """A matching line: its number and its clipped text."""

    line: int
    text: str


@dataclass
class PatternSearch:
    """One pass of a pattern over files, within a time limit."""

    pattern: regex.Pattern[str]
    unread: int = 0

    def run(self, snapshot: IndexedTree, paths: list[str]) -> dict[str, list[SearchHit]]:
        """Search these files, except binary ones, and return the matching lines by path.

        It stops at a time limit. `unread` then counts the files that were skipped for size or time.
        """
        readable = sorted((p for p in paths if snapshot.entries[p].size <= MAX_READ_BYTES), key=kind_of)
        self.unread = len(paths)
        deadline = time.monotonic() + SEARCH_SECONDS
        found: dict[str, list[SearchHit]] = {}
        for path, content in snapshot.contents(readable):
            text = FileText(content)
            for hit in () if text.binary else self._hits(text.shown):
                found.setdefault(path, []).append(hit)
                if time.monotonic() > deadline:
                    return found
            self.unread -= 1
            if time.monotonic() > deadline:
                break
        return found

    def _hits(self, text: str) -> Iterator[SearchHit]:
        """Yield each line of the text that matches, up to a limit. Raises ToolError on a slow pattern."""
        at, line = 0, 1
        for _ in range(MAX_HITS_A_FILE):
            try:
                match = self.pattern.search(text, at, timeout=MATCH_SECONDS, concurrent=True)
            except (TimeoutError, MemoryError):
                raise ToolError(
                    "The pattern is too slow. Avoid a repeat inside a repeat, as in (a+)+."
                ) from None
            if match is None or (match.start() >= len(text) and (at >= len(text) or text.endswith("\n"))):
                return
            start = text.rfind("\n", 0, match.start()) + 1
            end = text.find("\n", match.start()) + 1 or len(text)
            line += text.count("\n", at, start)
            yield SearchHit(line, clip_line(text[start:end].rstrip("\n"), 200, match.start() - start))
            at, line = end, line + 1


def search_text(snapshot: IndexedTree, pattern: str, paths: list[str]) -> str:
    """Search these files for a regular expression, and format the matching lines for the model.

    If nothing matches, it is tried again as plain text and in any letter case. A few hits are shown with the
    code around them. Raises ToolError for an invalid or slow pattern.
    """
    search = PatternSearch(_compile(pattern))
    found, remark = search.run(snapshot, paths), ""
    if not found and not search.unread:
        # `area(width)` is a valid expression, though hardly the one that was meant.
        search = PatternSearch(_compile(pattern, loosely=True))
        found, remark = search.run(snapshot, paths), ", but only as plain text or in another letter case"
    unread = f"\n[{counted(search.unread, 'file')} left unsearched, for size or for time. Narrow the search.]"
    if not found:
        return f"No match in {counted(len(paths) - search.unread, 'file')}.{unread if search.unread else ''}"
    order = sorted(found, key=lambda path: (kind_of(path), -len(found[path]), path))
    total = sum(map(len, found.values()))
    least = "At least " if any(len(hits) == MAX_HITS_A_FILE for hits in found.values()) else ""
    head = f"{least}{counted(total, 'matching line')} in {counted(len(found), 'file')}{remark}:"
    found = {path: found[path] for path in order}
    rows = _report(snapshot, found, "Narrow the pattern or give a path.")
    if total <= FEW_HITS:
        rows += "".join(f"\n\n{text}" for text in _surroundings(snapshot, found))
    return f"{head}\n{rows}{unread if search.unread else ''}"


def find_references(snapshot: IndexedTree, parts: list[str]) -> str | None:
    """Format the lines of code that use a name, ignoring comments and strings. None if there are none.

    Types are not resolved, but files that mention the name's owner come first.
    """
    name = parts[-1]
    pattern = regex.compile(rf"(?<![\w$]){regex.escape(name)}(?![\w$])")
    code = [path for path in _files_that_may_contain(snapshot, name) if language_for(path)]
    found = PatternSearch(pattern).run(snapshot, code)
    near = set(_files_that_may_contain(snapshot, parts[-2])) if len(parts) > 1 else set()
    order = sorted(found, key=lambda p: (p not in near, kind_of(p), -len(found[p]), p))

    # Telling a use from a comment takes a parse, which is spent only on the files that will be shown.
    uses: dict[str, list[SearchHit]] = {}
    unchecked = len(order)
    for path, content in snapshot.contents(order[: SHOWN_FILES * 10]):
        lines = _lines_using(path, FileText(content), name, snapshot.symbols([path])[path])
        if hits := [hit for hit in found[path] if hit.line in lines]:
            uses[path] = hits
        unchecked -= 1
        if len(uses) == SHOWN_FILES:
            break
    if not uses and not unchecked:
        return None
    uses |= {path: found[path] for path in order[len(order) - unchecked :]}
    total = f"{'Up to ' if unchecked else ''}{counted(sum(map(len, uses.values())), 'line')}"
    rows = _report(snapshot, uses, "Use search_text with a path.")
    return f"{total} in {counted(len(uses), 'file')} with a reference to {name}:\n{rows}"


def _surroundings(snapshot: IndexedTree, found: dict[str, list[SearchHit]]) -> list[str]:
    """Return the numbered source lines around the search hits, as one text a file, within a size limit."""
    sources = SourcePassages(snapshot)
    sources.add((around(snapshot, path, hit.line) for path in found for hit in found[path]), FEW_HITS_ROOM)
    return sources.texts


def _files_that_may_contain(snapshot: IndexedTree, name: str) -> list[str]:
    """Return the indexed files that may contain `name`, judged by their search terms."""
    needles = [f" {term} " for term in terms_of(name)[-1:] if name.isascii()]
    return [
        path
        for path, record in snapshot.records.items()
        if record.length and all(needle in record.terms for needle in needles)
    ]


def _lines_using(path: str, text: FileText, name: str, symbols: list[Symbol]) -> set[int]:
    """Return the numbers of the lines that use `name` as an identifier, apart from its definitions."""
    language, source = language_for(path), text.shown.encode()
    tree = parse(language, source) if language else None
    if language is None or tree is None:
        return set()
    defined = {symbol.line for symbol in symbols if symbol.name == name}
    lines = set()
    for match in regex.finditer(rb"(?<![\w$])%b(?![\w$])" % regex.escape(name.encode()), source):
        node = tree.root_node.descendant_for_byte_range(*match.span())
        # A word in a comment or a string is only part of a node, or all of one that is no identifier.
        if node and (
            node.type in language.naming.names or node.type.endswith(("identifier", "preproc_arg", "_name"))
        ):
            line = node.start_point[0] + 1 + source.count(b"\n", node.start_byte, match.start())
            if line in defined:
                defined.remove(line)
            else:
                lines.add(line)
        if len(lines) == MAX_HITS_A_FILE:
            break
    return lines


def _compile(pattern: str, loosely: bool = False) -> regex.Pattern[str]:
    """Compile a model's regular expression. Raises ToolError if it is invalid, too long or too costly.

    With `loosely`, it also matches as plain text and in any letter case.
    """
    if not pattern or len(pattern) > MAX_PATTERN:
        raise ToolError(f"The pattern must have between 1 and {MAX_PATTERN:,} characters.")
    # Compiling unrolls counted repeats, and no time limit covers that.
    counts = regex.findall(r"\{\s*(\d[\d\s]*)[,}]", pattern)
    if math.prod(max(int("".join(count.split())), 1) for count in counts) > MAX_REPEATS:
        raise ToolError("The pattern is too slow: its repeat counts are too large.")
    try:
        if loosely:
            # Plain text is found several times as fast without an alternative.
            is_plain = regex.escape(pattern, literal_spaces=True) == pattern
            either = pattern if is_plain else f"{regex.escape(pattern)}|{pattern}"
            return regex.compile(either, regex.MULTILINE | regex.IGNORECASE, cache_pattern=False)
        return regex.compile(pattern, regex.MULTILINE, cache_pattern=False)
    except (regex.error, RecursionError, ValueError, KeyError) as error:
        plain = clip_line(regex.escape(pattern, literal_spaces=True))
        raise ToolError(
            f"Not a valid regular expression: {error}. For the plain text, use: {plain}"
        ) from None


def _report(snapshot: IndexedTree, found: dict[str, list[SearchHit]], advice: str) -> str:
    """Format search hits: for the first files each line under its definition, for the rest only counts."""
    paths = list(found)
    symbols = snapshot.symbols(paths[:SHOWN_FILES])
    few = sum(map(len, found.values())) <= SHOWN_LINES
    share = SHOWN_LINES if few else SHOWN_LINES // len(symbols)
    blocks = []
    for path in symbols:
        rows, previous = [path], None
        for hit in found[path][:share]:
            symbol = enclosing(symbols[path], hit.line)
            if symbol != previous:
                where = f"{symbol.qualified} ({symbol.start}-{symbol.end})" if symbol else "the top level"
                rows.append(f"  in {clip_line(where, 150)}")
            rows.append(f"    {hit.line}|{hit.text}")
            previous = symbol
        if len(found[path]) > share:
            rows.append(f"  [{len(found[path]) - share:,} more in this file were cut.]")
        blocks.append(listing(rows, "rows", advice, limit=MAX_CHARACTERS - 1000))
    blocks += [f"{path} ({counted(len(found[path]), 'line')})" for path in paths[SHOWN_FILES:]]
    return listing(blocks, "files", advice, most=SHOWN_FILES + 25)
