"""Tells a test that prepares more for the code from one that steers around it."""

import re

from agents.evidence.file_change import FileChange
from agents.evidence.statements import ParsedCode, Statement


def gains_only_set_up(files: list[FileChange]) -> bool:
    """Whether these test files lose nothing, and their old functions only set fields of their own objects."""
    if not all(file.versions and all(each.is_import for each in file.removed) for file in files):
        return False
    acting = [(file.new, each) for file in files for each in _acting_on_old_tests(file)]
    return bool(acting) and all(_sets_own_field(code, statement) for code, statement in acting)


def _acting_on_old_tests(file: FileChange) -> list[Statement]:
    """What is added, less new tests and functions, and the lines that register them."""
    new = {each for each in file.added if _is_inert(each)}
    names = {each.name for each in new if each.name}
    outside = (each for each in file.added if new.isdisjoint([each, *each.ancestors()]))
    return [each for each in outside if names.isdisjoint(each.words)]


def _is_inert(statement: Statement) -> bool:
    is_test = re.match(statement.node.source.language.testing.test, statement.head)
    is_helper = statement.is_function and b"@" not in statement.head  # A fixture may act by itself.
    return bool(statement.is_import or is_test or is_helper)


def _sets_own_field(code: ParsedCode, statement: Statement) -> bool:
    if not re.match(r"\S+ (?:(?:\.|->) \w+ )+= ", " ".join(statement.words)):
        return False
    target = statement.tokens[0]
    return any(code.names.reach(each) == "local" for each in code.names.at(target.text, [target.start]))
