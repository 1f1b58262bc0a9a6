"""Formats with one entry on a line: requirements, ignore files, go.mod and go.sum."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase

from merge.errors import Doubt, Unreadable, shown
from merge.formats.schemas import requirement_key
from merge.keyed.entries import EntryBuilder, KeyedEntry
from merge.keyed.files import KeyedFormat

# A requirement continues after a backslash, and includes the indented `# via` comments below it.
_REQUIREMENT = re.compile(
    rb"^[ \t]*+([^\s#](?>(?:\\\r?\n|[ \t]*+[^\s#]|#)*))(?:\s*?\n[ \t]+#[^\r\n]*)*", re.M
)
_OPTION = re.compile(rb"(?:-i|--index-url)\b")
_PATTERN = re.compile(rb"^[ \t]*+([^\s#][^\r\n]*)", re.MULTILINE)
_GO_LINE = re.compile(rb"^[ \t]*+((?>(?:[ \t]*+(?!//)\S)+))", re.MULTILINE)
_GO_DIRECTIVES = re.compile(rb"module|go|toolchain|godebug|require|replace|exclude|retract|tool|ignore|use")


def read_requirements(text: bytes, name: str) -> KeyedEntry:
    """Parse a pip requirements file into entries keyed by package name and environment markers.

    Raises Unreadable if it has conflict markers.
    """
    _refuse_markers(text, "a requirements file")
    build, entries = EntryBuilder(text), []
    for found in _REQUIREMENT.finditer(text):
        line = re.sub(rb"\\\r?\n|--hash[= ]\S+", b"", found[1])
        key = b"--index-url" if _OPTION.match(line) else requirement_key(line)
        entries.append(build.value(key, found.start(1), found.end()))
    return build.root(entries)


def read_ignore(text: bytes, name: str) -> KeyedEntry:
    """Parse a `.gitignore` or similar file into one entry for each pattern.

    Order matters only between a `!` pattern and one that it may undo. Raises Unreadable on conflict markers.
    """
    _refuse_markers(text, "an ignore file")
    build = EntryBuilder(text)
    root = build.root([build.value(found[1].strip(), *found.span(1)) for found in _PATTERN.finditer(text)])
    root.interact = _may_undo
    return root


def _refuse_markers(text: bytes, format_name: str) -> None:
    """Raise Unreadable if the text has conflict markers, which would otherwise be read as entries."""
    if b"\n<<<<<<< " in text:
        raise Unreadable(format_name)


def _may_undo(first: KeyedEntry, second: KeyedEntry) -> bool:
    """True if exactly one of two ignore patterns is negated with `!`, and some path may match both."""
    if "comment" in (first.kind, second.kind) or first.head.startswith(b"!") == second.head.startswith(b"!"):
        return False
    a, b = (entry.head.strip().strip(b"!/").split(b"/") for entry in (first, second))
    if all(re.search(rb"[*?[]", parts[-1]) for parts in (a, b)):
        return True
    return any(fnmatchcase(x, y) or fnmatchcase(y, x) for x in a for y in b)


def read_go_sum(text: bytes, name: str) -> KeyedEntry:
    """Parse `go.sum` into a set of entries keyed by module and version. Raises Unreadable."""
    build, entries = EntryBuilder(text), []
    for found in _PATTERN.finditer(text):
        if len(fields := found[1].split()) != 3:
            raise Unreadable("go.sum")
        entries.append(build.value(b" ".join(fields[:2]), *found.span(1)))
    root = build.root(entries)
    root.kind = "set"
    return root


def read_go_mod(text: bytes, name: str) -> KeyedEntry:
    """Parse `go.mod` or `go.work` into an entry for each directive or block. Raises Unreadable."""
    build, entries = EntryBuilder(text), []
    lines = _GO_LINE.finditer(text)
    for line in lines:
        directive, *rest = line[1].replace(b"(", b" (").split()
        if not _GO_DIRECTIVES.fullmatch(directive) or not rest:
            raise Unreadable("go.mod")
        if rest != [b"("]:
            entries.append(build.value(_go_key(directive, rest), *line.span(1)))
            continue
        children = []
        while (inner := next(lines, None)) and inner[1] != b")":
            children.append(build.value(_go_key(directive, inner[1].split()), *inner.span(1)))
        if inner is None:
            raise Unreadable("go.mod")
        outer, between = range(line.start(1), inner.end()), range(line.end(), inner.start(1))
        block = build.parent("mapping", directive, outer, between, children)
        if children and all(b"indirect" in child.tail for child in children):
            block.key = directive + b" indirect"
        entries.append(block)
    return build.root(entries)


def _go_key(directive: bytes, fields: list[bytes]) -> bytes:
    """Return the key of a `go.mod` line: its directive, plus what it names if the directive can repeat."""
    if directive in (b"module", b"go", b"toolchain"):
        return directive
    named = b" ".join(fields[:1] if directive == b"require" else fields)
    return directive + b" " + named.partition(b"=")[0].strip()


def check_go_mod(versions: Sequence[KeyedEntry], merged: KeyedEntry) -> None:
    """Raise Doubt if the merged `go.mod` repeats a line's key, or keeps one that a side removed.

    This looks across blocks, which only group lines: a module is required once in the whole file.
    """
    base, ours, theirs, result = (
        Counter(entry.key or b"" for entry in tree.walk() if entry.kind == "value")
        for tree in (*versions, merged)
    )
    for key, count in result.items():
        if count > max(1, ours[key], theirs[key]):
            raise Doubt(f"both sides added {shown(key)}", key.split()[-1])
        if base[key] and not (ours[key] and theirs[key]):
            raise Doubt(f"one side removed {shown(key)}, which the other moved", key.split()[-1])


GO_MOD = KeyedFormat("go.mod", read_go_mod, check=check_go_mod)
GO_SUM = KeyedFormat("go.sum", read_go_sum)
REQUIREMENTS = KeyedFormat("requirements", read_requirements)
IGNORE = KeyedFormat("ignore", read_ignore)
