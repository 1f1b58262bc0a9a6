"""Finds the code most likely to be at fault, and the tests nearest to it, without a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from agents.code.passages import Passage
from agents.code.ranking.clues import Clues, clues_for
from agents.code.ranking.functions import RankedFunction, rank_files, rank_functions
from agents.code.search.code_view import CodeView
from agents.evidence.change import Change
from agents.evidence.command_results import FAILING, with_status
from agents.evidence.inline_test_code import inline_tests
from agents.evidence.parsed_tests import Test, TestCode, owner
from agents.evidence.related_test_files import related_tests
from agents.evidence.statements import ParsedCode
from agents.journal import Task
from agents.project.paths import is_test
from agents.reports.runner_output import failures_only
from merge.languages import language_for

if TYPE_CHECKING:
    from agents.environments import Environment, Result

EXAMINED_FILES = 40
MAX_SUSPECTS = 40
TEST_FILES = 8
MAX_TESTS = 3
HEAD_LINES = 25
LONG_TEST_LINES = 70


@dataclass
class Localiser:
    """Ranks suspect functions and finds related tests for a task.

    `code` is the baseline with the reproducer's files, and `failure` is the result of running them.
    """

    task: Task
    code: CodeView
    environment: "Environment"
    failure: "Result | None" = None

    def functions(self) -> list[RankedFunction]:
        """Return the functions most likely to be at fault, best first."""
        count = 2 * EXAMINED_FILES if self.failure else EXAMINED_FILES
        files = rank_files(self._clues, count)
        return rank_functions(self._clues, files)[:MAX_SUSPECTS]

    def tests_near(self, suspects: Sequence[RankedFunction]) -> Iterator[Passage]:
        """Yield passages from the test file of the top suspect: its imports and most relevant tests.

        A short file is also yielded whole.
        """
        names = {suspect.symbol.name for suspect in suspects[:3]}
        path = self._test_file(suspects[0].path, names) if suspects else None
        if not path:
            return
        lines, tests = self.code.snapshot.text(path).lines, self._tests_in(path)

        def likeness(test: Test) -> float:
            """Score a test by its words in common with the task, boosted if it names a suspect."""
            words = self._clues.relevance.of_code(f"{test.name} {' '.join(test.words)}")
            return words * (1 + len(names.intersection(test.words)))

        if is_test(path):
            yield Passage.span(path, 1, min([HEAD_LINES, *(_lines(test)[0] - 1 for test in tests)]))
        headings = [s for s in self.code.snapshot.symbols([path])[path] if s.kind in ("class", "module")]
        best = sorted(tests, key=likeness, reverse=True)[:MAX_TESTS]
        for test in (each for each in best if 2 * likeness(each) >= likeness(best[0])):
            own = _lines(test)
            # A table's new row goes at its end, near the assertions.
            own = own if len(own) <= LONG_TEST_LINES else own[:10] + own[10 - LONG_TEST_LINES :]
            yield Passage(path, (*(s.line for s in headings if s.start <= own[0] <= s.end), *own))
        if not tests or len(lines) <= LONG_TEST_LINES:
            yield Passage.span(path, 1, LONG_TEST_LINES)

    def _test_file(self, source: str, names: set[str]) -> str | None:
        """Return the file most likely to test the functions `names` of file `source`, or None.

        That is `source` itself if it has inline tests.
        """
        records, change = self.code.snapshot.records, self._change
        related = related_tests(change.repository, change.tree, [source])
        tests = [path for path in self.code.snapshot.files if language_for(path) and is_test(path)]
        naming = change.repository.files_with(change.tree, names, among=tests)

        def likeness(path: str) -> float:
            """Score a test file by the task's words, its relation to the source, and use of the names."""
            signals = self._clues.candidates[path].signals
            nearness = 1 / (1 + related.index(path)) if path in related else 0
            shared = sum(signals.get(each, 0) for each in ("words", "title", "path"))
            return shared + nearness + (path in naming)

        readable = [path for path in (*related, *naming) if path in records and records[path].length]
        likeliest = sorted(dict.fromkeys(readable), key=likeness, reverse=True)[:TEST_FILES]
        for path in [source, *likeliest]:
            if self._tests_in(path):
                return path
        return likeliest[0] if likeliest else None

    def _tests_in(self, path: str) -> list[Test]:
        """Parse a file and return its tests. For a source file, these are its inline tests."""
        language = language_for(path)
        code = ParsedCode.read(self._change.text(path), language) if language else None
        if not code:
            return []
        return TestCode(path, code, code.top if is_test(path) else inline_tests(code)).tests

    @cached_property
    def _change(self) -> Change:
        """The difference between the baseline and `code`, which is the reproducer's edits."""
        return Change(self.environment.repository, self.environment.baseline, self.code.snapshot.tree)

    @cached_property
    def _clues(self) -> Clues:
        """The ranking signals for the task's text, failure output and failing tests."""
        task, check = self.task, self.task.check
        failure = check.output if check else ""
        if self.failure:
            failure = failures_only(self.failure.output)
        text = f"{task.text}\n{task.request}"
        places = tuple(task.places)
        return clues_for(self.code.snapshot, text, task.discussion, failure, places, self._failing_tests())

    def _failing_tests(self) -> str:
        """Return ranking text for the failing tests: their names, the added lines, and their source."""
        if not self.failure:
            return ""
        cases = [case for case in self.failure.cases or () if case.status in FAILING][:MAX_TESTS]
        known = {case.file for case in cases if case.file} - self._change.files.keys()
        tests = [*self._change.edits.new_tests, *(test for path in known for test in self._tests_in(path))]
        failing = [test for case in cases if (test := owner(tests, case.id, case.file))]
        failing = list(dict.fromkeys(failing)) or self._change.edits.written[:MAX_TESTS]
        names = [test.name for test in failing] or with_status(self.failure, *FAILING)[:MAX_TESTS]
        diff = self._change.repository.diff(self._change.base, self._change.tree, "--unified=0")
        rows = diff.decode(errors="replace").split("\n")
        added = [row[1:] for row in rows if row.startswith("+") and not row.startswith("++")]
        source = [test.roots[0].node.text[:2000].decode(errors="replace") for test in failing]
        return "\n".join([" ".join(names), *added, *source])


def _lines(test: Test) -> tuple[int, ...]:
    """Return a test's line numbers, including decorators or attributes, which may hold its cases."""
    source = test.roots[0].node.source
    return tuple(range(source.line(test.roots[0].start), source.line(test.roots[-1].node.end - 1) + 1))
