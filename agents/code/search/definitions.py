"""Finds the definitions of a name, however it is spelled."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rapidfuzz import fuzz, process

from agents.code.index.snapshot import IndexedTree
from agents.code.index.symbols import Symbol, name_parts
from agents.errors import ToolError
from agents.project.paths import kind_of

MAX_NAME = 300
_KEYWORD = re.compile(
    r"^(?:(?:async|def|class|function|func|fun|fn|module|struct|enum|interface|trait|type)\s+)+"
)
_ARGUMENTS = re.compile(r"(?<=\w)(?<!operator)\(.*", re.DOTALL)
_MINOR = {"impl": 1, "prototype": 1, "field": 2, "variable": 2}


class Definition(NamedTuple):
    """A symbol and the file that defines it."""

    path: str
    symbol: Symbol

    def __str__(self) -> str:
        """Format as `path:start-end kind qualified.name`."""
        symbol = self.symbol
        return f"{self.path}:{symbol.start}-{symbol.end} {symbol.kind} {symbol.qualified}"


def split_name(spelling: str) -> list[str]:
    """Split a symbol's name into its parts: `def Box.get()`, `Box::get` and `Box#get` give Box, get.

    Raises ToolError if it is too long or holds no name.
    """
    if len(spelling) > MAX_NAME:
        raise ToolError(f"The name is over the limit of {MAX_NAME} characters.")
    bare = _ARGUMENTS.sub("", _KEYWORD.sub("", spelling.strip()))
    parts = name_parts(re.sub(r"(?<=\w)#", ".", bare))
    if not parts[-1]:
        raise ToolError("Give a name, such as `parse` or `Lexer.next`. For other text use search_text.")
    return parts


def belongs_to(definition: Definition, owners: list[str]) -> bool:
    """Are `owners` found, in order, among the folders, the file and the classes around the definition?"""
    around = iter(
        re.split(r"[/.]", f"{definition.path}.{definition.symbol.parent}".lower().replace("-", "_"))
    )
    return all(owner.lower() in around for owner in owners if owner not in ("crate", "super"))


def find(snapshot: IndexedTree, parts: list[str], paths: Iterable[str] | None = None) -> list[Definition]:
    """Return the definitions of a dotted name, given as `parts`, in `paths` or the whole tree, best first.

    The earlier parts must name enclosing classes, files or folders. Another letter case counts only if the
    exact one has no definition.
    """
    *owners, name = parts
    lower = name.lower()
    if paths is None:
        files = {path: snapshot.records[path].named(name) for path in snapshot.defining(name)}
    else:
        files = snapshot.symbols(paths)
    found = [Definition(path, each) for path in files for each in files[path] if each.name.lower() == lower]
    if owners:
        found = [each for each in found if belongs_to(each, owners)]
        found = [each for each in found if each.symbol.parent.rpartition(".")[2] == owners[-1]] or found
    return sorted([each for each in found if each.symbol.name == name] or found, key=_rank)


def near_misses(
    snapshot: IndexedTree, parts: list[str], paths: Iterable[str] | None = None
) -> list[Definition]:
    """Suggest definitions for a name that was not found: the same name elsewhere, then similar names."""
    name = parts[-1]
    if paths is None:
        names = set("".join(record.names for record in snapshot.records.values()).split("\n"))
    else:
        paths = list(paths)
        names = {each.name.lower() for symbols in snapshot.symbols(paths).values() for each in symbols}

    def candidates() -> Iterator[Definition]:
        """Yield the definitions of the bare name, then the best one for each similar name."""
        yield from find(snapshot, [name])[:5]
        for other in _similar(name.lower(), names):
            found = find(snapshot, [*parts[:-1], other], paths) if len(parts) > 1 else []
            yield from (found or find(snapshot, [other], paths))[:1]

    return list(dict.fromkeys(candidates()))[:8]


def _similar(name: str, names: set[str]) -> list[str]:
    """Return up to five of `names` that resemble or contain `name`, the closest first."""
    alike = process.extract(name, list(names), scorer=fuzz.ratio, limit=None, score_cutoff=65)
    scores = {other: 70 + 20 * len(name) / len(other) for other in names if name in other}
    scores |= {other: max(score, scores.get(other, 0)) for other, score, _ in alike}
    return sorted(scores, key=lambda other: (-scores[other], other))[:5]


def _rank(definition: Definition) -> tuple[int, int, int, str, int]:
    """Return a sort key for definitions: source files first, then major kinds, then top-level ones."""
    path, symbol = definition
    return kind_of(path), _MINOR.get(symbol.kind, 0), bool(symbol.parent), path, symbol.start
