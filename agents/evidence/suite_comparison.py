"""Compares a suite's results on a change with those on the baseline, rerunning what looks broken."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agents.evidence.command_results import FAILING, by_id, succeeded, with_status
from agents.evidence.suites import SuiteRun
from agents.evidence.table import RunTable

if TYPE_CHECKING:
    from agents.environments import CaseResult, Result


@dataclass(frozen=True)
class SuiteComparison:
    """The tests of one suite that a change adds, breaks or makes vanish, and the flaky ones."""

    run: SuiteRun
    added: set[str]
    """The tests that the baseline does not have."""
    broken: dict[str, str] = field(default_factory=dict)
    """The failure message of each newly failing test. A suite that names no tests is keyed by command."""
    vanished: list[CaseResult] = field(default_factory=list)
    """The tests that passed on the baseline, and are now skipped or missing."""
    flaky: list[str] = field(default_factory=list)

    @property
    def shows_nothing(self) -> bool:
        """True if the suite fails on both trees and names no tests, so it cannot be compared."""
        return self.run.after.cases is None and bool(self.run.after.exit_code and self.run.base.exit_code)


def compare(table: RunTable, run: SuiteRun) -> SuiteComparison:
    """Sort a suite's differences from the baseline into added, broken, vanished and flaky tests.

    Tests that fail or are missing are run again, to tell a real break from flakiness.
    """
    changed, after = table.change.files, run.after
    then, now = by_id(run.base), by_id(after)
    revealed = _revealed_tests(run, changed)
    added = now.keys() - then.keys() - revealed
    excused = revealed | _already_failing(table, run)
    suspects = [name for name in with_status(after, *FAILING) if name not in excused]
    passed = (then[name] for name in with_status(run.base, "passed"))
    vanished = [case for case in passed if case.id not in now or now[case.id].status == "skipped"]
    # A test that is missing from a file that was edited will be missing the next time too.
    missing = [case.id for case in vanished if case.file not in changed]
    if not suspects and not missing:
        # For suites that name no tests, and for a failure that no test owns, such as a crash at the end.
        if not after.exit_code or with_status(after, *FAILING) or run.base.exit_code != 0:
            return SuiteComparison(run, added, vanished=vanished)
        if succeeded(_rerun(table, run, after)):
            return SuiteComparison(run, added, vanished=vanished, flaky=[after.command])
        return SuiteComparison(run, added, {after.command: after.output}, vanished)
    # Alone first, which is quick. A test that passes alone may still fail among the others every time.
    again = after if missing else _rerun(table, run, after, suspects)
    fail_alone = not missing and set(suspects) <= set(with_status(again, *FAILING))
    if missing or (again.command != after.command and not fail_alone):
        again = _rerun(table, run, after)
    cleared = _recovered(table.declared.matched(again, run.base) if missing else again, run.base)
    cleared |= _failing_on_baseline_now(table, run, then.keys() & set(suspects) - cleared, fail_alone)
    broken = {name: now[name].message for name in suspects if name not in cleared}
    if after.cases is None and again.cases is None:
        broken[after.command] = after.output
    flaky = [name for name in (*suspects, *missing) if name in cleared]
    return SuiteComparison(run, added, broken, [case for case in vanished if case.id not in cleared], flaky)


def _recovered(again: Result, base: Result) -> set[str]:
    """The tests that pass in the second run, or that both it and the baseline skip.

    Runners report an expected failure as skipped.
    """
    skipped = set(with_status(again, "skipped")).intersection(with_status(base, "skipped"))
    return skipped.union(with_status(again, "passed"))


def _already_failing(table: RunTable, run: SuiteRun) -> set[str]:
    """The tests that fail on both trees, confirmed by a second run on the baseline."""
    both = set(with_status(run.base, *FAILING)) & set(with_status(run.after, *FAILING))
    if not both:
        return both
    recovered = both.intersection(with_status(_rerun(table, run, run.base, sorted(both)), "passed"))
    if recovered:  # It may fail only among the others.
        recovered -= set(with_status(_rerun(table, run, run.base), *FAILING))
    return both - recovered


def _failing_on_baseline_now(table: RunTable, run: SuiteRun, names: set[str], fail_alone: bool) -> set[str]:
    """Those of the named tests that fail when the baseline is run again.

    A test that depends on the date or on the machine's load may have passed there only by luck.
    """
    if names and fail_alone:
        names = names.intersection(with_status(_rerun(table, run, run.base, sorted(names)), *FAILING))
    # One that fails alone there may only need the tests before it, and then the patch did break it.
    return names.intersection(with_status(_rerun(table, run, run.base), *FAILING)) if names else names


def _rerun(table: RunTable, run: SuiteRun, result: Result, names: list[str] | None = None) -> Result:
    """Run the named tests, or else the whole suite, again on the tree of `result`."""
    cases = by_id(result)
    if names:
        again = table.environment.run_suite(result.tree, run.suite, cases=[cases[name] for name in names])
    else:
        again = table.environment.run_suite(result.tree, run.suite, files=run.files)
    return table.declared.matched(again, result)


def _revealed_tests(run: SuiteRun, changed: Collection[str]) -> set[str]:
    """The tests that appear only because their unchanged file or package now loads.

    It did not load on the baseline, so their failures are excused.
    """
    then, now = by_id(run.base), by_id(run.after)
    unloaded = {then[name].file for name in with_status(run.base, "error") if name not in now}
    everywhere = run.base.cases is None or None in unloaded
    return {
        case.id
        for case in now.values()
        if case.id not in then and case.file not in changed and (everywhere or case.file in unloaded)
    }
