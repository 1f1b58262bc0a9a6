"""Judges the reproducer: the test that must fail before a patch, and run and pass after it."""

from __future__ import annotations

import posixpath
import re
from typing import TYPE_CHECKING

from agents.evidence.change import Change
from agents.evidence.command_results import FAILING, blocker, by_id, succeeded, with_status
from agents.evidence.flakiness import find_failure
from agents.evidence.proof_sources import FailingCheck, ProofSource
from agents.evidence.record import clip, name_some
from agents.evidence.suites import on_baseline
from agents.project.shell import every_call
from agents.reports.runner_output import failures_only
from agents.workspace.repository import File

if TYPE_CHECKING:
    from agents.environments import CaseResult, Environment, Result

NOT_FOUND = (126, 127)
NONSENSE = File(mode="100755", content=b") Remend spoiled this file, to see whether the command reads it (\n")

_NOT_TESTS = (
    "The reproducer may change only tests and their dependencies, and it changes more in: {}. "
    "Undo those changes, and put the test where the repository keeps its tests."
)
_RUNNER = re.compile(r"\b(py\.?test|unittest|jest|vitest|mocha|mvnw?|gradlew?|ctest|test)\b")
_COMPILED_BY_HAND = re.compile(r"\.(c|cc|cpp|cxx)$")
# Commands that only look at text or make up an exit code, and programs written into the command itself.
_INSPECTION = (
    r"[ef]?grep|rg|git grep|test|\[\[?|exit|false|cat|cmp|diff|ls|find|stat|awk|sed|wc|head|tail"
    r"|eval|if|xargs"
    r"|(?:python[\d.]*|(?:ba)?sh)(?: -\S*)* (?:-[a-z]*c|<<\S*)"
    r"|(?:node|perl|ruby)(?: -\S*)* (?:-[a-z]*[ep]|--eval\S*|<<\S*)"
)


def check_reproducer(
    environment: Environment, tree: str, reproducer: ProofSource, may_be_flaky: bool = True, code: str = ""
) -> str | None:
    """Run a reproducer before the patch, and return what is wrong with it, in words for its author.

    It must change only tests, and fail properly on `code`, by default the baseline. Returns None if it does,
    and also when nothing can run here.
    """
    change = Change(environment.repository, code or environment.baseline, tree)
    before = run_before(environment, change, reproducer, may_be_flaky)[0] if reproducer.command else None
    cases = before.cases if before else None
    change = change.with_collected({case.file for case in cases or () if case.file})
    others = [path for path in change.files if not change.changes_only_tests(path)]
    if others := [path for path in others if not _declares_dependencies(environment, change, path)]:
        return _NOT_TESTS.format(name_some(others))
    if not before or blocker(before):
        return None
    objection = why_no_failure(environment, reproducer, before)
    return objection and f"{objection}\n\nOutput:\n{clip(failures_only(before.output))}"


def failure_of(environment: Environment, tree: str, reproducer: ProofSource) -> Result | None:
    """Run the reproducer before the patch, and return the result. None if it cannot run."""
    change = Change(environment.repository, environment.baseline, tree)
    before = run_before(environment, change, reproducer)[0] if reproducer.command else None
    return None if before is None or blocker(before) else before


def misplaced(environment: Environment, change: Change, reproducer: ProofSource) -> str | None:
    """An objection if the reproducer changes files that are neither tests nor manifests. Else None."""
    others = [path for path in reproducer.paths if path in change.files and path not in change.test_paths]
    others = [path for path in others if not _declares_dependencies(environment, change, path)]
    return _NOT_TESTS.format(name_some(others)) if others else None


def _declares_dependencies(environment: Environment, change: Change, path: str) -> bool:
    """True if the path is a manifest and the change has tests, which may need a new library."""
    return bool(change.test_paths) and environment.discovery.is_manifest(path)


def run_before(
    environment: Environment, change: Change, reproducer: ProofSource, may_be_flaky: bool = True
) -> tuple[Result, bool]:
    """Run the reproducer's command on the old code with the change's tests.

    If they pass and `may_be_flaky`, it is repeated in search of a failure. Returns the failing run or else
    the first, and whether it took repeats to see it fail.
    """
    tree, command = change.base_with_tests(reproducer.paths), reproducer.command or ""
    first = environment.results.observe(tree, command)
    if not (may_be_flaky and first.passed and succeeded(first)):
        return first, False
    failure = find_failure(first, lambda attempt: environment.results.observe(tree, command, attempt))
    return failure or first, failure is not None


def why_no_failure(environment: Environment, reproducer: ProofSource, before: Result) -> str | None:
    """Say why the run before the patch does not count as a real failure, or None if it does."""
    if before.limit:
        return f"Before the patch, the reproducer is stopped at {before.limit}, which proves nothing."
    ran_nothing = before.cases is not None and not with_status(before, "passed", *FAILING)
    if ran_nothing and not _is_original(environment, reproducer):
        return "Before the patch, the reproducer runs no test: none was found, or all were skipped."
    if succeeded(before):
        return "The reproducer passes before the patch, so it does not show the problem."
    errors = reproducer.errors if isinstance(reproducer, FailingCheck) else ()
    if errors and not any(_shows(before, error) for error in errors):
        return "Before the patch, the reproducer fails, but not with what the failing check reported."
    if with_status(before, *FAILING):
        return _unreadable(before, reproducer)
    if before.exit_code in NOT_FOUND:
        return "Before the patch, the reproducer fails only because a program cannot be found or started."
    if is_check(environment, reproducer):
        return None
    if before.cases is not None:
        return "Before the patch, the command fails but none of its tests does."
    if _failed_to_compile(before, reproducer):
        return None
    return _why_exit_code_fails(environment, reproducer, before)


def why_no_pass(
    environment: Environment,
    reproducer: ProofSource,
    before: Result,
    after: Result,
    baseline: dict[str, str],
) -> str | None:
    """Say why the run after the patch does not show a fix, or None if it does.

    It must finish, lose no failing test, and make one pass, unless its exit code is proof. Unrelated old
    failures are excused: `baseline` maps each existing test to its status on the baseline.
    """
    if after.limit:
        return f"After the patch, the reproducer is stopped at {after.limit}."
    now = by_id(after)
    # An error that gives way to tests was a file that did not load; there is no test of that name to find.
    lost = [name for name in with_status(before, "failed") if name not in now]
    lost += [name for name in with_status(before, *FAILING) if name in with_status(after, "skipped")]
    excused = _unrelated_failures(reproducer, before, after, baseline)
    if failing := [name for name in with_status(after, *FAILING) if name not in excused]:
        return f"After the patch, the reproducer still fails: {name_some(failing)}."
    if after.exit_code and not excused:
        return f"After the patch, the reproducer still fails, with exit code {after.exit_code}."
    if lost:
        return f"After the patch, these tests of the reproducer are skipped or missing: {name_some(lost)}."
    if newly_passing(before, after, baseline):
        return None
    if with_status(before, *FAILING) or not is_check(environment, reproducer):
        return _why_no_named_test(environment, reproducer, before, after)
    if after.cases is not None and not with_status(after, "passed"):
        return "After the patch, the command runs no test."
    return None


def newly_passing(before: Result, after: Result, baseline: dict[str, str]) -> list[str]:
    """The ids of the tests that failed before, or did not load or compile, and that pass after."""
    then, now = by_id(before), by_id(after)
    unloaded = {then[name].file for name in with_status(before, "error") if name not in now}
    crashed = before.exit_code != 0 and not with_status(before, *FAILING)
    everywhere = crashed or None in unloaded

    def was_failing(case: CaseResult) -> bool:
        """True if the test failed before, or could not load and does not pass on the baseline."""
        if case.id in then:
            return then[case.id].status in FAILING
        did_not_load = everywhere or case.file in unloaded or (bool(unloaded) and not case.file)
        return did_not_load and baseline.get(case.id) != "passed"

    return [case.id for case in now.values() if case.status == "passed" and was_failing(case)]


def is_check(environment: Environment, reproducer: ProofSource) -> bool:
    """True if the reproducer's command is a real CI, build or lint check, whose exit code is proof.

    That is a failing check's own command, or another for it that neither inspects text nor names a test file.
    """
    command = reproducer.command or ""
    is_plain = not _inspects(command) and not _names_a_file(command, reproducer)
    return _is_original(environment, reproducer) or (isinstance(reproducer, FailingCheck) and is_plain)


def has_test_programs(reproducer: ProofSource) -> bool:
    """True if the reproducer has C or C++ files, whose tests are often programs with no runner."""
    return any(_COMPILED_BY_HAND.search(path) for path in reproducer.paths)


def _is_original(environment: Environment, reproducer: ProofSource) -> bool:
    """True if the command is a failing CI check's own or a configured one, and so not a model's."""
    if not isinstance(reproducer, FailingCheck):
        return False
    original = reproducer.original or ""
    known = [original, *original.splitlines(), environment.config.test or "", environment.config.check or ""]
    commands = {text.strip() for text in known if not _is_exit(text)}
    return (reproducer.command or "").strip() in commands


def _inspects(command: str) -> bool:
    """True if any call in a shell command inspects text, makes up an exit code or is an inline script."""
    return any(call.matches(_INSPECTION) for call in every_call(command))


def _is_exit(line: str) -> bool:
    """True if the shell line is only `exit` or `false`."""
    return bool(re.fullmatch(r"\s*(exit|false)\b[\s\d]*", line))


def _shows(result: Result, error: str) -> bool:
    """True if the error text occurs in the output or a failing test's id, ignoring whitespace."""
    text = " ".join([result.output, *with_status(result, *FAILING)])
    return " ".join(error.split()) in " ".join(text.split())


def _unreadable(before: Result, reproducer: ProofSource) -> str | None:
    """An objection if a reproducer's file failed to load with a Python syntax error. Else None.

    A test may fail to import what the patch will add, but no patch can fix the test's own syntax.
    """
    for case in before.cases or ():
        if case.status == "error" and case.file in reproducer.paths:
            name = re.escape(posixpath.basename(case.file))
            if re.search(
                rf'{name}", line \d+\n(?:.*\n){{1,3}}\W*E?\s*(Syntax|Indentation)Error', case.message
            ):
                return f"{case.file} has a syntax error."
    return None


def _names_a_file(text: str, reproducer: ProofSource) -> bool:
    """True if the text contains the base name of one of the reproducer's files."""
    return any(posixpath.basename(path) in text for path in reproducer.paths)


def _failed_to_compile(before: Result, reproducer: ProofSource) -> bool:
    """True if the command is a test runner and its output names a file of the reproducer.

    The runner then stopped at that file before it could report. After the patch it must name its tests.
    """
    command = reproducer.command or ""
    for path in reproducer.paths:
        command = command.replace(path, "")
    runs_tests = _RUNNER.search(command) and not _inspects(command)
    return bool(runs_tests) and _names_a_file(before.output, reproducer)


def _has_only_exit_codes(environment: Environment, reproducer: ProofSource) -> bool:
    """True if the tests are plain C or C++ programs, or their suites report no single tests."""
    if has_test_programs(reproducer):
        return True
    suites = environment.suites(reproducer.paths)
    return all(
        on_baseline(environment, environment.baseline_tests.choose(suite, observed=True)).cases is None
        for suite in suites
    )


def _why_exit_code_fails(environment: Environment, reproducer: ProofSource, before: Result) -> str | None:
    """Say why a failing exit code alone is not proof here, or None if it is.

    It counts only if no runner names tests, and the failure changes when the test files are corrupted.
    """
    if not reproducer.paths or not _has_only_exit_codes(environment, reproducer):
        return (
            "No test runner reported a failing test, and an exit code alone proves nothing. "
            "Write the test in the repository's own framework, and give the command that runs it."
        )
    spoiled = environment.repository.tree_with(before.tree, dict.fromkeys(reproducer.paths, NONSENSE))
    if _gist(environment.results.observe(spoiled, before.command)) == _gist(before):
        return (
            "The command fails in the same way whatever the reproducer's files hold, so it does not run them."
        )
    return None


def _gist(result: Result) -> tuple[int | None, str]:
    """A result's exit code, and its output without words that contain digits, to compare two runs."""
    return result.exit_code, re.sub(r"\w*\d\w*", "", result.output)


def _why_no_named_test(
    environment: Environment, reproducer: ProofSource, before: Result, after: Result
) -> str | None:
    """Say why a passing run in which no named test was fixed is not proof, or None if it is.

    It counts only if no runner names tests, and the command fails when the test files are corrupted.
    """
    if (
        before.cases is not None
        or after.cases is not None
        or not _has_only_exit_codes(environment, reproducer)
    ):
        return "After the patch, no test that failed before it runs and passes."
    spoiled = environment.repository.tree_with(after.tree, dict.fromkeys(reproducer.paths, NONSENSE))
    if succeeded(environment.test(spoiled, after.command)):
        return "After the patch, the command passes whatever the reproducer's files hold."
    return None


def _unrelated_failures(
    reproducer: ProofSource, before: Result, after: Result, baseline: dict[str, str]
) -> set[str]:
    """The ids of the tests that fail before and after, and that the patch was not meant to fix.

    For a CI check, those are the ones that its errors do not name, provided they name some. Otherwise they
    are the baseline's own failures, provided a test that did not fail there newly passes.
    """
    old = set(with_status(before, *FAILING)) & set(with_status(after, *FAILING))
    if isinstance(reproducer, FailingCheck):
        asked = {name for name in with_status(before, *FAILING) if any(e in name for e in reproducer.errors)}
        return old - asked if asked else set()
    is_new = any(baseline.get(name) not in FAILING for name in newly_passing(before, after, baseline))
    return {name for name in old if baseline.get(name) in FAILING} if is_new else set()
