"""Parses files within limits, and finds the syntax errors that an edit introduces."""

import json
import re
from collections import Counter
from typing import NamedTuple

from tree_sitter import Node, Tree

from agents.code.excerpts import clip_line
from agents.code.file_text import FileText
from agents.code.strict_parsers import STRICTER, Reader, data_readers, read_cell, read_notebook, read_python
from merge import languages
from merge.languages import Language, language_for

MAX_PARSED_BYTES = 4_000_000
MAX_DATA_BYTES = 20_000_000

# The repository's Python may be newer than the one that runs Remend.
_NEWER_PYTHON = re.compile(
    r"""^(type \w+.*=|(async )?def \w+\[|class \w+\[|except\*? [\w.]+,)|\b(?i:r?[ft]r?)["']"""
)


class SyntaxFault(NamedTuple):
    """A syntax error's line, counted from 1, and its message."""

    line: int
    message: str


def parse(language: Language, source: bytes) -> Tree | None:
    """The syntax tree, or None for a file that is too large or too slow to parse."""
    return languages.parse(language, source) if len(source) <= MAX_PARSED_BYTES else None


def parses(path: str, content: bytes) -> bool:
    """True if a parser for this kind of file finds no syntax error in the content.

    False too if there is no parser, or the file is binary or too large.
    """
    text, readers, language = FileText(content), data_readers(path), language_for(path)
    if text.binary or len(content) > MAX_PARSED_BYTES:
        return False
    if readers:
        return any(not _strict_fault(STRICTER.get(read, read), text.shown) for read in readers)
    if language and language.name == "python":
        return not _strict_fault(read_python, text.shown)
    tree = parse(language, text.shown.encode()) if language else None
    return bool(tree and not tree.root_node.has_error)


def new_syntax_error(path: str, before: bytes | None, after: bytes) -> str | None:
    """Describe a syntax error that `after` has and `before` had not, with its line, or return None.

    `before` is None for a new file. Binary, oversized and unknown files are not checked, nor are new data
    files other than notebooks, since tests need malformed samples.
    """
    old, new = FileText(before or b""), FileText(after)
    readers, language = data_readers(path), language_for(path)
    if new.binary or len(after) > (MAX_DATA_BYTES if readers else MAX_PARSED_BYTES):
        return None
    if read_notebook in readers:
        fault = _data_fault(readers, old, new) or _cell_fault(old, new)
    elif readers:
        fault = _data_fault(readers, old, new) if before is not None else None
    else:
        fault = _code_fault(language, old, new) if language else None
    if fault is None:
        return None
    return f"line {fault.line}: {fault.message}: {clip_line(_line(new, fault.line), 200)}".removesuffix(": ")


def _code_fault(language: Language, old: FileText, new: FileText) -> SyntaxFault | None:
    """Return a syntax error that an edit added to source code, or None.

    Python is checked with its compiler where possible, since the grammar forgives errors such as wrong
    indentation.
    """
    if language.name == "python" and not _strict_fault(read_python, old.shown):
        fault = _strict_fault(read_python, new.shown)
        may_be_newer = fault and _NEWER_PYTHON.search(_line(new, fault.line))
        if not fault or not may_be_newer or re.search("indent|outside", fault.message):
            return fault
    return _grammar_fault(language, old, new)


def _data_fault(readers: tuple[Reader, ...], old: FileText, new: FileText) -> SyntaxFault | None:
    """Return a syntax error in a data file's new text, by the strictest parser that accepted the old text.

    Returns None if the text is unchanged or valid, or the old text was invalid already.
    """
    if old.shown == new.shown:
        return None
    for read in readers:
        if not old.shown.strip() or not _strict_fault(read, old.shown):
            return _strict_fault(read, new.shown)
    return None


def _cell_fault(old: FileText, new: FileText) -> SyntaxFault | None:
    """Return a syntax error in a notebook's new or changed code cells, or None.

    Some cells are not meant to run, so a broken one counts only if a valid one is gone.
    """
    if _strict_fault(read_notebook, old.shown) or _strict_fault(read_notebook, new.shown):
        return None
    before, after = read_notebook(old.shown), read_notebook(new.shown)
    if not any(cell not in after and not _strict_fault(read_cell, cell) for cell in before):
        return None
    for cell in after:
        if cell not in before and (fault := _strict_fault(read_cell, cell)):
            quoted = json.dumps(cell.split("\n")[: fault.line][-1], ensure_ascii=False)[:-1]
            return SyntaxFault(new.shown.count("\n", 0, max(new.shown.find(quoted), 0)) + 1, fault.message)
    return None


def _strict_fault(read: Reader, source: str) -> SyntaxFault | None:
    """Parse the source with `read`, and return the syntax error that it raises, or None."""
    try:
        read(source)
    except (SyntaxError, json.JSONDecodeError) as error:
        return SyntaxFault(error.lineno or 1, error.msg)
    except ValueError as error:
        message, _, place = str(error).partition(" (at line ")
        return SyntaxFault(int(place.partition(",")[0]) if place else source.count("\n") + 1, message)
    except (RecursionError, MemoryError):
        return SyntaxFault(1, "nested too deeply")
    return None


def _grammar_fault(language: Language, old: FileText, new: FileText) -> SyntaxFault | None:
    """Return the first tree-sitter error that `new` has beyond those of `old`, or None.

    A grammar fails on some valid code, such as macros, so existing errors do not count.
    """
    after = _faults(language, new)
    before = _faults(language, old) if after else []
    if len(after) <= len(before):
        return None
    known = Counter(_line(old, fault.line) for fault in before)
    for fault in after:
        known[_line(new, fault.line)] -= 1
        if known[_line(new, fault.line)] < 0:
            return fault
    return None


def _faults(language: Language, text: FileText) -> list[SyntaxFault]:
    """Return the innermost errors in the text's tree-sitter parse, in source order."""
    tree = parse(language, text.shown.encode())
    faults = []
    pending: list[Node] = [tree.root_node] if tree and tree.root_node.has_error else []
    while pending:
        node = pending.pop()
        inner = [child for child in node.children if child.has_error]
        if not inner:
            message = f"missing {node.type}" if node.is_missing else "invalid syntax"
            faults.append(SyntaxFault(node.start_point[0] + 1, message))
        pending += reversed(inner)
    return faults


def _line(text: FileText, number: int) -> str:
    """Return the stripped line with this number, counted from 1, or "" if there is none."""
    return text.lines[number - 1].strip() if 0 < number <= len(text.lines) else ""
