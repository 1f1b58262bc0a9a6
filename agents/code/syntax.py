"""Parsing within limits, and the syntax errors that an edit brings."""

import json
import tomllib
import warnings
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from tree_sitter import Node, Tree

from agents.code.excerpts import clip
from agents.code.text import Text
from merge import languages
from merge.languages import Language, language_for

MAX_PARSED_BYTES = 4_000_000

warnings.filterwarnings("ignore", module="<edited>")  # compile() would print warnings about users' code


class Fault(NamedTuple):
    line: int
    message: str


def is_minified(source: bytes) -> bool:
    return len(source) > 2000 and len(source) > 300 * (source.count(b"\n") + 1)


def parse(language: Language, source: bytes) -> Tree | None:
    """The syntax tree, or None for a file that is too large or too slow to parse."""
    return languages.parse(language, source) if len(source) <= MAX_PARSED_BYTES else None


def new_syntax_error(path: str, before: bytes | None, after: bytes) -> str | None:
    """Describe a syntax error that `after` has and `before` had not."""
    old, new = Text(before or b""), Text(after)
    if new.binary or len(after) > MAX_PARSED_BYTES:
        return None
    language = language_for(path)
    strict = _STRICT.get(language.name if language else path.rpartition(".")[2].lower())
    if strict and not _strict_fault(strict, old.shown):
        fault = _strict_fault(strict, new.shown)
    else:
        fault = _grammar_fault(language, old, new) if language else None
    if fault is None:
        return None
    return f"line {fault.line}: {fault.message}: {clip(_line(new, fault.line), 200)}".removesuffix(": ")


# The grammars forgive some errors, wrong indentation above all. These readers do not, and run nothing.
_STRICT: dict[str, Callable[[str], object]] = {
    "python": lambda source: compile(source, "<edited>", "exec", dont_inherit=True),
    "json": lambda source: source.strip() and json.loads(source),
    "toml": tomllib.loads,
}


def _strict_fault(read: Callable[[str], object], source: str) -> Fault | None:
    try:
        read(source)
    except (SyntaxError, json.JSONDecodeError) as error:
        return Fault(error.lineno or 1, error.msg)
    except ValueError as error:
        message, _, place = str(error).partition(" (at line ")
        return Fault(int(place.partition(",")[0]) if place else source.count("\n") + 1, message)
    except (RecursionError, MemoryError):
        return Fault(1, "nested too deeply")
    return None


def _grammar_fault(language: Language, old: Text, new: Text) -> Fault | None:
    """A grammar stumbles on some valid code, such as macros, so only faults beyond the old ones count."""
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


def _faults(language: Language, text: Text) -> list[Fault]:
    tree = parse(language, text.shown.encode())
    faults = []
    pending: list[Node] = [tree.root_node] if tree and tree.root_node.has_error else []
    while pending:
        node = pending.pop()
        inner = [child for child in node.children if child.has_error]
        if not inner:
            message = f"missing {node.type}" if node.is_missing else "invalid syntax"
            faults.append(Fault(node.start_point[0] + 1, message))
        pending += reversed(inner)
    return faults


def _line(text: Text, number: int) -> str:
    return text.lines[number - 1].strip() if 0 < number <= len(text.lines) else ""
