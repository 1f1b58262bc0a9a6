"""Applies a model's search-and-replace edit at the one place it means, changing nothing else."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz import fuzz, process
from rapidfuzz.distance import Indel

from agents.code.excerpts import clip_line, numbered
from agents.code.file_text import FileText
from agents.code.syntax import new_syntax_error
from agents.errors import ToolError
from agents.text import printable

CONTEXT_LINES = 3
NOTE_CHARACTERS = 4000
TAB_WIDTH = 4
_LINE_NUMBER = re.compile(r"^\d+\|", re.MULTILINE)


@dataclass(frozen=True)
class EditResult:
    """A file's bytes after an edit, and the message for the model."""

    content: bytes
    note: str
    """For the model: the edited lines in context, and any new syntax error."""


class _Splice(NamedTuple):
    """A replacement of the characters from `start` to `end`, with a remark for the model."""

    start: int
    end: int
    new: str
    remark: str = ""


def apply_edit(path: str, content: bytes, old: str, new: str) -> EditResult:
    """Return the file's bytes with the one occurrence of `old` replaced by `new`, and a note on it.

    Indentation and line endings need not match. A new syntax error does not stop the edit: the note warns of
    it. Raises ToolError if the file is binary, or `old` is empty, missing or ambiguous.
    """
    text, path = FileText(content), printable(path)
    if text.binary:
        raise ToolError(f"{path} is a binary file, and cannot be edited.")
    if not old and text.shown:
        raise ToolError("`old` is empty. Quote the lines to replace, or use write_file for the whole file.")
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")

    readings = []
    for splice in _readings(path, text, old, new):
        result = text.splice(splice.start, splice.end, splice.new)
        error = new_syntax_error(path, content, result)
        readings.append((splice, result, error))
        if error is None:
            break
    # The loop stops at a reading with no syntax error. If every one has an error, take the likeliest.
    if error is not None:
        splice, result, error = readings[0]
    if result == content:
        return EditResult(content, f"{path} is unchanged: `new` is what it already holds.")

    first = text.shown.count("\n", 0, splice.start) + 1
    last = first + splice.new.rstrip("\n").count("\n")
    spans = [(first - CONTEXT_LINES, last + CONTEXT_LINES)]
    if last - first > CONTEXT_LINES and not (error or splice.remark):  # The model knows what it wrote.
        spans = [(first - CONTEXT_LINES, first), (last, last + CONTEXT_LINES)]
    lines = "\n…\n".join(
        numbered(FileText(result).lines, start, end, NOTE_CHARACTERS) for start, end in spans
    )
    warning = f"\nThe edit was made, but it brings a syntax error at {error}" if error else ""
    return EditResult(result, f"Edited {path}{splice.remark}:\n{lines}{warning}")


def encode_like(previous: bytes | None, text: str) -> bytes:
    """Encode `text` with the byte order mark, line endings and encoding of the file that it replaces."""
    model = FileText(previous or b"")
    if model.binary or not model.shown:
        return FileText(b"" if model.binary else previous or b"").splice(0, 0, text)
    return model.splice(0, len(model.shown), text.removeprefix("\ufeff").replace("\r\n", "\n"))


def _readings(path: str, text: FileText, old: str, new: str) -> list[_Splice]:
    """Return the replacements that an edit may mean, likeliest first. They differ only in indentation.

    Raises ToolError unless `old` matches exactly one place.
    """
    shown = text.shown
    exact = _occurrences(shown, old)
    whole = [at for at in exact if _on_line_bounds(shown, at, at + len(old))]
    quoted = old.removesuffix("\n").split("\n")
    loose = _loose_matches(text.lines, quoted) if old.strip() and not whole else []

    if not whole and not exact and not loose:
        raise ToolError(_not_found_message(path, text, old))
    if not (whole or exact):
        _require_one(path, text, loose)
        return _refitted(text, loose[0], old, new)
    at = (whole or exact)[0]
    _require_one(path, text, [shown.count("\n", 0, each) for each in (whole or exact)[:20]], whole or exact)
    literal = _Splice(at, at + len(old), new)
    if (line := shown.count("\n", 0, at)) not in loose:
        return [literal]
    # The quote begins inside a line's indentation: it is either a fragment, or wrongly indented.
    refitted = _refitted(text, line, old, new)[0]
    if len(quoted) == 1 and (_indent(old) or re.match(r".*\n\S", new)):
        return [refitted, literal]
    return [literal, refitted]


def _occurrences(text: str, part: str) -> list[int]:
    """Return the offsets at which `part` occurs in `text`, overlaps included, up to 100,000 of them."""
    found = [text.find(part)]
    while found[-1] >= 0 and len(found) <= 100_000:
        found.append(text.find(part, found[-1] + 1))
    return found[:-1]


def _on_line_bounds(text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` consists of whole lines."""
    starts = start == 0 or text[start - 1] == "\n"
    return starts and (end == len(text) or "\n" in text[end - 1 : end + 1])


def _loose_matches(lines: list[str], quoted: list[str]) -> list[int]:
    """Return the 0-based line numbers where the quoted lines occur, ignoring space around each line."""
    bare = "".join(f"\n{line.strip()}" for line in lines) + "\n"
    found, line, previous = [], 0, 0
    for at in _occurrences(bare, "".join(f"\n{line.strip()}" for line in quoted) + "\n"):
        line, previous = line + bare.count("\n", previous, at), at
        found.append(line)
    return found


def _require_one(path: str, text: FileText, lines: list[int], matches: list[int] | None = None) -> None:
    """Raise ToolError, showing the first few places, unless the edit matches exactly one place.

    `lines` are the places' 0-based line numbers. If `matches` is given, it is what is counted.
    """
    if (count := len(matches or lines)) == 1:
        return
    places = [numbered(text.lines, line, line + 2, 500) for line in list(dict.fromkeys(lines))[:5]]
    raise ToolError(
        f"`old` matches {count:,} places in {path}, so nothing was changed. "
        f"Quote more lines around the one you mean. The first of them:\n" + "\n...\n".join(places)
    )


def _refitted(text: FileText, line: int, old: str, new: str) -> list[_Splice]:
    """Return two replacements of the lines quoted at `line`: `new` re-indented to fit, then as written."""
    quoted = old.removesuffix("\n").split("\n")
    actual = text.lines[line : line + len(quoted)]
    start = sum(map(len, text.lines[:line])) + line
    end = start + len("\n".join(actual))
    if old.endswith("\n") and end < len(text.shown):
        end += 1
    elif old.endswith("\n"):
        new = new.removesuffix("\n")
    fitted = "\n".join(_reindent(new.split("\n"), quoted, actual, text.lines))
    return [
        _Splice(start, end, fitted, ", with the indentation fitted to the file"),
        _Splice(start, end, new),
    ]


def _reindent(new: list[str], quoted: list[str], actual: list[str], file: list[str]) -> list[str]:
    """Re-indent the `new` lines to fit the file, by how the `quoted` lines differ from the `actual` ones.

    A line that is the same in `quoted` and `new` is taken unchanged from `actual`.
    """
    anchors = [(at, _width(line)) for at, line in enumerate(quoted) if line.strip()]
    indented = next((line for line in [*actual, *file] if line.strip() and _indent(line)), "")
    tabs = indented.startswith("\t")
    scale = (
        _indent_step(actual) / _indent_step(quoted) if _indent_step(actual) and _indent_step(quoted) else 1.0
    )
    if not _indent_step(quoted) and _indent_step(new) in (2, 4, 8) and _indent_step(file) in (2, 4, 8):
        scale = _indent_step(file) / _indent_step(new)

    def fit(line: str, near: int) -> str:
        """Re-indent one new line by the quoted line nearest to `near`, preferring equal indentation."""
        if not line.strip():
            return ""
        width = _width(line)
        at, known = min(anchors, key=lambda each: (each[1] != width, each[0] > near, abs(each[0] - near)))
        if known == width:
            return _indent(actual[at]) + line.lstrip(" \t")
        target = max(0, _width(actual[at]) + round((width - known) * scale))
        indent = "\t" * (target // TAB_WIDTH) + " " * (target % TAB_WIDTH) if tabs else " " * target
        return indent + line.lstrip(" \t")

    fitted = []
    for step in Indel.opcodes(quoted, new):
        if step.tag == "equal":
            fitted += actual[step.src_start : step.src_end]
        else:
            fitted += [fit(line, step.src_start) for line in new[step.dest_start : step.dest_end]]
    return fitted


def _indent(line: str) -> str:
    """Return a line's leading spaces and tabs."""
    return line[: len(line) - len(line.lstrip(" \t"))]


def _width(line: str) -> int:
    """Return the width of a line's indentation in columns, with tabs expanded."""
    return len(_indent(line).expandtabs(TAB_WIDTH))


def _indent_step(lines: list[str]) -> int:
    """The usual width of one level of indentation, or 0 if all lines are level."""
    widths = [_width(line) for line in lines if line.strip()]
    steps = Counter(abs(after - before) for before, after in pairwise(widths) if after != before)
    return min(steps, key=lambda step: (-steps[step], step), default=0)


def _not_found_message(path: str, text: FileText, old: str) -> str:
    """Build the error message for an `old` text that is not in the file, showing the closest lines."""
    message = f"`old` is not in {path}, so nothing was changed."
    if _LINE_NUMBER.match(old):
        message += " Leave out the line numbers: they are not part of the file."
    quoted = [line.strip() for line in _LINE_NUMBER.sub("", printable(old)).strip("\n").split("\n")]
    bare = [line.strip()[:300] for line in text.lines]

    # Each quoted line votes for where the quote would begin, if it were one of the lines that it resembles.
    votes: dict[int, float] = {}
    for offset, line in [pair for pair in enumerate(quoted) if pair[1]][:40]:
        for _, score, at in process.extract(line[:300], bare, scorer=fuzz.ratio, limit=10, score_cutoff=50):
            votes[at - offset] = votes.get(at - offset, 0) + score**3 * min(len(line), 40)
    if not votes:
        return f"{message} Nothing there is like it: read the file first."
    start = max(max(votes, key=votes.__getitem__), 0)
    there = {line.strip() for line in text.lines[start : start + len(quoted) + 1]}
    if absent := next((line for line in quoted if line and line not in there), None):
        message += f" The first line that differs is: {clip_line(absent, 200)}"
    closest = numbered(text.lines, start, start + len(quoted) + 1, NOTE_CHARACTERS)
    return f"{message}\nThe closest text:\n{closest}"
