"""Checks for languages in which indentation makes the blocks, about which their grammars are lax."""

import re

from merge.errors import Doubt
from merge.syntax import Source
from merge.versions import ChangedLines, Sides, Version

# A line that ends in a colon, when the next line of code is not indented further.
_NO_DEEPER = re.compile(
    rb"^([ \t]*+)[^\s#][^#\n]*(:)[ \t]*+(?:#.*)?\r?(?>(?:\n[ \t]*+(?:#.*+)?\r?$)*)(?!\n\1[ \t])$",
    re.MULTILINE,
)


def count_empty_blocks(source: Source) -> int:
    if not source.language.shape.indented:
        return 0
    colons = (source.at(found.start(2)) for found in _NO_DEEPER.finditer(source.text))
    return sum(
        any(each.type == "block" and not each.child_count for each in colon.parent.raw.children)
        for colon in colons
        if colon.kind == ":" and colon.parent
    )


def check_blocks(sides: Sides, merged: Version) -> None:
    """A line merge has left each new line in the block that it was written for."""
    if not merged.language.shape.indented:
        return
    result = merged.text.split(b"\n")
    for change in sides.changes:
        own, into_merge = change.new.text.split(b"\n"), dict(ChangedLines(change.new, merged).kept)
        for _, added in change.hunks:
            first = next((index for index in added if _is_code(own[index])), None)
            if first is None or first not in into_merge:
                continue
            if _line_above(own, first) == _line_above(result, into_merge[first]):
                continue
            header, aligned = _block_of(own, first)
            new_header, still_aligned = _block_of(result, into_merge[first])
            if aligned > still_aligned or into_merge.get(header, new_header) != new_header:
                raise Doubt(f"a line merge would put the code near line {first + 1} into another block")


def _is_code(line: bytes) -> bool:
    return line.lstrip()[:1] not in (b"", b"#")


def _depth(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _line_above(lines: list[bytes], index: int) -> bytes | None:
    return next((lines[i] for i in range(index - 1, -1, -1) if _is_code(lines[i])), None)


def _block_of(lines: list[bytes], index: int) -> tuple[int, bool]:
    """The line that opens the block of a line, and whether the line is level with the block's first."""
    depth = first = _depth(lines[index])
    for i in range(index - 1, -1, -1) if depth else ():
        if _is_code(lines[i]):
            if _depth(lines[i]) < depth:
                return i, first == depth and lines[i].partition(b"#")[0].rstrip().endswith(b":")
            first = _depth(lines[i])
    return -1, not depth
