"""Checks for languages such as Python, whose grammars accept some wrongly indented code."""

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
    """Count the block headers, such as `if x:`, with no body. Zero unless the language is indented."""
    if not source.language.shape.indented:
        return 0
    count = 0
    for found in _NO_DEEPER.finditer(source.text):
        colon = source.at(found.start(2))
        if colon.kind == ":" and colon.parent:
            count += any(each.type == "block" and not each.child_count for each in colon.parent.raw.children)
    return count


def check_blocks(sides: Sides, merged: Version) -> None:
    """Raise Doubt if a line merge put a side's new lines into a different indented block."""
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
            if (aligned and not still_aligned) or into_merge.get(header, new_header) != new_header:
                raise Doubt(f"a line merge would put the code near line {first + 1} into another block")


def _is_code(line: bytes) -> bool:
    """True if the line is neither blank nor a `#` comment."""
    return line.lstrip()[:1] not in (b"", b"#")


def _depth(line: bytes) -> int:
    """Return the length of a line's leading whitespace."""
    return len(line) - len(line.lstrip())


def _line_above(lines: list[bytes], index: int) -> bytes | None:
    """Return the nearest line above `index` that is not blank or a comment, or None."""
    return next((lines[i] for i in range(index - 1, -1, -1) if _is_code(lines[i])), None)


def _block_of(lines: list[bytes], index: int) -> tuple[int, bool]:
    """Return the index of the line that opens this line's block, or -1, and whether it is aligned.

    A line is aligned if it is level with the block's first line, and the opening line ends in a colon.
    """
    depth = first = _depth(lines[index])
    if not depth:
        return -1, True
    for i in range(index - 1, -1, -1):
        if _is_code(lines[i]):
            if _depth(lines[i]) < depth:
                return i, first == depth and lines[i].partition(b"#")[0].rstrip().endswith(b":")
            first = _depth(lines[i])
    return -1, False
