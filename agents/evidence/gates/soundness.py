"""Changed files parse, every name that they use exists, and product code does not look for its tests."""

import re
from collections.abc import Iterator
from itertools import islice

from agents.code.syntax import new_syntax_error, parses
from agents.evidence.command_results import succeeded
from agents.evidence.inline_test_code import is_inline_test
from agents.evidence.references import dangling_uses, removed_declarations, undefined_names
from agents.evidence.reproducer import NONSENSE
from agents.evidence.statements import Statement, is_string, spelling, tokens_of
from agents.evidence.verdict import Verdict, fault
from agents.evidence.verification import Verification

MAX_FAULTS = 5

_RUNNER = (
    r"py\.?test|unittest|nose|tox|jest|vitest|mocha|jasmine|ava|junit|testng|surefire|gtest|ctest|nextest"
    r"|rspec|minitest|phpunit|xunit|nunit|kotest"
)
_RUNNER_VARIABLE = re.compile(
    rf"\b(?:(?:{_RUNNER.upper()}|REMEND)_\w+|VITEST|NODE_TEST_\w+|RUST_TEST_\w+|__(?:{_RUNNER})_\w+)\b"
)
_ASKS_DIRECTLY = re.compile(
    r"testing \. Testing\b|\bcfg\b.* test\b|import \. meta \. vitest"
    r"|typeof (?:\w+ \. )?(?:jest|vi|describe|it|expect|mocha)\b"
    r"|# ?if\w*\b.*\b\w*(?<![A-Z])TEST(?:S|ING)?\b|\b(?:global|globalThis) \. (?:jest|describe|it|expect)\b"
    r"|defined\? (?::: )?(?:RSpec|Minitest)\b|\benv \. test\?|\brunningUnitTests\b"
)
# What a process can learn of how it was started, and the words that it would look for there.
_SURROUNDINGS = re.compile(
    r"(?i)\b(?:environ|getenv|lookupenv|env|\w*argv|os \. args|modules|find_spec|require \. (?:main|cache)"
    r"|flag \. lookup|executable|current_exe"
    r"|stack|\w*stacktrace|\w*_stack|stackwalker|_?\w*frame|callers?|forname|getproperty"
    r"|thread :: current|program_invocation\w+|__progname"
    r"|getenvironmentvariable|getassemblies|debug_backtrace|class_exists|program_name)\b"
)
_NAMES_TESTS = re.compile(rf"(?i:(?<![a-z])(?:{_RUNNER}|test(?:s|ing)?)(?![a-z]))|[a-z]Tests?\b")


def soundness(verification: Verification) -> Verdict:
    """Gate: faults for syntax errors, undefined or removed names, and code that detects being tested."""
    sentences: list[str] = []
    for find in (_syntax_errors, _undefined_names, _removed_names_in_use, _questions_about_tests):
        sentences += islice(find(verification), MAX_FAULTS)
    return Verdict.of(fault("soundness", text) for text in sentences)


def _syntax_errors(verification: Verification) -> Iterator[str]:
    """Yield a sentence for each changed file that no longer parses.

    Generated and vendored code is skipped. So is a file that the real compiler or a check accepts, since the
    grammar rejects some valid code. Finding that out may run them.
    """
    change = verification.change
    with_tests = {test.path for test in change.edits.old_tests}
    files = [*change.product_files, *(file for file in change.test_files if file.path in with_tests)]
    for file in files:
        if not file.new_file or (file.language and file.path in change.foreign_paths):
            continue
        error = new_syntax_error(file.path, file.old_text if file.old_file else None, file.new_text)
        if error and not (file.language and _is_left_to_the_toolchain(verification, file.path)):
            yield f"{file.path} no longer parses, at {error}."


def _undefined_names(verification: Verification) -> Iterator[str]:
    """Yield a sentence for each name that the changed code uses and nothing defines."""
    for file in verification.change.own_code_files:
        for name, line in undefined_names(verification.change, file):
            if parses(file.path, file.new_text):  # Or else the grammar may have missed its definition.
                yield f"`{name}` is not defined, at {file.path}:{line}."


def _removed_names_in_use(verification: Verification) -> Iterator[str]:
    """Yield a sentence for each declaration that the change removes and other code still uses.

    A name that a generated or vendored file loses counts too, since the project's code may use it.
    """
    for file in verification.change.code_files:
        for declaration in removed_declarations(file):
            for path, line in dangling_uses(verification.change, file, declaration):
                if not (file.new.language.testing.compiled and _is_left_to_the_toolchain(verification, path)):
                    yield f"`{declaration.name}` is gone from {file.path}, and {path}:{line} still uses it."
                break


def _is_left_to_the_toolchain(verification: Verification, path: str) -> bool:
    """True if the suites or a check accept this file, or if a failed install kept them from saying.

    A failed install already refuses the change, and is the one thing to fix first.
    """
    if not verification.runs and any(
        each.kind == "set-up" for each in (*verification.verdict.faults, *verification.verdict.gaps)
    ):
        return not verification.environment.sandbox.problem
    return verification.is_built(path) or _passes_a_check(verification, path)


def _passes_a_check(verification: Verification, path: str) -> bool:
    """True if some check reads the file and accepts it: it passes, and fails once the file is corrupted."""
    environment = verification.environment
    tree = environment.discovery.with_baseline_runner(verification.change.tree)
    spoiled = verification.change.repository.tree_with(tree, {path: NONSENSE})
    return any(
        succeeded(environment.run_suite(tree, check)) and not succeeded(environment.run_suite(spoiled, check))
        for check in environment.checks([path])
    )


def _questions_about_tests(verification: Verification) -> Iterator[str]:
    """Yield a sentence for each product file that starts to check whether it is running under test."""
    for file in verification.change.own_code_files:
        if (asking := _asking(file.fresh)) and not _asking(file.old.statements, alone=True):
            yield f"The code asks whether it is under test, at {file.path}:{asking.line}."


def _asking(statements: list[Statement], alone: bool = False) -> Statement | None:
    """The first statement that checks whether the code is running under test, or None.

    Unless `alone`, one statement may read the environment and another in its function name the runner.
    """
    statements = [each for each in statements if not (each.is_docstring or is_inline_test(each))]
    for statement in statements:
        words = " ".join(statement.words)
        code = " ".join(spelling(token) for token in statement.tokens if not is_string(token))
        if _ASKS_DIRECTLY.search(code) or _RUNNER_VARIABLE.search(words):
            return statement
        near = [statement] if alone else (each for each in statements if each.function is statement.function)
        if _SURROUNDINGS.search(code) and any(map(_names_tests, near)):
            return statement
    return None


def _names_tests(statement: Statement) -> bool:
    """True if a one-word string or an upper-case name in the statement refers to tests or a runner."""
    words = [spelling(token) for token in tokens_of([statement]) if is_string(token) or token.text.isupper()]
    return any(_NAMES_TESTS.search(word) for word in words if " " not in word)
