"""Runs a change's new tests ahead of the suite, so that one which fails is reported in seconds."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from agents.evidence.change import Change
from agents.evidence.command_results import by_id, with_status
from agents.evidence.record import Regression, clip, name_some
from agents.evidence.suites import paths_in_suite
from agents.evidence.tests_in_doubt import is_new_row
from agents.evidence.verdict import Verdict, fault, note

if TYPE_CHECKING:
    from agents.environments import Environment, Result, Suite


def failing_new_tests(change: Change, result: Result) -> list[str]:
    """The ids of the failed tests in `result` that the change adds.

    There are none if it deletes, renames or moves a test, since that one may have failed all along.
    """
    edits = change.edits
    if any(test not in edits.successors for test in edits.old_tests):
        return []
    if any(old.path != new.path for old, new in edits.successors.items()):
        return []
    return [case.id for case in result.cases or () if case.status == "failed" and is_new_row(change, case)]


def run_own_tests(environment: Environment, change: Change, progress: Callable[[str], None]) -> Verdict:
    """Run only the test files that gain tests, and return a verdict with a fault if a new test fails.

    The failure is confirmed by further runs first. In every other case the verdict is empty.
    """
    paths = list(dict.fromkeys(test.path for test in change.edits.added))
    if not paths or environment.sandbox.problem:
        return Verdict()
    for suite in environment.suites(list(change.files)):
        files = paths_in_suite(suite, paths)
        if files and environment.discovery.can_narrow(change.tree, suite, files):
            progress("Running the change's new tests")
            if change.code_files and change.test_paths == paths:  # The proof will need these on the old code.
                environment.look_ahead.start(change.base_with_tests(paths), suite, files)
            result = environment.run_suite(change.tree, suite, files=files)
            if names := _confirmed(environment, change, suite, files, failing_new_tests(change, result)):
                return _refusal(result, names)
    return Verdict()


def _confirmed(
    environment: Environment, change: Change, suite: Suite, files: list[str], names: list[str]
) -> list[str]:
    """Keep the tests that fail again under each candidate command, and that the whole suite would run."""
    for each in (suite, *environment.discovery.ranking.alternatives(suite)):
        if not names or not environment.discovery.can_narrow(change.tree, each, files):
            return []
        failing = with_status(environment.run_suite(change.tree, each, files=files), "failed")
        names = [name for name in names if name in failing]
    listed = by_id(environment.run_suite(change.tree, suite, list_only=True)) if names else {}
    return [name for name in names if name in listed]


def _refusal(result: Result, names: list[str]) -> Verdict:
    """The verdict that the named new tests fail, with their output and a note that nothing else ran."""
    cases = by_id(result)
    findings = (
        fault("broken", f"These new tests fail: {name_some(names)}.", names),
        note("not-run", "The other test files and the checks were not run, since that settles the verdict."),
    )
    output = clip("\n\n".join(f"{name}:\n{cases[name].message}" for name in names))
    record = Regression(commands=[result.command], related_only=True, passed=result.passed, output=output)
    return Verdict(findings, regression=record)
