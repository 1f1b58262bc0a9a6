"""Runs the suites that a change can affect, on the baseline and on the changed tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agents.evidence.related import related_tests
from agents.evidence.results import blocker, by_id, only
from agents.evidence.verdict import Verdict

if TYPE_CHECKING:
    from agents.environments import Environment, Result, Suite


@dataclass(frozen=True)
class SuiteRun:
    suite: Suite
    base: Result
    after: Result
    files: Sequence[str] = ()
    """The test files that were asked for, unless it was all of them."""
    cut_short: bool = False
    """It holds only the tests that finished on both trees before the time limit."""


def on_baseline(environment: Environment, suite: Suite, files: Sequence[str] = ()) -> Result:
    return environment.run_suite_once(environment.baseline, suite, files)


def run_on_both(environment: Environment, tree: str, suite: Suite, verdict: Verdict) -> list[SuiteRun]:
    """The whole suite. If that meets a limit, the related tests and then as much as the time allows."""
    base = stopped = on_baseline(environment, suite)
    if verdict.blocked(base):
        return []
    if not base.limit:
        after = stopped = environment.run_suite(tree, suite)
        if verdict.blocked(after, by_patch=True):
            return []
        if not after.limit:
            return [SuiteRun(suite, base, after)]
        if "time" not in after.limit or after.seconds > 2 * base.seconds:
            verdict.faults.append(f"With the patch, `{after.command}` is stopped at {after.limit}.")
            return []
    whole = f"`{stopped.command}` is stopped at {stopped.limit}"
    if not (related := _run_related(environment, tree, suite, verdict, whole)):
        return []
    if not (base.cases and "time" in (stopped.limit or "")):
        verdict.notes.append(f"{whole}, so only the tests related to the change ran.")
        return [related]
    after = environment.run_suite(tree, suite) if stopped is base else stopped
    finished = (by_id(base).keys() & by_id(after).keys()) - by_id(related.after).keys()
    verdict.notes.append(f"{whole}, so the tests related to the change ran, and then {len(finished)} more.")
    return [related, SuiteRun(suite, only(base, finished), only(after, finished), cut_short=True)]


def within(suite: Suite, paths: Sequence[str]) -> list[str]:
    return [path for path in paths if not suite.folder or path.startswith(f"{suite.folder}/")]


def _run_related(
    environment: Environment, tree: str, suite: Suite, verdict: Verdict, whole: str
) -> SuiteRun | None:
    repository, baseline = environment.repository, environment.baseline
    files = within(suite, related_tests(repository, tree, repository.changed_paths(baseline, tree)))
    old = [path for path in files if path in repository.entries(baseline)]
    base = on_baseline(environment, suite, old) if old else None
    if not base or base.limit or blocker(base):
        verdict.gaps.append(f"{whole}, and no smaller set of related tests could be run in its place.")
        return None
    after = environment.run_suite(tree, suite, files=files)
    if after.limit:
        verdict.faults.append(f"With the patch, `{after.command}` is stopped at {after.limit}.")
    return (
        None if verdict.blocked(after, by_patch=True) or after.limit else SuiteRun(suite, base, after, files)
    )
