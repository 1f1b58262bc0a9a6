"""Test code inside a file of product code: doctests, and Rust's test modules."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agents.evidence.statements import ParsedCode, Statement

Key = tuple[str, ...]


class InlineTestSlot(NamedTuple):
    """A byte range of a file that holds inline test code, or where a doctest could go."""

    start: int
    end: int
    holds_test: bool


def inline_tests(code: ParsedCode) -> list[Statement]:
    """The outermost statements that are compiled only for tests."""
    return [statement for statement in code.top if is_inline_test(statement)]


def is_inline_test(statement: Statement) -> bool:
    """True if the statement is, or is inside, a declaration that is compiled only for tests."""
    pattern = statement.node.source.language.testing.inline
    declarations = (each for each in (statement, *statement.ancestors()) if not each.function)
    return any(re.match(pattern, each.head) for each in declarations)


def holds_tests(code: ParsedCode) -> bool:
    """True if the code contains an inline test module or a doctest."""
    return bool(inline_tests(code) or re.search(code.language.testing.doctest, code.source.text))


def test_text(code: ParsedCode) -> list[bytes]:
    """The text of each inline test module, and of each piece of documentation with a doctest."""
    return [code.source.text[slot.start : slot.end] for slot in _slots(code).values() if slot.holds_test]


def doctests(code: ParsedCode) -> list[bytes]:
    """The text of each piece of documentation that contains a doctest."""
    return [text for text in test_text(code) if not re.match(code.language.testing.inline, text)]


def with_tests_of(code: ParsedCode, other: ParsedCode) -> bytes:
    """The text of `code`, with its inline tests replaced by those of `other`.

    A doctest is carried over only if both versions have the declaration that it documents.
    """
    mine, theirs = _slots(code), _slots(other)
    text = code.source.text
    for key, slot in sorted(mine.items(), key=lambda item: item[1], reverse=True):
        new = theirs.get(key)
        if new and (slot.holds_test or new.holds_test):
            text = text[: slot.start] + other.source.text[new.start : new.end] + text[slot.end :]
        elif key[0] == "test":
            text = text[: slot.start] + text[slot.end :]
    added = [slot for key, slot in theirs.items() if key[0] == "test" and key not in mine]
    return text + b"".join(b"\n" + other.source.text[slot.start : slot.end] + b"\n" for slot in added)


def _slots(code: ParsedCode) -> dict[Key, InlineTestSlot]:
    """The places of the inline tests and of each declaration's documentation, keyed by declaration."""
    tests = inline_tests(code)
    slots = {("test", *_key(test)): InlineTestSlot(test.start, test.node.end, True) for test in tests}
    declarations = [each for top in code.top if top not in tests for each in top.walk()]
    for key, start, end in _documentation(code, declarations):
        holds_test = re.search(code.language.testing.doctest, code.source.text[start:end])
        slots["doc", *key] = InlineTestSlot(start, end, bool(holds_test))
    return slots


def _documentation(code: ParsedCode, statements: list[Statement]) -> Iterator[tuple[Key, int, int]]:
    """Yield each declaration's key, and the byte range where its documentation is or would go."""
    if code.language.shape.indented:
        bodies = [((), code.top), *((_key(each), each.children) for each in statements if each.name)]
        for key, body in bodies:
            first_code = 1 if body and body[0].is_docstring else 0
            if len(body) > first_code:
                yield key, body[0].start, body[first_code].start
        return
    for statement in statements:
        node = statement.node
        while (before := node.sibling(-1)) and (before.is_comment or before.start >= statement.start):
            node = before
        if not statement.function:
            yield _key(statement), node.start, statement.start


def _key(statement: Statement) -> Key:
    """Identify a statement across versions, by its name (or words) and those of its ancestors."""
    return tuple(each.name or " ".join(each.words) for each in (statement, *statement.ancestors()))
