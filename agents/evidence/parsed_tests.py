"""Finds the tests in a source file, and what each asserts."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from agents.evidence.statements import (
    ParsedCode,
    Statement,
    decode,
    is_literal,
    is_string,
    spelling,
    tokens_of,
    value,
)
from merge.syntax import Node

_GROUP = re.compile(rb"(?:\w+\.)?(?:describe|context|suite)\b")
_PLACEHOLDER = re.compile(r"%\w|\$\{[^}]*\}|\$\w+")
_WAY_OUT = re.compile(rb"(?:return|continue|break|(?:\w+\.)?_?(?:exit|[sS]kip\w*|xfail|markTest\w+))\b")
# Ways to write the same assertion, by their canonical word. Words that map to "" are ignored.
_SYNONYMS = {
    "": r"assert|expect|check|require|self|t|to|that|true|ok|if|await|[.:!]|\W*(?:=>|:=)",
    "equal": r"===?|(?:to)?(?:be|(?:strict|deep|deepstrict)?equals?)|eq|is|same",
}
_VARIABLES = ("identifier", "simple_identifier", "variable_name")
_HELPERS = {"self", "$this", "t", "assert", "pytest"}
_CALLED = re.compile(rb" *\(|!(?!=)")
_ASSERT_PREFIX = re.compile(r"(?i)^(?:assert|expect|require|check)_?(?=\w)")


@dataclass(eq=False)
class Test:
    """A test as it is declared in the source."""

    path: str
    name: str
    groups: tuple[str, ...]
    """The classes, modules or titles around it, innermost first."""
    roots: list[Statement]
    """Its outermost statements: one, or a macro and its block."""

    @property
    def line(self) -> int:
        """The line on which the test starts."""
        return self.roots[0].line

    @property
    def text(self) -> bytes:
        """The test's source text."""
        return b" ".join(root.text for root in self.roots)

    @cached_property
    def statements(self) -> list[Statement]:
        """All the test's statements, nested ones included, in source order."""
        return [each for root in self.roots for each in root.walk()]

    @cached_property
    def words(self) -> list[str]:
        """The text of each token in the test."""
        return [word for statement in self.statements for word in statement.words]

    def likeness(self, reported: str) -> tuple[int, int] | None:
        """Score how well this test matches an id that a runner reported. None if its name is not in it.

        The score is the length of the name, then the number of the test's groups that the id has.
        """
        name = self._literal_name
        if not (name and name in reported):
            return None
        if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", reported.replace(self.path, "")):
            return None
        return len(name), sum(group in reported for group in self.groups)

    @cached_property
    def _literal_name(self) -> str:
        """The longest part of the test's name that has no placeholder for a runner to fill in."""
        return max(_PLACEHOLDER.split(self.name), key=len).strip()


@dataclass(eq=False)
class Assertion:
    """What a test asserts, or one row of its table of cases, independent of how it is written."""

    node: Node
    test: Test | None
    is_row: bool = False
    guards: int = 0
    """How many conditions and early exits may keep the assertion from being checked."""
    values: Counter[str] = field(default_factory=Counter)
    words: Counter[str] = field(default_factory=Counter)
    """Its operators, and the names of what it calls or reads."""
    variables: Counter[str] = field(default_factory=Counter)

    @property
    def is_vacuous(self) -> bool:
        """True if it only asserts a constant, or that a variable equals itself."""
        operands = self.values + self.variables
        is_fixed = bool(self.values) and not self.variables
        return self.words.keys() <= {"equal"} and (is_fixed or list(operands.values()) == [2])

    @property
    def essence(self) -> tuple[object, ...]:
        """A key that is equal for assertions that differ only in style, order or variable names."""
        return (
            self.guards,
            *sorted(self.values.elements()),
            *sorted(self.words.elements()),
            len(self.variables),
        )


class TestCode:
    """The tests and assertions in one version of a file."""

    def __init__(self, path: str, code: ParsedCode, top: list[Statement]) -> None:
        """Find the tests in `top`: all of a test file's outermost statements, or the inline tests."""
        self.path, self.top = path, top
        self._testing = code.language.testing
        found = list(self._find(top))
        # Where a later definition replaces an earlier one in silence, only the later one is a test.
        last = {(test.name, test.groups): test for test in found}
        replaces = code.language.shape.indented
        self.tests = list(last.values()) if replaces else found
        self._roots = {root: test for test in found for root in test.roots}

    def assertions(self, but: Collection[Test] = ()) -> list[Assertion]:
        """The assertions in the file's tests, except those in `but`, and the ones outside any test."""
        return list(self._assertions_under(self.top, set(self.tests).difference(but)))

    def _assertions_under(self, statements: list[Statement], wanted: set[Test]) -> Iterator[Assertion]:
        """Yield the assertions nested in the statements, skipping tests that are not `wanted`."""
        for statement in statements:
            if not (test := self._roots.get(statement)):
                yield from self._assertions_in(statement, None)
                yield from self._assertions_under(statement.children, wanted)
            elif test in wanted:
                yield from (found for each in statement.walk() for found in self._assertions_in(each, test))

    def _find(self, statements: list[Statement]) -> Iterator[Test]:
        """Yield the tests declared in these statements, at any depth."""
        for position, statement in enumerate(statements):
            found = re.match(self._testing.test, statement.head)
            if not found:
                yield from self._find(statement.children)
                continue
            # The grammar reads a macro's block, as in `TEST_CASE("x") {}`, as a statement of its own.
            blocks = statement.node.source.language.shape.blocks
            body = [each for each in statements[position + 1 : position + 2] if each.node.kind in blocks]
            name = decode(found[found.lastindex]) if found.lastindex else _title(statement)
            yield Test(self.path, name, _groups_around(statement), [statement, *body])

    def _assertions_in(self, statement: Statement, test: Test | None) -> Iterator[Assertion]:
        """Yield the assertion that one statement makes, or else the rows of its table of cases."""
        if statement.is_import:
            return
        if self._holds(self._testing.failure, statement):
            # What it says is only a message. The condition that leads to it is what is asserted.
            condition = statement.parent
            if condition and condition.node.kind.startswith(("if", "try", "expression")):
                yield _read(
                    Assertion(condition.node, test, guards=_guards(condition, test)), condition.tokens
                )
                return
        declares = statement.is_function and not (test and test.roots[0] is statement)
        asserts = (self._testing.assertion, self._testing.failure)
        if not declares and any(self._holds(pattern, statement) for pattern in asserts):
            tokens = [
                token for token in _without_message(statement) if not (test and value(token) == test.name)
            ]
            yield _read(Assertion(statement.node, test, guards=_guards(statement, test)), tokens)
            return
        for row, tokens in self._rows(statement, test).items():
            yield _read(Assertion(row, test, is_row=True), tokens)

    def _holds(self, pattern: bytes, statement: Statement) -> bool:
        """True if the pattern matches at a token of the statement, other than a string or its name."""
        own = [t for t in statement.tokens if not is_string(t) and spelling(t) != statement.name]
        text, compiled = statement.node.source.text, re.compile(pattern)
        return any(compiled.match(text, token.start, statement.node.end) for token in own)

    def _rows(self, statement: Statement, test: Test | None) -> dict[Node, list[Node]]:
        """The rows of a table of test cases in the statement, each with its tokens.

        A table is a collection that a test or a loop is run over, or a collection of collections.
        """
        tables = self._testing.tables
        drives = statement.node.kind.startswith("for") or bool(test and test.roots[0] is statement)
        rows: dict[Node, list[Node]] = {}
        for token in statement.tokens:
            path = [token, *(node for node in token.ancestors() if node.start >= statement.start)]
            levels = [at for at, node in enumerate(path) if node.kind in tables and at]
            if levels and (drives or len(levels) > 1):
                rows.setdefault(path[levels[-1] - 1], []).append(token)
        return {row: tokens for row, tokens in rows.items() if any(map(is_literal, tokens))}


def owner(tests: Iterable[Test], reported: str, path: str | None) -> Test | None:
    """The test that best matches an id that a runner reported, in `path` if given. None if none does."""
    fits = [(fit, test) for test in tests if path in (None, test.path) and (fit := test.likeness(reported))]
    return max(fits, key=lambda pair: pair[0])[1] if fits else None


def literals(statements: Iterable[Statement]) -> Counter[str]:
    """Count the literal values in the statements."""
    return Counter(spelling(token) for token in tokens_of(statements) if is_literal(token))


def _groups_around(statement: Statement) -> tuple[str, ...]:
    """The names of the classes, modules and `describe` blocks around a statement, innermost first."""
    groups = []
    for outer in statement.ancestors():
        if outer.name:
            groups.append(outer.name)
        elif _GROUP.match(outer.head) and (title := _title(outer)):
            groups.append(title)
    return tuple(groups)


def _title(statement: Statement) -> str:
    """The statement's least deeply nested string, which is its title and not table data. Else ""."""
    strings = [token for token in statement.tokens if is_string(token)]
    return value(min(strings, key=lambda token: sum(1 for _ in token.ancestors()))) if strings else ""


def _without_message(statement: Statement) -> list[Node]:
    """The statement's tokens without the message that follows the comma of a bare `assert`."""
    comma = next((child for child in statement.node.children if child.kind == ","), None)
    return [token for token in statement.tokens if not comma or token.start < comma.start]


def _read(assertion: Assertion, tokens: list[Node]) -> Assertion:
    """Count the tokens into the assertion's values, variables and words, and return the assertion."""
    for token in tokens:
        word, text = spelling(token), token.source.text
        is_call = _CALLED.match(text, token.end)
        is_constant = word[:1].isupper() and not is_call and text[token.end : token.end + 1] != b"."
        if is_literal(token) or is_constant:
            assertion.values[word] += 1
        elif token.kind in _VARIABLES and not is_call and text[token.start - 1 : token.start] != b".":
            assertion.variables.update({word} - _HELPERS)
        elif meaning := _meaning(token):
            assertion.words[meaning] += 1
    return assertion


def _meaning(token: Node) -> str:
    """The canonical word for an assertion's token, such as "equal" for `toBe`. Empty for filler."""
    word = _ASSERT_PREFIX.sub("", spelling(token))
    if word == "!" and token.parent and "unary" in token.parent.kind:
        return "not"
    return next((name for name, ways in _SYNONYMS.items() if re.fullmatch(ways, word.lower())), word)


def _guards(statement: Statement, test: Test | None) -> int:
    """Count the enclosing conditions and handlers, and earlier exits, that may skip a statement."""
    around = list(statement.ancestors())
    conditions = sum(
        each.words[:1] == ["if"] or bool({"except", "catch"}.intersection(each.words)) for each in around
    )
    functions = {each.function for each in (statement, *around)}
    earlier = [each for each in (test.statements if test else ()) if each.node.end <= statement.start]
    return conditions + sum(_leaves(each) and each.function in functions for each in earlier)


def _leaves(statement: Statement) -> bool:
    """True if the statement has a return, break, continue, exit or skip."""
    return any(_WAY_OUT.fullmatch(token.text) for token in statement.tokens if not is_string(token))
