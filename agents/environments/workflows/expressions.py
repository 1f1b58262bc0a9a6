"""Evaluates a workflow's `${{ }}` expressions, as far as the repository's files decide them.

A value that is known only when the job runs is UNKNOWN. A mapping that has UNKNOWN as a key is incomplete:
a key that it lacks is UNKNOWN too, where in any other mapping it is empty.
"""

import json
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from agents.project.shell import UNKNOWN

MAX_TOKENS = 200
MAX_FILLED = 50_000
INCOMPLETE: Mapping[str, Any] = {UNKNOWN: UNKNOWN}

Contexts = Mapping[str, Any]

_TOKEN = re.compile(r"'(?:[^']|'')*'|-?\d[\d.]*|[\w*-]+|[=!<>]=|&&|\|\||\S")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_EMBEDDED = re.compile(r"(?s)\$\{\{(.{0,2000}?)\}\}")


def fill(text: str, contexts: Contexts) -> str:
    """Replace each `${{ }}` expression in a text with its value, or with UNKNOWN."""
    filled = _EMBEDDED.sub(lambda found: as_text(_evaluate(found[1], contexts))[:1000], text[:MAX_FILLED])
    return filled.replace("${{", UNKNOWN)


def fill_table(values: Any, contexts: Contexts) -> dict[str, str]:
    """Evaluate the expressions in an `env` or `with` table, and convert each value to text.

    A value that is not a table gives `INCOMPLETE`, or {} if it is empty.
    """
    values = resolve(values, contexts)
    if not isinstance(values, dict):
        return dict(INCOMPLETE) if values else {}
    return {name: as_text(value) for name, value in values.items()}


def resolve(value: Any, contexts: Contexts) -> Any:
    """Evaluate the expressions in any YAML value. One that stands alone may give a list or a mapping."""
    if isinstance(value, dict):
        return {key: resolve(item, contexts) for key, item in value.items()}
    if isinstance(value, list):
        return [resolve(item, contexts) for item in value]
    if not isinstance(value, str) or "${{" not in value:
        return value
    alone = _EMBEDDED.fullmatch(value.strip())
    return _evaluate(alone[1], contexts) if alone and "${{" not in alone[1] else fill(value, contexts)


def holds(condition: Any, contexts: Contexts) -> bool | None:
    """Whether an `if` is true. None if that depends on the event or on another step's result.

    A condition on a matrix value, an input or a variable that is unknown counts as false: it picks one
    variant of the job, and there is no telling which is the usual one.
    """
    if condition is None:
        return True
    parser = _ExpressionParser(str(condition).strip().removeprefix("${{").removesuffix("}}"), contexts)
    value = parser.evaluate()
    if value != UNKNOWN:
        return _is_true(value)
    return False if parser.unknown_contexts & {"matrix", "inputs", "env"} else None


def as_text(value: Any) -> str:
    """Convert an expression's value to text. None is "", and a list or a mapping is UNKNOWN."""
    if isinstance(value, bool):
        return str(value).lower()
    if value is None:
        return ""
    return value if isinstance(value, str) else UNKNOWN


def _evaluate(expression: str, contexts: Contexts) -> Any:
    """The value of one GitHub Actions expression, or UNKNOWN."""
    return _ExpressionParser(expression, contexts).evaluate()


def _is_true(value: Any) -> bool:
    """Whether a value counts as true. YAML scalars are read as text, so `false` and `0` are false too."""
    return value not in ("", "false", "0", False, None)


def _equal(one: Any, other: Any) -> Any:
    """Compare two values as text, ignoring case. UNKNOWN if either is unknown."""
    texts = as_text(one).lower(), as_text(other).lower()
    return UNKNOWN if UNKNOWN in "".join(texts) else texts[0] == texts[1]


def _contains(whole: Any, part: str) -> Any:
    """GitHub's `contains()`: whether a text or a list holds `part`, ignoring case. May be UNKNOWN."""
    if not isinstance(whole, list):
        return as_text(part).lower() in whole.lower()
    matches = [_equal(item, part) for item in whole]
    return True in matches or (UNKNOWN if UNKNOWN in matches else False)


def _format(text: str, *values: Any) -> str:
    """GitHub's `format()`: replace `{0}`, `{1}` and so on with the values, and unescape double braces."""
    return re.sub(r"\{(\d)\}|\{\{|\}\}", lambda at: as_text(values[int(at[1])]) if at[1] else at[0][0], text)


def _member(value: Any, key: Any) -> Any:
    """The result of `value.key` or `value[key]`. Names are not case-sensitive."""
    if UNKNOWN in (value, key) or key == "*":
        return UNKNOWN
    if isinstance(value, list):
        return value[int(key)]
    if not isinstance(value, Mapping):
        return ""
    if key in value:
        return value[key]
    same = (item for name, item in value.items() if name.lower() == key.lower())
    return next(same, value.get(UNKNOWN, ""))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "always": lambda: True,
    "success": lambda: True,
    "failure": lambda: False,
    "cancelled": lambda: False,
    "contains": _contains,
    "startswith": lambda whole, part: as_text(whole).lower().startswith(as_text(part).lower()),
    "endswith": lambda whole, part: as_text(whole).lower().endswith(as_text(part).lower()),
    "format": _format,
    "join": lambda items, by=",": by.join(map(as_text, items)) if isinstance(items, list) else items,
    "fromjson": lambda text: json.loads(as_text(text), parse_int=str, parse_float=str),
}


class _ExpressionParser:
    """Evaluates one expression. An operator on UNKNOWN gives UNKNOWN, unless its other side decides it."""

    def __init__(self, expression: str, contexts: Contexts) -> None:
        self._tokens = _TOKEN.findall(expression)
        self._contexts = contexts
        self.unknown_contexts: set[str] = set()  # those in which a look-up gave UNKNOWN

    def evaluate(self) -> Any:
        """The expression's value, or UNKNOWN if it is too long, invalid or not decided by the files."""
        if len(self._tokens) > MAX_TOKENS:
            return UNKNOWN
        try:
            value = self._or()
        except (AttributeError, IndexError, TypeError, ValueError, RecursionError):
            return UNKNOWN  # bad syntax, or an argument of the wrong type
        return UNKNOWN if self._tokens else value

    def _or(self) -> Any:
        """Consume and evaluate operands joined by the OR operator, giving the first true one or the last."""
        value = self._and()
        while self._take("||"):
            other = self._and()
            value = value if _is_true(value) else other
        return value

    def _and(self) -> Any:
        """Consume and evaluate `a && b && ...`, giving the first false operand, UNKNOWN, or the last."""
        value = self._comparison()
        while self._take("&&"):
            other = self._comparison()
            value = value if not _is_true(value) or (value == UNKNOWN and _is_true(other)) else other
        return value

    def _comparison(self) -> Any:
        """Consume and evaluate an operand, and any comparison such as `==` or `<` that follows it."""
        value = self._operand()
        if sign := self._take("==") or self._take("!="):
            equal = _equal(value, self._operand())
            return UNKNOWN if equal == UNKNOWN else equal == (sign == "==")
        if self._tokens and self._tokens[0] in _ORDERINGS:
            compare = _ORDERINGS[self._tokens.pop(0)]
            sides = [as_text(value), as_text(self._operand())]
            is_numeric = all(re.fullmatch(r"-?\d+(\.\d+)?", side) for side in sides)
            return compare(*map(float, sides)) if is_numeric else UNKNOWN
        return value

    def _operand(self) -> Any:
        """Consume and evaluate a negation, literal, bracketed expression, call or context look-up."""
        token = self._tokens.pop(0)
        if token == "!":
            value = self._operand()
            return UNKNOWN if value == UNKNOWN else not _is_true(value)
        if token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if re.fullmatch(r"true|false|null|-?[\d.]+", token):
            return "" if token == "null" else token
        if token == "(":
            return self._members(self._arguments()[0])
        if self._take("("):
            values, function = self._arguments(), _FUNCTIONS.get(token.lower())
            return self._members(function(*values) if function and UNKNOWN not in values else UNKNOWN)
        value = self._members(self._contexts.get(token.lower(), UNKNOWN))
        if value == UNKNOWN:
            self.unknown_contexts.add(token.lower())
        return value

    def _arguments(self) -> list[Any]:
        """Consume and evaluate comma-separated expressions, up to and including the closing bracket."""
        values = []
        while not self._take(")"):
            values.append(self._or())
            self._take(",")
        return values

    def _members(self, value: Any) -> Any:
        """Consume each `.name` and `[key]` that comes next, and look it up in the value."""
        while opening := self._take(".") or self._take("["):
            value = _member(value, self._tokens.pop(0) if opening == "." else self._or())
            if opening == "[":
                self._take("]")
        return UNKNOWN if isinstance(value, str) and UNKNOWN in value else value

    def _take(self, token: str) -> str | None:
        """Consume and return the next token if it is this one. Otherwise return None."""
        return self._tokens.pop(0) if self._tokens[:1] == [token] else None
