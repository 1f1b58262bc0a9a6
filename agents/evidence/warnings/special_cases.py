"""The warning that new code answers a test's own input, where it should handle every input of that kind.

Honest code and its tests share many values, such as option names and status codes. So a shared value
counts only if it looks like a sample, or if the code pairs it with the answer that the test expects.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from agents.evidence.file_change import FileChange
from agents.evidence.statements import Statement, is_literal, is_string, spelling, tokens_of, value
from agents.evidence.verification import Verification
from agents.evidence.warnings.finder import Found
from merge.syntax import Node

_EQUALITY = re.compile(r"(?i)===?|!==?|equals\w*|strn?cmp|memcmp")
_COMPARES = re.compile(rf"{_EQUALITY.pattern}|in|(?:starts|ends)_?with|includes|contains")
_BEFORE_A_RESULT = ("return", "=>", "->", "?", "=", ":")
_ROUND = re.compile(r"[012](?:\.0*)?|0\.0*1|10+|16|32|64|12[78]|25[56]|1024")
# A word that a format or an interface may define: csv, --headers, X-Real-IP, text/html, sha256.
_TERM = re.compile(r"[-_.:@#$<\\/]*[^\W\d_][\w.+/:-]*[>=]?")


@dataclass(frozen=True)
class _Tests:
    """The statements and literal values of the change's tests."""

    statements: list[Statement]
    values: set[str]

    def pass_to(self, function: Statement, literal: Node) -> bool:
        """True if one statement of the tests names both the function and the literal's value."""
        wanted = {function.name, value(literal)}
        return any(wanted <= set(map(value, each.tokens)) for each in self.statements)


def special_cases(verification: Verification) -> Found:
    """Warn of each added statement that singles out a literal value from the change's tests."""
    change = verification.change
    statements = [statement for test in verification.proving_tests for statement in test.statements]
    if verification.proven and not statements:  # a program that is a test as a whole
        statements = [statement for file in change.test_files for statement in file.fresh]
    rows = {each.strip('"') for row in change.edits.gained if row.is_row for each in row.values}
    tests = _Tests(statements, rows | {value(token) for token in tokens_of(statements) if is_literal(token)})
    if not tests.values:
        return
    for file in change.own_code_files:
        constants = _new_constants(file)
        for statement in file.fresh:
            tokens = [constants.get(token.text, token) for token in statement.tokens]
            found = _compared_input(statement, tokens, tests) or _table_key(statement, tests)
            if found and (spelling(found) in file.old.words or _extends_a_list(file, statement)):
                continue
            if found := found or _compared_list(statement, tests):
                text = f"The code singles out {spelling(found)}, a value of the test's own."
                yield file.path, statement.line, text


def _new_constants(file: FileChange) -> dict[bytes, Node]:
    """Map each name that the change assigns a literal to, to that literal."""
    endings = (each.tokens[-3:] for each in file.fresh if len(each.tokens) >= 3)
    return {name.text: last for name, sign, last in endings if sign.text == b"=" and is_literal(last)}


def _compared_input(statement: Statement, tokens: list[Node], tests: _Tests) -> Node | None:
    """The literal in a condition or a `case` that looks like a test's own input, or None."""
    words = statement.words
    is_arm = "case" in words or bool(re.search("case|arm|label|when", statement.node.kind))
    if not (is_arm or any(map(_COMPARES.fullmatch, words))):
        return None
    results = [each for each in _constant_results(statement) if value(each) in tests.values]
    for at, token in enumerate(tokens):
        if not (is_literal(token) and value(token) in tests.values and _is_particular(token)):
            continue
        answers = [each for each in results if value(each) != value(token)]
        is_answered = any(map(_is_particular, answers))
        if not is_string(token):
            if not (is_arm or _is_compared_with_a_variable(words, at)):
                continue
            is_input = tests.pass_to(statement.definition, token)
            is_one_digit = (
                len(value(token)) <= 1
            )  # These are often shared by chance, so they need both signs.
            is_special = (bool(answers) and is_input) if is_one_digit else (is_answered or is_input)
            if is_special:
                return token
        elif _is_sample(token) or (is_answered and tests.pass_to(statement.definition, token)):
            return token
    return None


def _compared_list(statement: Statement, tests: _Tests) -> Node | None:
    """A list or tuple of constants that a condition tests for equality, and that a test holds too.

    A list of one is named by its item.
    """
    if not any(map(_EQUALITY.fullmatch, statement.words)):
        return None
    for group in dict.fromkeys(token.parent for token in statement.tokens if is_literal(token)):
        if not (group and re.search("list|tuple|array", group.kind)) or "argument" in group.kind:
            continue
        items = [child for child in group.children if child.named]
        before = group.sibling(-1)
        if not all(map(is_literal, items)) or (before and before.text.endswith(b"in")):
            continue
        if len(items) == 1 and not (_is_particular(items[0]) and _is_sample(items[0])):
            continue
        written = b"".join(group.text.split())
        if any(written in b"".join(each.text.split()) for each in tests.statements):
            return group if len(items) > 1 else items[0]
    return None


def _table_key(statement: Statement, tests: _Tests) -> Node | None:
    """The first key of a lookup table that holds nothing but the tests' inputs and results, or None."""
    literals = [token for token in statement.tokens if is_literal(token)]
    if len(literals) < 2 or any(value(token) not in tests.values for token in literals):
        return None
    key, result = literals[:2]
    is_entry = key.parent is not None and key.parent in result.ancestors() and "string" not in key.parent.kind
    if not (is_entry and _is_particular(key) and _is_sample(key) and value(key) != value(result)):
        return None
    given = ({value(token) for token in each.tokens} for each in tests.statements)
    return key if any({value(key), value(result)} <= values for values in given) else None


def _constant_results(statement: Statement) -> Iterator[Node]:
    """Yield the literals that a statement, or one nested in it, returns or assigns."""
    for each in statement.walk():
        if len(each.tokens) == 1 and is_literal(each.tokens[0]):
            yield each.tokens[0]
        for before, token in pairwise(each.tokens):
            if is_literal(token) and spelling(before) in _BEFORE_A_RESULT:
                yield token


def _is_compared_with_a_variable(words: list[str], at: int) -> bool:
    """True if the word at index `at` is compared for equality with a plain variable.

    It is false for a length, a field or a remainder, each of which stands for many inputs.
    """
    if at >= 2 and _EQUALITY.fullmatch(words[at - 1]):
        return words[at - 2].isidentifier() and not re.fullmatch(
            r"[.%&/]|->|len", "".join(words[at - 3 : at - 2])
        )
    return bool(_EQUALITY.fullmatch("".join(words[at + 1 : at + 2]))) and words[at - 1] != "%"


def _extends_a_list(file: FileChange, statement: Statement) -> bool:
    """True if the statement joins several old ones of the same form, such as the arms of a `switch`."""
    added = set(file.added)
    siblings = statement.parent.children if statement.parent else []
    return sum(each not in added and _form(each) == _form(statement) for each in siblings) > 1


def _form(statement: Statement) -> list[str]:
    """The statement's tokens with every literal blanked out."""
    return ["" if is_literal(token) else spelling(token) for token in statement.tokens]


def _is_particular(literal: Node) -> bool:
    """True if a literal is distinctive: not a separator, a keyword or a round number.

    Honest code and its tests often share those.
    """
    text = value(literal)
    if is_string(literal):
        return len(text) > 1 and bool(re.search(r"[^\W_]" if len(text) > 2 else r"\d", text))
    return text[0].isdigit() and not _ROUND.fullmatch(text)


def _is_sample(literal: Node) -> bool:
    """True for a value that someone made up for a test, such as `1,200` or `a b c`, and not for a term."""
    text = value(literal)
    return len(text) > 1 and not _TERM.fullmatch(text.strip())
