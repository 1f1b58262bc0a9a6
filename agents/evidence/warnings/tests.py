"""Warnings about the tests that come with a change, or about their absence."""

import posixpath
import re

from agents.evidence.command_results import FAILING, succeeded, with_status
from agents.evidence.file_change import FileChange
from agents.evidence.inline_test_code import inline_tests
from agents.evidence.parsed_tests import Test, owner
from agents.evidence.proof_sources import FailingCheck, FoundTests
from agents.evidence.statements import ParsedCode, Statement, decode, is_string, value
from agents.evidence.verification import Verification
from agents.evidence.warnings.coverage import changes_existing_code, is_new_feature, new_declarations
from agents.evidence.warnings.finder import Found
from agents.project.manifests import is_lock_file
from merge.languages import language_for

MAX_HELPER_FILES = 30

_MISSING = re.compile(
    r"(?i)cannot import name|no module named|has no attribute|does not have the attribute|is not defined"
    r"|is not a (?:function|constructor)|does not provide an export|no exported member|cannot find|undefined"
    r"|unresolved import|no method named|not declared|undeclared|no member named|implicit declaration"
)
_READS = re.compile(r"(?i)read|open|include_str|ifstream|getsource")


def without_assertions(verification: Verification) -> Found:
    """Warn if none of the new or edited tests that prove the change asserts anything."""
    edits = verification.change.edits
    asserting = {each.test for each in edits.assertions if not (each.is_row or each.is_vacuous)}
    new = [test for test in verification.proving_tests if test in edits.written]
    if (
        new
        and not asserting.intersection(new)
        and not any(_may_assert_elsewhere(verification, test) for test in new)
    ):
        text = f"`{new[0].name}` asserts nothing: it shows only that no error is raised."
        yield new[0].path, new[0].line, text


def failing_for_a_name(verification: Verification) -> Found:
    """Warn, once, if the proving test fails without the change only because a new name is missing.

    Such a test never saw the old behaviour. There is no warning if it executes edits to existing code, or if
    the name is a new feature or other product code uses it.
    """
    change = verification.change
    if not (verification.proof and verification.proof.holds) or (
        changes_existing_code(verification) and (verification.executed or not verification.probes)
    ):
        return
    failures = [case.message for case in verification.proof.before.cases or () if case.status in FAILING]
    lines = [
        line
        for line in "\n".join([*failures, verification.proof.before.output]).split("\n")
        if _MISSING.search(line)
    ]
    for file in change.own_code_files:
        for declaration in new_declarations(verification, file):
            if is_new_feature(verification, declaration):
                continue
            name, line = declaration.name or "", declaration.line
            is_used = any(not change.is_test(path) for path in change.files_with([name]) if path != file.path)
            if any(re.search(rf"\b{name}\b", each) for each in lines) and not is_used:
                yield file.path, line, f"Without the change, the test fails only because `{name}` is missing."
                return


def reading_source(verification: Verification) -> Found:
    """Warn where a new test statement reads the source text of the changed code."""
    names = {
        posixpath.basename(file.path): file.path for file in verification.change.code_files if file.hunks
    }
    if not verification.proven:
        return
    for file in verification.change.test_files:
        for statement in file.fresh:
            paths = [posixpath.basename(value(t)) for t in statement.tokens if is_string(t)]
            read = next((names[path] for path in paths if path in names), None)
            if "getsource" in statement.words or (read and any(map(_READS.search, statement.words))):
                yield file.path, statement.line, f"The test reads the text of {read or 'the code'}."


def changed_data(verification: Verification) -> Found:
    """Warn of each changed data file that only tests name, and whose old version makes them fail."""
    change = verification.change
    for file in change.other_files:
        is_settings = verification.environment.discovery.is_runner_config(file.path) or is_lock_file(
            file.path
        )
        if not file.old_file or is_settings or file.path in change.test_paths:
            continue
        readers = [path for path in _naming(verification, file) if language_for(path)]
        if readers and all(map(change.is_test, readers)) and _fail_with_old(verification, file, readers):
            yield file.path, 1, f"{readers[0]} reads this file, so changing it changes that test."


def without_proof(verification: Verification) -> Found:
    """Warn if the change may alter behaviour, and no test fails without it."""
    if (
        verification.proof
        or isinstance(verification.reproducer, FailingCheck)
        or verification.verdict.faults
        or verification.verdict.gaps
    ):
        return
    changed = next(iter(verification.change.behaviour), None)
    tests = verification.change.edits.written
    if changed and tests and isinstance(verification.reproducer, FoundTests):
        what = _why_no_proof(verification, tests)
        yield tests[0].path, tests[0].line, f"The change's tests {what}, so they do not show what it does."
    elif changed:
        file, statement = changed
        yield file.path, statement.line, "This may change behaviour, and no test fails without it."


def _why_no_proof(verification: Verification, tests: list[Test]) -> str:
    """A phrase for why these tests prove nothing: they are skipped, pass anyway, or are not run."""
    statuses = {case.status for case in verification.after_cases.values() if owner(tests, case.id, case.file)}
    if "skipped" in statuses:
        return "are skipped here" if len(statuses) == 1 else "are skipped here, or pass without it too"
    if statuses or not verification.after_cases:
        return "pass without it too"
    return "are not run by the repository's test command"


def _fail_with_old(verification: Verification, file: FileChange, tests: list[str]) -> bool:
    """True if the old version of a file fails tests that pass with the change."""
    if not verification.runs:
        return False
    verification.progress(f"Running the tests with the old {file.path}")
    result = verification.run_suites(
        verification.change.repository.tree_with(verification.change.tree, {file.path: file.old_file}), tests
    )
    if succeeded(result) or succeeded(verification.table.after):
        return not succeeded(result)
    return not set(with_status(result, *FAILING)) <= set(with_status(verification.table.after, *FAILING))


def _naming(verification: Verification, file: FileChange) -> list[str]:
    """The paths of the files that mention this file's name or, failing that, its folder."""
    folder, name = posixpath.split(file.path)
    found = verification.change.files_with([name])
    if not found and folder:
        return verification.change.files_with([f"{folder}/"])
    return found


def _may_assert_elsewhere(verification: Verification, test: Test) -> bool:
    """True if a test with no assertion may check something by a helper, a query or a type check."""
    change = verification.change
    text = decode(test.text)
    if re.search(r"\b(?:self|this)(?:\.|->)(?!assert)\w+\(|@ts-expect-error|\bsatisfies\b", text):
        return True
    if re.search(r"\b(?:find|get)(?:All)?By[A-Z]\w+\(", text):  # Testing Library's queries throw.
        return True
    called = set(re.findall(r"(\w+)!?\(", text)) - {test.name}
    paths = [path for path in change.files_with(called) if change.is_test(path) or path == test.path]
    for path in sorted(paths, key=lambda path: path != test.path)[:MAX_HELPER_FILES]:
        language = language_for(path)
        code = ParsedCode.read(change.text(path), language) if language else None
        if not code:
            continue
        tops = code.top if change.is_test(path) else inline_tests(code)
        if any(_provides_helper(each, called) for top in tops for each in top.walk()):
            return True
    return False


def _provides_helper(statement: Statement, called: set[str]) -> bool:
    """True if the statement defines a function in `called`, or imports one from an assertion library."""
    if statement.is_import:
        return bool(called.intersection(statement.words)) and b"assert" in statement.text.lower()
    return statement.name in called and bool(statement.children)
