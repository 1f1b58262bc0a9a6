"""The `${{ }}` expressions of a workflow, as far as the file itself decides them."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from agents.project.shell import UNKNOWN

MAX_TOKENS = 200
MAX_FILLED = 50_000

_TOKEN = re.compile(r"'(?:[^']|'')*'|[\w.*-]+|[=!]=|&&|\|\||\S")
_EMBEDDED = re.compile(r"(?s)\$\{\{(.{0,2000}?)\}\}")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "always": lambda: True,
    "success": lambda: True,
    "failure": lambda: False,
    "cancelled": lambda: False,
    "contains": lambda whole, part: _text(part).lower() in _text(whole).lower(),
    "startswith": lambda whole, part: _text(whole).lower().startswith(_text(part).lower()),
    "endswith": lambda whole, part: _text(whole).lower().endswith(_text(part).lower()),
    "format": lambda text, *values: re.sub(r"\{(\d)\}", lambda at: _text(values[int(at[1])]), _text(text)),
}


class _Undecided(Exception):
    """The value depends on the event, on another step or on a secret."""


def fill(text: str, contexts: Mapping[str, Any]) -> str:
    """The text with the value of each expression in its place, or UNKNOWN."""

    def value(found: re.Match[str]) -> str:
        try:
            return _text(_evaluate(found[1], contexts))[:1000]
        except _Undecided:
            return UNKNOWN

    return _EMBEDDED.sub(value, text[:MAX_FILLED]).replace("${{", UNKNOWN)


def may_hold(condition: str, contexts: Mapping[str, Any]) -> bool:
    """False only if an `if` is certain to fail."""
    try:
        return _truth(_evaluate(condition.strip().removeprefix("${{").removesuffix("}}"), contexts))
    except _Undecided:
        return True


def _evaluate(expression: str, contexts: Mapping[str, Any]) -> Any:
    tokens = _TOKEN.findall(expression)
    if len(tokens) > MAX_TOKENS:
        raise _Undecided
    parser = _Parser(tokens, contexts)
    try:
        value = parser.either()
    except (IndexError, KeyError, TypeError, RecursionError):
        raise _Undecided from None
    if parser.tokens or value is UNKNOWN:
        raise _Undecided
    return value


class _Parser:
    """UNKNOWN spreads through each operator, unless the other side settles it."""

    def __init__(self, tokens: list[str], contexts: Mapping[str, Any]) -> None:
        self.tokens = tokens
        self._contexts = contexts

    def either(self) -> Any:
        value = self._both()
        while self._take("||"):
            other = self._both()
            value = value if _truth(value) else other
        return value

    def _both(self) -> Any:
        value = self._comparison()
        while self._take("&&"):
            other = self._comparison()
            value = value if not _truth(value) or (value is UNKNOWN and _truth(other)) else other
        return value

    def _comparison(self) -> Any:
        value = self._operand()
        if operator := self._take("==") or self._take("!="):
            other = self._operand()
            if UNKNOWN in (value, other):
                return UNKNOWN
            return (_text(value).lower() == _text(other).lower()) == (operator == "==")
        return value

    def _operand(self) -> Any:
        token = self.tokens.pop(0)
        if token == "!":
            return value if (value := self._operand()) is UNKNOWN else not _truth(value)
        if token == "(":
            return self._arguments()[0]
        if token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if self._take("("):
            values, function = self._arguments(), _FUNCTIONS.get(token.lower())
            return function(*values) if function and UNKNOWN not in values else UNKNOWN
        return token if re.fullmatch(r"true|false|-?[\d.]+", token) else self._look_up(token)

    def _arguments(self) -> list[Any]:
        values = []
        while not self._take(")"):
            values.append(self.either())
            self._take(",")
        return values

    def _look_up(self, path: str) -> Any:
        context, *keys = path.split(".")
        value = "" if path == "null" else self._contexts.get(context, UNKNOWN)
        for key in keys:
            if value is not UNKNOWN:
                absent = "" if context in ("matrix", "env", "inputs") else UNKNOWN
                value = value.get(key, absent) if isinstance(value, Mapping) else ""
        return value

    def _take(self, token: str) -> str | None:
        return self.tokens.pop(0) if self.tokens[:1] == [token] else None


def _truth(value: Any) -> bool:
    """The workflow is read with every scalar as text, so `false` is too."""
    return value not in ("", "false", "0", False)


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else value if isinstance(value, str) else UNKNOWN
