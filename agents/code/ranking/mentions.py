"""The paths, stack frames and names in a text. Nothing here knows the repository."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import unquote

MAX_LINE = 2000

_LINE = r"(?P<line>\d{1,9})"
_FILE = r"(?P<path>[^\s():\"']+\.\w+)"

# Frames that list the outermost call first, as Python does.
_OUTERMOST_FIRST = [
    rf'File "(?P<path>[^"]+)", line {_LINE}(?:, in (?P<function>\w+))?',
    rf"^\s*(?:File )?(?:\w:)?{_FILE}(?::{_LINE}[,:])? in (?P<function>[\w.]+)",  # pytest, IPython
    rf"^(?P<path>[^\s:]+\.py):{_LINE}:(?: [\w.]+)? *$",  # pytest's long form
]
_INNERMOST_FIRST = [
    rf"\bat (?:\S*/)?(?P<package>(?:[\w$]+\.)*)[\w$]+\.(?P<function>[\w$<>]+)\({_FILE}:{_LINE}\)",  # JVM
    rf"^\s*at (?:async |new )?(?P<function>[\w$.<>#]+)[^(]*\((?P<path>[^()]+?):{_LINE}:\d+\)",  # Node
    rf"^\s*#\d+ +(?:0x\w+ in )?(?P<function>[\w:~]+).* {_FILE}:{_LINE}",  # gdb, sanitizers
    rf"(?:^\s*at (?:async )?|panicked at (?:'.*', )?)(?P<path>\S+?\.\w+):{_LINE}",  # Node, Rust
    rf"^\s+(?:\w:)?(?P<path>[^\s:]+\.go):{_LINE}(?: \+0x\w+)?\s*$",  # Go
    rf"{_FILE}:{_LINE}:in [`'](?:block (?:\(.*\) )?in )?(?:[\w:]+[#.])?(?P<function>\w+)?",  # Ruby
    rf"^\s*at [^(]*\.(?P<function>\w+)\(.*\) in (?:\w:)?(?P<path>[^:]+):line {_LINE}",  # .NET
    rf"(?:^#\d+ | in )(?:\w:)?(?P<path>[^\s:(]+\.php)(?:[(:]| on line ){_LINE}",  # PHP
]
_ERRORS = [
    rf"^\s*(?:\w:)?{_FILE}:{_LINE}(?::\d+)?: (?:fatal |runtime )?error\b",  # gcc, clang
    rf"^\s*--> {_FILE}:{_LINE}",  # rustc
]
_FRAMES = [re.compile(each) for each in _OUTERMOST_FIRST + _INNERMOST_FIRST + _ERRORS]
_MAYBE_FRAME = re.compile(r'\.\w+(?::\d|:line |\(\d|", line | on line | in )')
_PATH = re.compile(
    r"(?<![\w./\\@%+~-])(?P<path>[\w./\\@%+~-]+)(?:\?[\w=&]*)?"
    rf"(?:(?::|#L|\(|:\[|,? \(?line ){_LINE})?",
    re.ASCII,
)
_PATH_OF_ANY_SCRIPT = re.compile(_PATH.pattern)
_URL = re.compile(r"https?://\S+")
_NAME = re.compile(r"(?<![\w$])[A-Za-z_$][\w$]*(?:(?:\.|::|#|->)[A-Za-z_$][\w$]*)*", re.ASCII)
_CALL = re.compile(r"(?<![\w$])([\w$]+)\(", re.ASCII)
_SPAN = re.compile(r"`([^`\n]{1,200})`")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_TIMESTAMP = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_TEMPLATE_COMMENT = re.compile(r"<!--(?:(?!<!--|-->).)*-->", re.DOTALL)


@dataclass(frozen=True)
class PathMention:
    """A file path found in a text, with any line and function given beside it."""

    path: str
    kind: Literal["frame", "error", "link", "path"]
    line: int | None = None
    function: str | None = None


@dataclass(frozen=True)
class NameMention:
    """An identifier found in a text, split at dots and similar separators."""

    parts: tuple[str, ...]
    code: bool
    """True if its spelling, backticks or a following parenthesis mark it as code and not a plain word."""


def cleaned(text: str) -> str:
    """Remove colour codes, log timestamps, HTML comments and outer whitespace, and turn CRLF into LF."""
    text = _TIMESTAMP.sub("", _COLOUR.sub("", _TEMPLATE_COMMENT.sub("", text.lstrip("\ufeff"))))
    return text.replace("\r\n", "\n").strip()


def frames(text: str) -> list[PathMention]:
    """Return the stack frames and compiler errors in a text, the nearest to the fault first."""
    outermost_first: list[PathMention] = []
    innermost_first: list[PathMention] = []
    for line in text.split("\n"):
        if len(line) > MAX_LINE or not _MAYBE_FRAME.search(line):
            continue
        for pattern in _FRAMES:
            if match := pattern.search(line):
                if pattern.pattern in _OUTERMOST_FIRST:
                    outermost_first.append(_frame(match))
                else:
                    innermost_first.append(_frame(match))
                break
    return list(dict.fromkeys([*reversed(outermost_first), *innermost_first]))


def paths(text: str) -> list[PathMention]:
    """Return everything outside a text's stack frames that could be a file path or link, with any line.

    Nothing is checked against a repository, so ordinary words are included too.
    """
    prose = "\n".join(line for line in text.split("\n") if not frames(line))
    found = [PathMention(span, "path") for span in _SPAN.findall(prose) if " " in span and "." in span]
    # Both patterns, because a script without spaces may run into a path, or be part of one.
    for pattern in [_PATH] if prose.isascii() else [_PATH, _PATH_OF_ANY_SCRIPT]:
        for match in pattern.finditer(prose):
            mention = PathMention(match["path"].rstrip("."), "path", int(match["line"] or 0) or None)
            if mention.path.startswith("//"):
                mention = replace(mention, path=unquote(mention.path), kind="link")
            found.append(mention)
    return list(dict.fromkeys(found))


def names(text: str) -> Iterator[NameMention]:
    """Yield every identifier in a text outside URLs, dotted or not, as often as it occurs."""
    text = _URL.sub(" ", text)
    in_code = {name for span in _SPAN.findall(text) for name in _NAME.findall(span)}
    for match in _NAME.finditer(text):
        name = match[0]
        shaped = not name.isalpha() or not (name[1:].islower() or name.isupper())
        if len(name) <= 200:
            code = shaped or name in in_code or text.startswith("(", match.end())
            yield NameMention(tuple(re.split(r"\.|::|#|->", name)), code)


def calls(text: str) -> set[str]:
    """Return the names in a text that are directly followed by an opening parenthesis."""
    return {match[1] for match in _CALL.finditer(text)}


def _frame(match: re.Match[str]) -> PathMention:
    """Convert a regex match of a stack frame or compiler error into a PathMention."""
    found = match.groupdict()
    folder = (found.get("package") or "").replace(".", "/")
    function = re.split(r"[.:]", found.get("function") or "")[-1]
    kind: Literal["frame", "error"] = "error" if match.re.pattern in _ERRORS else "frame"
    return PathMention(folder + found["path"], kind, int(found["line"] or 0) or None, function or None)
