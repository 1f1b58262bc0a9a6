"""The code index, and the read tools that it offers a model."""

import posixpath
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache, wraps
from pathlib import Path
from typing import ParamSpec

from agents.code.excerpts import MAX_CHARACTERS, clip_line, counted, listing, numbered
from agents.code.index.cache import shared_cache
from agents.code.index.snapshot import IndexedTree
from agents.code.index.symbols import CONTAINERS, Symbol
from agents.code.search import definitions, occurrences
from agents.code.search.definitions import Definition, belongs_to, split_name
from agents.errors import ToolError
from agents.text import printable
from agents.workspace.files import clean_path
from agents.workspace.repository import LINK, SUBMODULE, Repository

SHOWN_IN_FULL = 3
MAX_SHORT = 8
SHORT_LINES = 150
LOCATION_CHARACTERS = 8000
MAX_LISTED = 200

P = ParamSpec("P")


@dataclass(frozen=True)
class SymbolSource:
    """The line range and source text of a definition or a whole file."""

    path: str
    start: int
    end: int
    source: str
    """Numbered lines, or an outline where those would be too many."""


class Index:
    """A repository's lazily built code index. Indexes that share `cache_dir` share their work."""

    def __init__(self, repository: Repository, cache_dir: Path) -> None:
        cache = shared_cache(cache_dir)
        self._view = lru_cache(maxsize=4)(lambda tree: CodeView(IndexedTree(repository, cache, tree)))

    def at(self, tree: str) -> "CodeView":
        """Return the search and read tools for a tree or commit. Pass an id, never a branch name."""
        return self._view(tree)


def _tool(method: Callable[P, str]) -> Callable[P, str]:
    """Decorate a tool method so that its result and its ToolError message are valid Unicode.

    Paths from git and arguments from a model may not be.
    """

    @wraps(method)
    def answer(*args: P.args, **kwargs: P.kwargs) -> str:
        """Call the method, and make its result or ToolError message printable."""
        try:
            return printable(method(*args, **kwargs))
        except ToolError as error:
            raise ToolError(printable(str(error))) from None

    return answer


class CodeView:
    """The search and read tools for one tree. Each returns bounded text or raises ToolError."""

    def __init__(self, snapshot: IndexedTree) -> None:
        self.snapshot = snapshot

    @_tool
    def search_symbol(self, name: str, within: str | None = None) -> str:
        """Show the source of the definitions of `name`, a list if they are many, or else near misses.

        `within` is a file, a folder, a glob, a class or a module.
        """
        parts, found = self._find(name, within)
        if not found:
            where = f" within {clip_line(within)}" if within else ""
            return f"No definition of {name}{where}.{self._near(parts)} For other text use search_text."
        if _are_few(found):
            room = MAX_CHARACTERS // len(found) - 300
            return "\n\n".join(f"{each}\n{self._source(each, room)}" for each in found)
        rows = [f"{each}: {each.symbol.signature}" for each in found]
        advice = "Give `within` to narrow them."
        return f"{len(found):,} definitions of {name}:\n{listing(rows, 'definitions', advice, most=30)}"

    @_tool
    def find_references(self, name: str) -> str:
        """List the lines of code that use a name, or say that there are none and suggest alternatives."""
        parts = split_name(name)
        if report := occurrences.find_references(self.snapshot, parts):
            return report
        found = definitions.find(self.snapshot, parts)
        detail = f" It is defined at {found[0]}." if found else self._near(parts)
        return f"No reference to {name} in code.{detail} For strings and other files use search_text."

    @_tool
    def search_text(self, pattern: str, path: str | None = None) -> str:
        """List the lines that match a regular expression, in the file, folder or glob `path`, or all files.

        If none match, it retries as plain text and in any letter case. Raises ToolError for a bad pattern, or
        a `path` that matches nothing.
        """
        paths = set(self._under(path))
        if path and not paths:
            raise self._nothing_at(path)
        return occurrences.search_text(self.snapshot, pattern, [p for p in self.snapshot.files if p in paths])

    @_tool
    def outline(self, path: str) -> str:
        """List a file's definitions with line ranges and signatures, or its first lines if it has none."""
        path = self.snapshot.file(path)
        lines = self.snapshot.text(path).lines
        symbols = self.snapshot.symbols([path])[path]
        head = f"{path} ({counted(len(lines), 'line')})"
        if not symbols:
            return f"{head} has no definitions that the index knows. It begins:\n{numbered(lines, 1, 30)}"
        return f"{head}\n{_outline(symbols, MAX_CHARACTERS)}"

    @_tool
    def read_file(self, path: str, start: int | None = None, end: int | None = None) -> str:
        """Show a file's numbered lines `start` to `end`, both included, counted from 1.

        A long file with no range given is shown as its top and an outline. Raises ToolError for a missing or
        binary file, or a range outside it.
        """
        path = self.snapshot.file(path)
        lines = self.snapshot.text(path).lines
        if not lines:
            return f"{path} is empty."
        first = max(start or 1, 1)
        last = len(lines) if end is None or end == -1 else end
        if first > len(lines) or last < first:
            raise ToolError(f"{path} has lines 1-{len(lines)}, and {first}-{last} is not a range of them.")
        head = f"{path} ({counted(len(lines), 'line')})"
        is_long = sum(len(line) + 6 for line in lines) > MAX_CHARACTERS
        if is_long and not (start or end) and (symbols := self.snapshot.symbols([path])[path]):
            # What is wanted is seldom at the top, and the outline says where to read on.
            top, rest = numbered(lines, 1, last, MAX_CHARACTERS // 4), _outline(symbols, MAX_CHARACTERS // 2)
            return f"{head}\n{top}\nIts outline:\n{rest}"
        return f"{head}\n{numbered(lines, first, last)}"

    @_tool
    def list_files(self, path: str | None = None) -> str:
        """List the files in a folder or matching a glob. If they are many, folders are shown with counts.

        With no `path` it lists the whole repository. Raises ToolError if `path` matches nothing.
        """
        paths = self._under(path)
        if not paths:
            if path:
                raise self._nothing_at(path)
            return "The repository has no files."
        marks = {LINK: " (link)", SUBMODULE: " (submodule)"}
        top = posixpath.commonpath([min(paths), max(paths)])
        depth = top.count("/") + 1 + bool(top)
        groups = _grouped(paths, depth)
        while not groups.keys() <= self.snapshot.entries.keys():  # Some are still folders.
            depth += 1
            deeper = _grouped(paths, depth)
            if len(deeper) > MAX_LISTED:
                break
            groups = deeper
        folders, files = [], []
        for name, count in groups.items():
            if name in self.snapshot.entries:
                files.append(name + marks.get(self.snapshot.entries[name].mode, ""))
            else:
                folders.append(f"{name}/ ({counted(count, 'file')})")
        return listing(
            folders + files, "entries", "Give a folder or a glob, such as src/*.go.", most=MAX_LISTED
        )

    def is_folder(self, path: str) -> bool:
        """Whether the path is the repository's root or a folder in it."""
        return posixpath.normpath(path) in (".", "/") or any(
            each.startswith(f"{clean_path(path)}/") for each in self._under(path)
        )

    def definitions(self, name: str, within: str | None = None) -> list[Definition]:
        """Return the definitions that `search_symbol` would show in full. Empty if there are too many."""
        found = self._find(name, within)[1]
        return found if _are_few(found) else []

    def locate(self, path: str, symbol: str | None = None) -> SymbolSource:
        """Return the line range and numbered source of a file, or of a symbol in it.

        A long file is outlined. In a file with no known definitions, `symbol` is searched for as plain text.
        Raises ToolError if the file or symbol is not found.
        """
        path = self.snapshot.file(path)
        lines = self.snapshot.text(path).lines
        symbols = self.snapshot.symbols([path])[path]
        if not symbol:
            whole = not symbols or sum(map(len, lines)) + 5 * len(lines) < LOCATION_CHARACTERS
            room = LOCATION_CHARACTERS
            source = numbered(lines, 1, len(lines), room) if whole else _outline(symbols, room)
            return SymbolSource(printable(path), 1, max(len(lines), 1), source)

        parts = split_name(symbol) if symbols else []
        found = definitions.find(self.snapshot, parts, [path]) if parts else []
        if found:
            # Overloads, or a property and its setter, are all meant by their one name.
            same = [each for each in found if each.symbol[:3] == found[0].symbol[:3]][:SHOWN_IN_FULL]
            source = "\n...\n".join(self._source(each, LOCATION_CHARACTERS // len(same)) for each in same)
            return SymbolSource(printable(path), same[0].symbol.start, same[-1].symbol.end, source)
        # With no definitions to go by, as in a template or a settings file, the text itself will do.
        if not symbols and (line := next((n for n, text in enumerate(lines, 1) if symbol in text), None)):
            start, end = max(line - 5, 1), min(line + 25, len(lines))
            return SymbolSource(printable(path), start, end, numbered(lines, start, end, LOCATION_CHARACTERS))
        near = self._near(parts, [path]) if parts else ""
        raise ToolError(
            printable(f"{path} does not define {clip_line(symbol)}.{near} Or name the file alone.")
        )

    def _find(self, name: str, within: str | None) -> tuple[list[str], list[Definition]]:
        """Return a name's parts and its definitions, limited to the path, class or module `within`.

        A `within` that matches no path is put in front of the parts, or raises ToolError if it has a slash.
        """
        parts = split_name(name)
        paths = set(self._under(within)) if within else set()
        if within and not paths:
            if "/" in within:
                raise self._nothing_at(within)
            parts = [*split_name(within), *parts]
        found = definitions.find(self.snapshot, parts)
        return parts, [each for each in found if not paths or each.path in paths]

    def _source(self, definition: Definition, room: int) -> str:
        """Format a definition's numbered source in about `room` characters. A long class is outlined.

        Members that are defined outside their type are listed too.
        """
        path, symbol = definition
        lines = self.snapshot.text(path).lines
        if symbol.kind not in CONTAINERS:
            return numbered(lines, symbol.start, symbol.end, room)
        symbols = self.snapshot.symbols([path])[path]
        inside = [each for each in symbols if symbol.start <= each.start and each.end <= symbol.end]
        members = [each for each in inside if each.parent == symbol.qualified]
        own = lines[symbol.start - 1 : symbol.end]
        size = sum(len(line) + 6 for line in own)
        if members and size > room * 7 // 8:
            body = _outline([symbol, *members], room // 2 - 200)
            body += "\n[This is an outline. For a member's lines, use search_symbol or read_file.]"
        else:
            body = numbered(lines, symbol.start, symbol.end, room * 7 // 8)
        # Go's and JavaScript's methods may stand apart from their type. Rust's stand in an `impl`.
        apart = [each for each in symbols if each.parent == symbol.qualified and each not in members]
        if apart and not any(each.kind == "impl" for each in symbols):
            body += f"\nAlso in this file:\n{_outline(apart, room - len(body))}"
        return body

    def _near(self, parts: list[str], paths: list[str] | None = None) -> str:
        """Return a "Near misses" list of definitions with similar names, or "" if there are none."""
        near = definitions.near_misses(self.snapshot, parts, paths)
        near.sort(key=lambda each: not belongs_to(each, parts[:-1]))
        return " Near misses:\n" + "".join(f"  {each}\n" for each in near) if near else ""

    def _under(self, path: str | None) -> list[str]:
        """Return the tree's paths that a file name, folder or glob selects. No path selects all."""
        entries = self.snapshot.entries
        if not path or posixpath.normpath(path) in (".", "/"):
            return list(entries)
        path = clean_path(path)
        if found := [each for each in entries if each == path or each.startswith(f"{path}/")]:
            return found
        if len(path) > definitions.MAX_NAME or ("." not in path and "*" not in path):
            return []
        glob = path.replace("**/", "*")
        return [each for each in entries if fnmatchcase(each, glob) or fnmatchcase(each, f"*/{glob}")]

    def _nothing_at(self, path: str) -> ToolError:
        """Build the ToolError for a path that matches nothing, suggesting similar paths."""
        return ToolError(
            f"There is nothing at {clip_line(path)}.{self.snapshot.near_paths(path.rstrip('/'))}"
        )


def _are_few(found: list[Definition]) -> bool:
    """Whether these definitions are few or short enough to show in full."""
    lines = sum(each.symbol.end - each.symbol.start + 1 for each in found)
    return len(found) <= SHOWN_IN_FULL or (len(found) <= MAX_SHORT and lines <= SHORT_LINES)


def _grouped(paths: list[str], depth: int) -> Counter[str]:
    """Count the paths by their first `depth` components."""
    return Counter("/".join(path.split("/", depth)[:depth]) for path in paths)


def _outline(symbols: list[Symbol], room: int) -> str:
    """Format symbols as an indented outline within `room` characters, dropping fields, then signatures."""
    blocks = [symbol for symbol in symbols if symbol.kind not in ("field", "variable")]
    for kept, brief, remark in [
        (symbols, False, ""),
        (blocks, False, "\n[Fields and variables were cut.]"),
        (blocks or symbols, True, "\n[Signatures were cut.]"),
    ]:
        rows, ends = [], [0]
        for symbol in kept:
            ends = [end for end in ends if end >= symbol.end]
            label = f"{symbol.kind} {symbol.name}" if brief else symbol.signature
            rows.append(f"{'  ' * len(ends)}{symbol.start}-{symbol.end} {label}")
            if symbol.end > symbol.start:
                ends.append(symbol.end)
        text = listing(rows, "definitions", "Use search_symbol.", most=len(rows), limit=room) + remark
        if rows and sum(map(len, rows)) + len(rows) <= room:
            break
    return text
