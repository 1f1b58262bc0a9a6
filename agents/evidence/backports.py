"""Decides whether an older branch needs a backport at all."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from agents.evidence.change import Change
from agents.evidence.command_results import blocker, joined, succeeded
from agents.evidence.parsed_tests import owner
from agents.evidence.suites import paths_in_suite

if TYPE_CHECKING:
    from agents.environments import Environment


def passes_already(environment: Environment, tree: str, conflicts: Collection[str]) -> list[str]:
    """List the tests that `tree` adds or edits, if all of them pass on the baseline without its code.

    The list is empty if any fails or does not run, if a test file is among the `conflicts`, or if `tree` only
    renames or, with no conflicts, only changes tests. For a suite that reports no test names, the test files
    are listed instead.
    """
    change = Change(environment.repository, environment.baseline, tree)
    written, paths = change.edits.written, change.test_paths
    if (
        not written
        or set(paths) & set(conflicts)
        or (change.only_tests and not conflicts)
        or change.only_renames
    ):
        return []
    before, files = change.base_with_tests(paths), list(dict.fromkeys(test.path for test in written))
    suites = [suite for suite in environment.suites(files) if paths_in_suite(suite, files)]
    if not suites:
        return []
    result = joined(
        [environment.results.observe_suite(before, suite, paths_in_suite(suite, files)) for suite in suites]
    )
    if blocker(result) or result.limit:
        return []
    if result.cases is None:
        return files if succeeded(result) else []
    owners = [(owner(change.edits.new_tests, case.id, case.file), case) for case in result.cases]
    cases = [case for test, case in owners if test in written]
    all_ran = set(written) <= {test for test, _ in owners}
    return [case.id for case in cases] if all_ran and all(case.status == "passed" for case in cases) else []
