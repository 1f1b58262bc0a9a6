"""Decides which tests the baseline must be asked about, once a suite has run on the change.

The baseline cannot alter the verdict on a test that passes now. It is needed for a test that fails or is
skipped, and for one that may have vanished. A test vanishes without leaving a row, so the rows are checked
against the source, and where that cannot account for them, against a listing of the baseline's tests.
"""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agents.evidence.change import Change
from agents.evidence.command_results import by_id, ended_normally
from agents.evidence.declared_tests import DeclaredTests
from agents.evidence.file_change import FileChange
from agents.evidence.inline_test_code import doctests
from agents.evidence.parsed_tests import Test, owner
from agents.evidence.statements import Statement
from agents.project.paths import FileKind, is_fixture, is_test, kind_of
from merge.languages import language_for
from merge.languages.testing import NEVER

if TYPE_CHECKING:
    from agents.environments import CaseResult, Environment, Result, Suite

# About how much test code can be parsed in a second. Past that, the baseline lists or runs its suite.
PARSED_BYTES_A_SECOND = 200_000

# A group of tests that is declared once, as in `describe("name", () => {`, and not for each row of a table.
_PLAIN_GROUP = re.compile(rb"""[\w.]+\s*\(\s*["'`]""")


@dataclass
class DoubtfulTests:
    """The tests that must be run or listed on the baseline. It is falsy if there are none."""

    files: list[str] = field(default_factory=list)
    """Test files to run."""
    cases: list[CaseResult] = field(default_factory=list)
    """Single tests to run."""
    uncounted: list[str] = field(default_factory=list)
    """Files whose source does not say which rows they should give. They are listed, or else run."""
    anywhere: bool = False
    """A test may have vanished from any file. The whole suite is listed, or else run."""

    def __bool__(self) -> bool:
        return bool(self.files or self.cases or self.uncounted or self.anywhere)


def find_doubts(
    environment: Environment, change: Change, declared: DeclaredTests, suite: Suite, after: Result
) -> DoubtfulTests | None:
    """Work out which tests must be run or listed on the baseline. None if the whole suite must run."""
    if not (after.works and ended_normally(after)) or _changes_how_old_tests_run(environment, change):
        return None
    old_cases = [case for case in after.cases or () if not is_new_row(change, case)]
    # An old test that fails on its own may pass among the others, so only the whole suite can excuse it.
    if any(case.status == "failed" for case in old_cases):
        return None
    rows: dict[str, list[CaseResult]] = {path: [] for path in baseline_test_files(change, suite, after)}
    for case in old_cases:
        rows.setdefault(case.file or "", []).append(case)
    edited = [
        path for path in rows if path in change.files and not only_adds_tests(change, change.files[path])
    ]
    unloaded = [case.file for case in old_cases if case.status == "error" and case.file]
    doubts = DoubtfulTests(files=list(dict.fromkeys(edited + unloaded)))
    doubts.cases = [case for case in old_cases if case.status != "passed" and case.file not in doubts.files]
    doubts.anywhere = (
        any(_may_affect_any_test(environment, change, file) for file in change.files.values())
        or not all(path and change.is_test(path) for path in rows)
        or sum(len(change.text(path)) for path in rows) > PARSED_BYTES_A_SECOND * max(after.seconds, 1)
    )
    for path, cases in rows.items():
        if not doubts.anywhere and path not in doubts.files:
            _check_against_source(doubts, change, declared, path, cases)
    return doubts


def after_listing(
    doubts: DoubtfulTests, change: Change, listing: Result, after: Result
) -> DoubtfulTests | None:
    """The files and tests that must still run on the baseline, given its `listing` of tests.

    None if the listing failed, or a test is missing from `after` although its file is unchanged.
    """
    if not ended_normally(listing):
        return None
    listed, now = by_id(listing), by_id(after)
    files = list(doubts.files)
    for case in listed.values():
        if case.id not in now:
            if case.file not in change.files:
                return None
            files.append(case.file)
    cases = {case.id: case for case in doubts.cases}
    # The other rows are subtests, which only a run shows, or are new.
    for case in now.values():
        is_covered = doubts.anywhere or case.file in doubts.uncounted
        if is_covered and case.id not in listed and not is_new_row(change, case):
            cases[case.id] = case
    return DoubtfulTests(
        list(dict.fromkeys(files)), [case for case in cases.values() if case.file not in files]
    )


def is_new_row(change: Change, case: CaseResult) -> bool:
    """True if the result comes from a file or a test that the baseline does not have."""
    if not (file := change.files.get(case.file or "")):
        return False
    test = owner(change.edits.new_tests, case.id, case.file)
    return not file.old_file or (test is not None and test not in change.edits.successors.values())


def only_adds_tests(change: Change, file: FileChange) -> bool:
    """Whether the edit adds whole tests, helpers and imports, and leaves the old tests as they were."""
    if not file.versions:
        return not file.old_file
    edits = change.edits
    new = set(edits.added)
    if file in change.mixed_files:
        own = [test for test in edits.written if test.path == file.path]
        return bool(own) and new.issuperset(own) and doctests(file.old) == doctests(file.new)
    inside = {statement for test in new for statement in test.statements}
    outside = (each for each in file.added if each not in inside and not each.function)
    old_functions = (each for each in file.added if each not in inside and each.function and file.old_file)
    is_inert = all(each.is_import or each.name or each.children for each in outside)
    return is_inert and all(each.is_import for each in file.removed) and not any(old_functions)


def edits_a_helper(change: Change, file: FileChange) -> bool:
    """Whether the edit alters a function or data outside any test. Tests in other files may use it."""
    in_tests = {
        each for test in (*change.edits.old_tests, *change.edits.new_tests) for each in test.statements
    }
    if any(not (each in in_tests or each.function or each.is_import) for each in file.removed):
        return True
    differing = {*file.added, *file.removed}
    for statement in differing - in_tests:
        if statement.function and statement.definition.name and statement.definition not in differing:
            return True
    return False


def _changes_how_old_tests_run(environment: Environment, change: Change) -> bool:
    """True if the change edits the test runner's settings, or the helpers or data of tests.

    The old tests are then run on the new code too, and that is compared with the baseline's whole suite.
    """
    if environment.discovery.with_baseline_runner(change.tree) != change.tree:
        return True
    with_tests = {test.path for test in change.edits.new_tests}
    for file in change.test_files:
        is_new_data = not file.language and not file.old_file
        if (file.path not in with_tests and not is_new_data) or edits_a_helper(change, file):
            return True
    return False


def _may_affect_any_test(environment: Environment, change: Change, file: FileChange) -> bool:
    """True if the edit may make tests vanish from other files, as settings or a deletion can.

    Edits to product code, tests and prose normally cannot.
    """
    if (
        environment.discovery.is_runner_config(file.path)
        or environment.discovery.is_manifest(file.path)
        or not file.new_file
    ):
        return True
    if file in change.test_files:
        return False
    if file in change.code_files:
        # Where tests may stand in any module, they vanish with the line that includes it.
        return file in change.mixed_files or file.new.language.testing.inline != NEVER
    return kind_of(file.path) != FileKind.DOCS or b">>>" in file.old_text


def baseline_test_files(change: Change, suite: Suite, after: Result | None = None) -> list[str]:
    """The baseline's files from which this suite could take tests."""
    reported = (case.file for case in after.cases or ()) if after else ()
    languages = [language_for(path) for path in {*change.files, *reported} if path]
    namings = [language.naming for language in languages if language]
    found = []
    for path in change.repository.entries(change.base):
        if path.startswith(f"{suite.folder}/" if suite.folder else "") and is_test(path):
            language = language_for(path)
            if language and language.naming in namings and not is_fixture(path):
                found.append(path)
    return found


def _check_against_source(
    doubts: DoubtfulTests, change: Change, declared: DeclaredTests, path: str, cases: list[CaseResult]
) -> None:
    """Compare a file's reported `cases` with its source, and add to `doubts` what may have lost a test.

    The file becomes `uncounted` if an old test has parameters or no result, or a result has no source: even a
    literal table may be multiplied by a fixture. Tests with subtests are added to `cases`.
    """
    code = declared.code(path)
    name = posixpath.basename(path)
    language = language_for(path)
    if language and code and not code.tests and not cases:
        is_named_as_tests = name != "conftest.py" and is_test(name)
        if not (is_named_as_tests and language.testing.may_generate):
            return  # It holds only helpers or benchmarks.
    rows: dict[Test | None, list[CaseResult]] = {}
    for case in cases:
        rows.setdefault(declared.source_of(case), []).append(case)
    is_counted = bool(code and code.tests) and None not in rows
    for test in _old_tests(change, declared, path):
        own = rows.get(test, [])
        if not any(re.search(rf"{re.escape(test.name)}(?:\(\))?$", case.id) for case in own):
            is_counted = False  # It has parameters, or gave no row.
        elif any(map(_repeats_its_tests, test.roots[0].ancestors())):
            is_counted = False
        elif len(own) > 1 or any(map(_is_loop_over_functions, test.statements)):
            doubts.cases += own  # It has subtests, or may have had.
    if not is_counted:
        doubts.uncounted.append(path)


def _old_tests(change: Change, declared: DeclaredTests, path: str) -> list[Test]:
    """The tests that a file declares, without those that the change adds."""
    new = {test.line for test in change.edits.added if test.path == path}
    return [test for test in declared.in_file(path) if test.line not in new]


def _repeats_its_tests(statement: Statement) -> bool:
    """Whether a statement around a test may declare it several times, as a loop or `describe.each` does."""
    is_call = statement.node.kind == "expression_statement"
    return _is_loop_over_functions(statement) or (is_call and not _PLAIN_GROUP.match(statement.head))


def _is_loop_over_functions(statement: Statement) -> bool:
    """True for a loop with a nested function in it, which may generate tests or subtests."""
    is_loop = statement.node.kind.startswith(("for", "while"))
    return is_loop and any(each.function is not statement.function for each in statement.walk())
