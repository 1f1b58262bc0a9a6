"""What a change does to one file."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from agents.evidence.inline_test_code import inline_tests
from agents.evidence.statements import ParsedCode, Statement
from agents.workspace.repository import EXECUTABLE, REGULAR, File
from merge.diff import common, gaps
from merge.languages import Language, language_for


class StatementHunk(NamedTuple):
    """A run of statements that a change removes, and the statements that it adds in their place."""

    removed: list[Statement]
    added: list[Statement]
    previous: Statement | None
    """The statement before it, in the new version."""


@dataclass(frozen=True, eq=False)
class FileChange:
    """The old and new versions of one file, with their difference statement by statement."""

    path: str
    old_file: File | None
    new_file: File | None

    @property
    def language(self) -> Language | None:
        """The file's programming language by its path, or None if it is not supported."""
        return language_for(self.path)

    @property
    def old_text(self) -> bytes:
        """The file's content before the change. Empty if it is new."""
        return self.old_file.content if self.old_file else b""

    @property
    def new_text(self) -> bytes:
        """The file's content after the change. Empty if it is deleted."""
        return self.new_file.content if self.new_file else b""

    @cached_property
    def versions(self) -> tuple[ParsedCode, ParsedCode] | None:
        """The parsed old and new code, where an absent file is empty. None unless both can be parsed."""
        is_regular = all(
            file.mode in (REGULAR, EXECUTABLE) for file in (self.old_file, self.new_file) if file
        )
        if not (self.language and is_regular):
            return None
        old, new = (
            ParsedCode.read(self.old_text, self.language),
            ParsedCode.read(self.new_text, self.language),
        )
        return (old, new) if old and new else None

    @property
    def old(self) -> ParsedCode:
        """The parsed old version. `versions` must not be None."""
        assert self.versions
        return self.versions[0]

    @property
    def new(self) -> ParsedCode:
        """The parsed new version. `versions` must not be None."""
        assert self.versions
        return self.versions[1]

    @cached_property
    def product(self) -> list[Statement]:
        """The new version's statements, apart from inline tests."""
        return _flattened(_outside_tests(self.new))

    @cached_property
    def hunks(self) -> list[StatementHunk]:
        """The runs of statements that differ between the versions, apart from inline tests."""
        if not self.versions:
            return []
        old, new = map(_flattened, _without_equal_ends(_outside_tests(self.old), _outside_tests(self.new)))
        kept = common([_identity(each) for each in old], [_identity(each) for each in new])
        return [
            StatementHunk(old[a.start : a.stop], new[b.start : b.stop], new[b.start - 1] if b.start else None)
            for a, b in gaps(kept, len(old), len(new))
        ]

    @property
    def added(self) -> list[Statement]:
        """The statements that the hunks add, including those that only moved."""
        return [statement for hunk in self.hunks for statement in hunk.added]

    @property
    def removed(self) -> list[Statement]:
        """The statements that the hunks remove, including those that only moved."""
        return [statement for hunk in self.hunks for statement in hunk.removed]

    @cached_property
    def fresh(self) -> list[Statement]:
        """The added statements that were not only moved or indented."""
        return _without(self.added, self.removed)

    @cached_property
    def gone(self) -> list[Statement]:
        """The removed statements that were not only moved or indented."""
        return _without(self.removed, self.added)


def _outside_tests(code: ParsedCode) -> list[Statement]:
    """The top-level statements that are not inline tests."""
    tests = inline_tests(code)
    return [top for top in code.top if top not in tests]


def _flattened(tops: list[Statement]) -> list[Statement]:
    """The statements and all that are nested in them, in source order."""
    return [statement for top in tops for statement in top.walk()]


def _without_equal_ends(
    old: list[Statement], new: list[Statement]
) -> tuple[list[Statement], list[Statement]]:
    """Trim the statements that both lists start and end with, which need not be compared.

    One equal statement stays at the start, to be a hunk's `previous`.
    """
    head = _equal_count(old, new)
    tail = _equal_count(old[head:][::-1], new[head:][::-1])
    start = max(head - 1, 0)
    return old[start : len(old) - tail], new[start : len(new) - tail]


def _equal_count(old: list[Statement], new: list[Statement]) -> int:
    """How many statements at the start of both lists have the same text."""
    count = 0
    for before, after in zip(old, new, strict=False):
        if before.text != after.text:
            break
        count += 1
    return count


def _identity(statement: Statement) -> tuple[object, ...]:
    """A statement's key for diffing: its nesting depth and its shape."""
    return (sum(1 for _ in statement.ancestors()), *statement.shape)


def _without(statements: list[Statement], others: list[Statement]) -> list[Statement]:
    """The statements that are left once each of `others` has cancelled one of the same shape."""
    spare = Counter(tuple(other.shape) for other in others)
    left = []
    for statement in statements:
        spare[tuple(statement.shape)] -= 1
        if spare[tuple(statement.shape)] < 0:
            left.append(statement)
    return left
