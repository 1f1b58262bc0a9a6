"""Runs everything that bears on a patch, and puts together what it shows."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from agents.code.paths import is_test
from agents.evidence import reproducer as reproducing
from agents.evidence.edits import edited_tests
from agents.evidence.record import MAX_NAMES, Check, Evidence, SetupProblem, clip
from agents.evidence.regression import Comparison, on_baseline
from agents.evidence.reproducer import Reproducer, files_of
from agents.evidence.results import FAILING, attempt, blocker, succeeded
from agents.evidence.upgrades import undone_upgrades
from agents.evidence.verdict import Verdict
from agents.evidence.weakening import removals, weakenings

if TYPE_CHECKING:
    from agents.environments import Environment, Result


def gather(
    environment: Environment, tree: str, reproducer: Reproducer, *, upgrade_base: str | None = None
) -> Evidence:
    """The evidence for `tree`. With `upgrade_base`, the baseline is a dependency upgrade on that commit."""
    repository, baseline, verdict = environment.repository, environment.baseline, Verdict()
    tree = repository.tree_of(tree)
    changed = repository.changed_paths(baseline, tree)
    edits = edited_tests(repository, baseline, tree)
    _judge_changes(environment, tree, reproducer, edits, verdict)
    if upgrade_base:
        verdict.faults += undone_upgrades(repository, upgrade_base, baseline, tree)

    shown: dict[str, Any] = {}
    if environment.sandbox.problem:
        verdict.add_problem(environment.problems()[0])
    else:
        comparison = Comparison(environment, tree, verdict)
        # An edit that is already listed would only show again as a broken test.
        excused = [path for path in reproducer.paths if path in edits or not _existed(environment, path)]
        original = _with_original_tests(environment, tree, excused)
        for suite in environment.suites(changed):
            comparison.run(suite, original)
        if reproducer.command:
            shown = _reproduce(environment, tree, reproducer, comparison, verdict)
        shown["regression"] = regression = comparison.record()
        shown["checks"] = list(_checks(environment, tree, changed, verdict))
        if not (regression and (regression.passed or regression.by_exit_code)):
            _judge_no_tests(environment, changed, comparison, shown.get("reproduced", False), verdict)

    problem = verdict.problem or (verdict.guess if verdict.gaps else None)
    return Evidence(
        baseline=baseline,
        tree=tree,
        command=reproducer.command or None,
        test_edits=list(edits.values())[:MAX_NAMES],
        problem=problem and SetupProblem(summary=problem.summary, error=problem.error, config=problem.config),
        faults=_distinct(verdict.faults),
        gaps=_distinct(verdict.gaps),
        notes=_distinct(verdict.notes),
        **shown,
    )


def _judge_changes(
    environment: Environment, tree: str, reproducer: Reproducer, edits: dict[str, str], verdict: Verdict
) -> None:
    """What the diff alone tells."""
    if objection := reproducing.misplaced(reproducer):
        verdict.faults.append(objection)
    for path, sentence in edits.items():
        if path not in reproducer.paths:
            verdict.faults.append(f"The patch alters existing tests: {sentence}")
        elif reproducer.command or reproducer.given:
            verdict.gaps.append(
                f"The reproducer alters existing tests, which a person must judge: {sentence}"
            )
    if reproducer.given:
        command = "\n".join(filter(None, [reproducer.command, reproducer.original]))
        verdict.faults += weakenings(environment.repository, environment.baseline, tree, command)


def _existed(environment: Environment, path: str) -> bool:
    """Runner configuration counts even when it is new, since it reaches the tests that were there."""
    return path in environment.repository.entries(environment.baseline) or environment.is_runner_config(path)


def _with_original_tests(environment: Environment, tree: str, but: Collection[str]) -> str:
    """The patched code under the baseline's tests and runner configuration, but for these files."""
    repository, baseline = environment.repository, environment.baseline
    tests = [path for path in repository.changed_paths(baseline, tree) if is_test(path)]
    restored = repository.tree_with(
        environment.with_baseline_runner(tree), files_of(environment, baseline, tests)
    )
    return repository.tree_with(restored, files_of(environment, tree, but))


def _reproduce(
    environment: Environment, tree: str, reproducer: Reproducer, comparison: Comparison, verdict: Verdict
) -> dict[str, Any]:
    command = reproducer.command or ""
    before = reproducing.run_before(environment, tree, reproducer)
    if verdict.blocked(before):
        return {"before": attempt(before)}
    after = environment.test(tree, command)
    shown: dict[str, Any] = {"before": attempt(before), "after": attempt(after)}
    if objection := reproducing.why_no_failure(environment, tree, reproducer, before):
        # A check that fails elsewhere and not here is nothing that another patch could change.
        (verdict.gaps if reproducer.given and not reproducer.paths else verdict.faults).append(objection)
        return shown
    if verdict.blocked(after, by_patch=True):
        return shown
    if objection := _why_unproven(environment, reproducer, before, after, comparison):
        verdict.faults.append(objection)
        return shown
    tests = reproducing.mended(before, after, comparison.baseline)
    if reproducer.given and not before.cases:
        verdict.faults += removals(environment.repository, environment.baseline, tree, before.output)
    if not tests:
        verdict.notes.append("The reproducer names no tests, so it was judged by its exit code.")
    elif comparison.statuses and comparison.statuses.keys().isdisjoint(tests):
        verdict.notes.append("The repository's test command does not run the reproducer's tests.")
    return shown | {"tests": tests[:MAX_NAMES], "reproduced": True}


def _why_unproven(
    environment: Environment, reproducer: Reproducer, before: Result, after: Result, comparison: Comparison
) -> str | None:
    if objection := reproducing.why_no_pass(environment, reproducer, before, after, comparison.baseline):
        return objection
    if after.tree == before.tree:
        return "The patch changes nothing but the reproducer, which must therefore be flaky."
    tests = reproducing.mended(before, after, comparison.baseline)
    if any(comparison.statuses.get(name) in FAILING for name in tests):
        return "The reproducer passes with its own command, but fails with the repository's."
    # A build or lint error may rightly be mended in a test file, so this is only for named tests.
    original = _with_original_tests(environment, after.tree, reproducer.paths) if tests else after.tree
    if original != after.tree:
        unaided = environment.test(original, after.command)
        if blocker(unaided) or reproducing.why_no_pass(
            environment, reproducer, before, unaided, comparison.baseline
        ):
            aids = ", ".join(environment.repository.changed_paths(original, after.tree)[:5])
            return f"The reproducer passes only with the patch's changes to tests or their runner: {aids}."
    return None


def _checks(environment: Environment, tree: str, changed: list[str], verdict: Verdict) -> Iterator[Check]:
    for check in environment.checks(changed):
        after, command = environment.run_suite(tree, check), check.from_root
        base = None if succeeded(after) else on_baseline(environment, check)
        if base is None:
            yield Check(command=command, status="passed")
        elif blocker(base) or base.limit or base.exit_code in reproducing.NOT_FOUND:
            verdict.gaps.append(f"The check `{command}` could not run here.")
            yield Check(command=command, status="could_not_run", output=clip(base.output))
        elif succeeded(base):
            verdict.faults.append(f"The patch breaks the check `{command}`.")
            yield Check(command=command, status="broken", output=clip(after.output))
        else:
            verdict.notes.append(f"The check `{command}` fails on the baseline too.")
            yield Check(command=command, status="already_failing", output=clip(after.output))


def _judge_no_tests(
    environment: Environment, changed: list[str], comparison: Comparison, reproduced: bool, verdict: Verdict
) -> None:
    """A run of zero tests proves nothing, unless the repository has none that a patch could break."""
    if verdict.faults or verdict.gaps:
        return
    suite_works = "passed" in comparison.statuses.values() and "skipped" not in comparison.baseline.values()
    if reproduced and (
        suite_works or not any(map(is_test, environment.repository.entries(environment.baseline)))
    ):
        verdict.notes.append("No test passed on the baseline, so there was none for the patch to break.")
        return
    for problem in environment.problems(changed):
        verdict.add_problem(problem)
    if not verdict.gaps:
        verdict.gaps.append("None of the existing tests ran and passed, so they show nothing.")


def _distinct(sentences: list[str]) -> list[str]:
    return [clip(sentence, 1000) for sentence in dict.fromkeys(sentences)][:MAX_NAMES]
