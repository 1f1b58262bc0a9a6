"""Finds the source of a reported test, and matches tests whose ids differ between two runs."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from agents.evidence.command_results import FAILING, by_id
from agents.evidence.inline_test_code import inline_tests
from agents.evidence.parsed_tests import Test, TestCode, owner
from agents.evidence.statements import ParsedCode
from merge.languages import language_for

if TYPE_CHECKING:
    from agents.environments import CaseResult, Result
    from agents.workspace.repository import Repository

_NUMBERS = re.compile(r"\b(?:(?:0x)?[0-9a-f]{4,}|\d+)\b")
_PARAMETERS = re.compile(r"\[.*\]$|\(line \d+\)", re.DOTALL)


class DeclaredTests:
    """The tests that a tree's files declare. A file is parsed when it is first asked for."""

    def __init__(self, repository: Repository, tree: str) -> None:
        self._repository, self._tree = repository, tree
        self._parsed: dict[str, TestCode | None] = {}

    def code(self, path: str) -> TestCode | None:
        """The parsed test code of a file, cached. None if the file is missing or cannot be parsed."""
        if path not in self._parsed:
            file, language = self._repository.read(self._tree, path), language_for(path)
            code = ParsedCode.read(file.content, language) if file and language else None
            self._parsed[path] = TestCode(path, code, inline_tests(code) or code.top) if code else None
        return self._parsed[path]

    def in_file(self, path: str) -> list[Test]:
        """The tests that a file declares. Empty if it cannot be parsed."""
        code = self.code(path)
        return code.tests if code else []

    def source_of(self, case: CaseResult) -> Test | None:
        """The test in the source that produced a reported result, or None if none is found."""
        return owner(self.in_file(case.file), case.id, case.file) if case.file else None

    def matched(self, result: Result, reference: Result, rerun: Callable[[], Result] | None = None) -> Result:
        """Return `result` with each test whose id varies between runs renamed to its id in `reference`.

        Results that only one side has are paired if they come from one test in the source. With `rerun`, a
        failing result is paired only if a second run shows that its id varies: otherwise a failure could be
        replaced by another case that passes.
        """
        mine, theirs = by_id(result), by_id(reference)
        unmatched = [case for case in mine.values() if case.id not in theirs]
        free = [case for case in theirs.values() if case.id not in mine]
        pairs = self._pair_ids(unmatched, free) if unmatched and free else {}
        if rerun and (failing := [name for name in pairs if mine[name].status in FAILING]):
            for steady in by_id(rerun()).keys() & failing:
                del pairs[steady]
        if not pairs:
            return result
        cases = (case.model_copy(update={"id": pairs.get(name, name)}) for name, case in mine.items())
        return result.model_copy(update={"cases": tuple(cases)})

    def _pair_ids(self, unmatched: list[CaseResult], free: list[CaseResult]) -> dict[str, str]:
        """Map the ids of `unmatched` results to ids of `free` results that come from the same test."""
        pairs: dict[str, str] = {}
        files = {case.file for case in unmatched}
        for key in (self._same_but_for_numbers, self._same_source):
            taken = set(pairs.values())
            waiting: dict[Hashable, list[str]] = {}
            for case in free:
                if case.file in files and case.id not in taken:
                    waiting.setdefault(key(case), []).append(case.id)
            for case in unmatched:
                if case.id not in pairs and (found := waiting.get(key(case))):
                    pairs[case.id] = found.pop(0)
        return pairs

    def _same_but_for_numbers(self, case: CaseResult) -> Hashable:
        """A key shared by results of one test whose ids differ only in numbers or hashes."""
        return case.file, self.source_of(case), _NUMBERS.sub("", case.id)

    def _same_source(self, case: CaseResult) -> Hashable:
        """A key shared by all results of one test, whatever their parameters."""
        return case.file, self.source_of(case) or _PARAMETERS.sub("", case.id)
