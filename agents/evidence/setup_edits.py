"""Recognises test edits that only add setup, as opposed to edits that steer around a failure."""

import re

from agents.evidence.file_change import FileChange
from agents.evidence.statements import ParsedCode, Statement


def gains_only_set_up(files: list[FileChange]) -> bool:
    """True if the test files lose only imports, and old tests gain only assignments to local fields."""
    if not all(file.versions and all(each.is_import for each in file.removed) for file in files):
        return False
    acting = [(file.new, each) for file in files for each in _acting_on_old_tests(file)]
    return bool(acting) and all(_sets_own_field(code, statement) for code, statement in acting)


def _acting_on_old_tests(file: FileChange) -> list[Statement]:
    """The added statements that can affect old tests.

    That leaves out new tests, helpers and imports, and the lines that register them.
    """
    new = {each for each in file.added if _is_inert(each)}
    names = {each.name for each in new if each.name}
    outside = (each for each in file.added if new.isdisjoint([each, *each.ancestors()]))
    return [each for each in outside if names.isdisjoint(each.words)]


def _is_inert(statement: Statement) -> bool:
    """True if adding the statement cannot affect old tests: an import, a test, an undecorated function."""
    is_test = re.match(statement.node.source.language.testing.test, statement.head)
    is_helper = statement.is_function and b"@" not in statement.head  # A fixture may act by itself.
    return bool(statement.is_import or is_test or is_helper)


def _sets_own_field(code: ParsedCode, statement: Statement) -> bool:
    """True if the statement assigns to a field of a local variable, as in `user.name = ...`."""
    if not re.match(r"\S+ (?:(?:\.|->) \w+ )+= ", " ".join(statement.words)):
        return False
    target = statement.tokens[0]
    return any(code.names.reach(each) == "local" for each in code.names.at(target.text, [target.start]))
