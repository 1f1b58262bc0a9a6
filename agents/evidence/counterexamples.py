"""Checks a test that is meant to show a bug in the code as it is, with no patch to fix it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agents.evidence.change import Change
from agents.evidence.command_results import blocker, succeeded, with_status
from agents.evidence.proof_sources import Reproducer
from agents.evidence.record import FailingTest, clip
from agents.evidence.reproducer import check_reproducer

if TYPE_CHECKING:
    from agents.environments import Environment, Result
    from agents.workspace.repository import Changes


def failing_test(environment: Environment, command: str, files: Changes, code: str = "") -> FailingTest | str:
    """Run a new test on the tree `code`, by default the baseline, to confirm that it fails properly.

    Returns the test with its output, or else a sentence that says why it shows nothing.
    """
    repository, baseline = environment.repository, code or environment.baseline
    tree, reproducer = repository.tree_with(baseline, files), Reproducer(command, tuple(files))
    if objection := check_reproducer(environment, tree, reproducer, may_be_flaky=False, code=baseline):
        return objection
    result = environment.results.observe(Change(repository, baseline, tree).base_with_tests(files), command)
    if problem := blocker(result):
        return f"The test could not run. {problem.summary}"
    return FailingTest(
        command=command,
        baseline=baseline,
        files=files,
        diff=repository.diff(baseline, tree).decode(errors="replace"),
        output=clip(result.output),
        asserts=bool(with_status(result, "failed")) or not with_status(result, "error"),
    )


def passes_on(environment: Environment, tree: str, command: str) -> bool | None:
    """Whether the command runs a test on this tree and none fails. None if it cannot run or finish."""
    result = environment.results.observe(tree, command)
    if blocker(result) or result.limit:
        return None
    return succeeded(result) and _ran(result)


def _ran(result: Result) -> bool:
    """True if a test passed, or if the command does not report single tests."""
    return result.cases is None or bool(with_status(result, "passed"))
