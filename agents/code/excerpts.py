"""Formats text for the model within size limits, always saying what was cut."""

from collections.abc import Sequence

MAX_CHARACTERS = 16_000
MAX_LINE = 400


def clip_line(line: str, limit: int = MAX_LINE, around: int = 0) -> str:
    """Cut a long line to `limit` characters near column `around`, with a note of how many were cut."""
    if len(line) <= limit:
        return line
    start = max(0, min(around - limit // 4, len(line) - limit))
    return f"{'…' if start else ''}{line[start : start + limit]}… [{len(line) - limit:,} characters cut]"


def numbered(lines: Sequence[str], start: int, end: int, limit: int = MAX_CHARACTERS) -> str:
    """Format lines `start` to `end` (from 1) as `number|text`, cut with a note at `limit` characters.

    The range is clamped to the lines that exist, and each very long line is shortened.
    """
    start, end = max(start, 1), min(end, len(lines))
    # One line asked for alone gets all the room, so that a long one can be read and quoted.
    width = limit - 100 if start == end else min(2000, limit // 2)
    rows = []
    for number in range(start, end + 1):
        row = f"{number}|{clip_line(lines[number - 1], width)}"
        if (limit := limit - len(row) - 1) < 0:
            rows.append(f"[Lines {number}-{end} were cut. Use read_file with start={number}.]")
            break
        rows.append(row)
    return "\n".join(rows)


def listing(rows: Sequence[str], noun: str, advice: str, most: int = 200, limit: int = MAX_CHARACTERS) -> str:
    """Join up to `most` rows within `limit` characters, then say how many were cut and give `advice`."""
    for count, row in enumerate(rows):
        if (limit := limit - len(row) - 1) < 0 or count == most:
            return "\n".join([*rows[:count], f"[{len(rows) - count:,} more {noun} were cut. {advice}]"])
    return "\n".join(rows)


def counted(count: int, noun: str) -> str:
    """Format a count with its noun, such as "1 file" or "1,200 files"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
