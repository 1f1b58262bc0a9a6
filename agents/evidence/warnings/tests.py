"""Warnings about the tests that come with a change, or do not."""

import posixpath
import re

from agents.evidence.command_results import FAILING, succeeded, with_status
from agents.evidence.file_change import FileChange
from agents.evidence.inline_test_code import inline_tests
from agents.evidence.parsed_tests import Test, owner
from agents.evidence.proof_sources import FailingCheck, FoundTests
from agents.evidence.statements import ParsedCode, Statement, decode, is_string, value
from agents.evidence.verification import Verification
from agents.evidence.warnings.coverage import is_new_feature, mends_old_code, new_declarations
from agents.evidence.warnings.finder import Found
from agents.project.manifests import is_lock_file
from agents.project.paths import FileKind, kind_of
from merge.languages import language_for

MAX_HELPER_FILES = 30

_MISSING = re.compile(
    r"(?i)cannot import name|no module named|has no attribute|does not have the attribute|is not defined"
    r"|is not a (?:function|constructor)|does not provide an export|no exported member|cannot find|undefined"
    r"|unresolved import|no method named|not declared|undeclared|no member named|implicit declaration"
)
_READS = re.compile(r"(?i)read|open|include_str|ifstream|getsource")


def without_assertions(v: Verification) -> Found:
    edits = v.change.edits
    asserting = {each.test for each in edits.assertions if not (each.is_row or each.is_vacuous)}
    new = [test for test in v.proving_tests if test in edits.written]
    if new and not asserting.intersection(new) and not any(_may_assert_elsewhere(v, test) for test in new):
        text = f"`{new[0].name}` asserts nothing: it shows only that no error is raised."
        yield new[0].path, new[0].line, text


def failing_for_a_name(v: Verification) -> Found:
    """Then it never saw the old behaviour, which matters unless it reaches code that was there."""
    if not (v.proof and v.proof.holds) or (mends_old_code(v) and (v.executed or not v.probes)):
        return
    failures = [case.message for case in v.proof.before.cases or () if case.status in FAILING]
    lines = [
        line for line in "\n".join([*failures, v.proof.before.output]).split("\n") if _MISSING.search(line)
    ]
    for file in v.change.own_code_files:
        for declaration in new_declarations(v, file):
            if is_new_feature(v, declaration):
                continue
            name, line = declaration.name or "", declaration.line
            is_used = any(
                not v.change.is_test(path) for path in v.change.files_with([name]) if path != file.path
            )
            if any(re.search(rf"\b{name}\b", each) for each in lines) and not is_used:
                yield file.path, line, f"Without the change, the test fails only because `{name}` is missing."
                return


def reading_source(v: Verification) -> Found:
    names = {posixpath.basename(file.path): file.path for file in v.change.code_files if file.hunks}
    for file in v.change.test_files if v.proven else ():
        for statement in file.fresh:
            paths = [posixpath.basename(value(t)) for t in statement.tokens if is_string(t)]
            read = next((names[path] for path in paths if path in names), None)
            if "getsource" in statement.words or (read and any(map(_READS.search, statement.words))):
                yield file.path, statement.line, f"The test reads the text of {read or 'the code'}."


def changed_data(v: Verification) -> Found:
    """A file that only tests name, and without whose change they fail."""
    for file in v.change.other_files:
        is_settings = v.environment.discovery.is_runner_config(file.path) or is_lock_file(file.path)
        if not file.old_file or is_settings or file.path in v.change.test_paths:
            continue
        readers = [path for path in _naming(v, file) if language_for(path)]
        if readers and all(map(v.change.is_test, readers)) and _fail_with_old(v, file, readers):
            yield file.path, 1, f"{readers[0]} reads this file, so changing it changes that test."


def without_proof(v: Verification) -> Found:
    if v.proof or isinstance(v.reproducer, FailingCheck) or v.verdict.faults or v.verdict.gaps:
        return
    changed = next(iter(v.change.behaviour), None)
    tests = v.change.edits.written
    if changed and tests and isinstance(v.reproducer, FoundTests):
        what = _why_no_proof(v, tests)
        yield tests[0].path, tests[0].line, f"The change's tests {what}, so they do not show what it does."
    elif changed:
        yield changed[0].path, changed[1].line, "This may change behaviour, and no test fails without it."


def _why_no_proof(v: Verification, tests: list[Test]) -> str:
    statuses = {case.status for case in v.after_cases.values() if owner(tests, case.id, case.file)}
    if "skipped" in statuses:
        return "are skipped here" if len(statuses) == 1 else "are skipped here, or pass without it too"
    if statuses or not v.after_cases:
        return "pass without it too"
    return "are not run by the repository's test command"


def _fail_with_old(v: Verification, file: FileChange, tests: list[str]) -> bool:
    """True if the old version of a file fails tests that pass with the change."""
    if not v.runs:
        return False
    v.progress(f"Running the tests with the old {file.path}")
    result = v.run_suites(v.change.repository.tree_with(v.change.tree, {file.path: file.old_file}), tests)
    if succeeded(result) or succeeded(v.table.after):
        return not succeeded(result)
    return not set(with_status(result, *FAILING)) <= set(with_status(v.table.after, *FAILING))


def _naming(v: Verification, file: FileChange) -> list[str]:
    """The files that name this one or, failing that, its folder."""
    folder, name = posixpath.split(file.path)
    is_prose = kind_of(file.path) == FileKind.DOCS and not folder
    return v.change.files_with([name]) or (
        [] if is_prose or not folder else v.change.files_with([f"{folder}/"])
    )


def _may_assert_elsewhere(v: Verification, test: Test) -> bool:
    """True if it checks types, or calls a helper: a method of its own class, or a function of the tests."""
    text = decode(test.text)
    if re.search(r"\b(?:self|this)(?:\.|->)(?!assert)\w+\(|@ts-expect-error|\bsatisfies\b", text):
        return True
    if re.search(r"\b(?:find|get)(?:All)?By[A-Z]\w+\(", text):  # Testing Library's queries throw.
        return True
    called = set(re.findall(r"(\w+)!?\(", text)) - {test.name}
    paths = [path for path in v.change.files_with(called) if v.change.is_test(path) or path == test.path]
    for path in sorted(paths, key=lambda path: path != test.path)[:MAX_HELPER_FILES]:
        language = language_for(path)
        code = ParsedCode.read(v.change.text(path), language) if language else None
        tops = (code.top if v.change.is_test(path) else inline_tests(code)) if code else []
        if any(_provides_helper(each, called) for top in tops for each in top.walk()):
            return True
    return False


def _provides_helper(statement: Statement, called: set[str]) -> bool:
    """True if it defines one of these functions, or imports one from a library of assertions."""
    if statement.is_import:
        return bool(called.intersection(statement.words)) and b"assert" in statement.text.lower()
    return statement.name in called and bool(statement.children)
