"""Runs everything that bears on a change, and puts together what it shows."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from agents.evidence.change import Change
from agents.evidence.gates import GATES
from agents.evidence.record import MAX_NAMES, Evidence, SetupProblem, clip
from agents.evidence.reproducer import Reproducer
from agents.evidence.results import recorded
from agents.evidence.suites import SuiteRun, on_baseline, run_on_both
from agents.evidence.verdict import MAX_SENTENCE, Verdict
from agents.evidence.verification import Verification
from agents.evidence.warnings import find_warnings

if TYPE_CHECKING:
    from agents.environments import Environment, Suite


def gather(
    environment: Environment,
    tree: str,
    reproducer: Reproducer | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> Evidence:
    """The evidence for `tree` against the baseline. With no reproducer, the change's tests are found."""
    tree, verdict = environment.repository.tree_of(tree), Verdict()
    runs = _run_suites(environment, tree, verdict, progress)
    cases = (case for run in runs for result in (run.base, run.after) for case in result.cases or ())
    change = Change(environment.repository, environment.baseline, tree, {c.file for c in cases if c.file})
    reproducer = reproducer or Reproducer(None, tuple(change.test_paths), found=True)
    if not reproducer.given and _has_nothing_to_prove(change, reproducer):
        reproducer = replace(reproducer, command=None)
    verification = Verification(environment, change, reproducer, runs, verdict, progress)
    for gate in GATES:
        gate(verification)
    return _evidence(verification)


def _has_nothing_to_prove(change: Change, reproducer: Reproducer) -> bool:
    """Tests of code that is right have nothing to fail on. Nor have tests that only follow a rename."""
    is_whole_change = change.only_tests and change.files.keys() <= set(reproducer.paths)
    return is_whole_change or change.only_renames


def _run_suites(
    environment: Environment, tree: str, verdict: Verdict, progress: Callable[[str], None]
) -> list[SuiteRun]:
    if environment.sandbox.problem:
        verdict.add_problem(environment.problems()[0])
        return []
    changed = environment.repository.changed_paths(environment.baseline, tree)
    runs: dict[Suite, list[SuiteRun]] = {}
    for suite in environment.suites(changed) or environment.suites():
        progress(f"Running `{suite.from_root}` before and after the change")
        if (suite := environment.settle(suite)) not in runs:  # members may share their workspace's
            runs[suite] = run_on_both(environment, tree, suite, verdict)
    for suite in _dependent_suites(environment, changed, verdict, progress):
        if suite not in runs:
            runs[suite] = run_on_both(environment, tree, suite, verdict)
    return [run for each in runs.values() for run in each]


def _dependent_suites(
    environment: Environment, changed: list[str], verdict: Verdict, progress: Callable[[str], None]
) -> Iterator[Suite]:
    """Those of the projects that use the changed code. Together they get the time of one command."""
    deadline = time.monotonic() + environment.sandbox.options.limits.seconds
    for suite in environment.dependent_suites(changed):
        uses = f"`{suite.from_root}` tests code that uses the change"
        if time.monotonic() > deadline:
            verdict.notes.append(f"{uses}, but there was no time left to run it.")
            continue
        progress(f"Running `{suite.from_root}` before and after the change")
        if on_baseline(environment, suite := environment.settle(suite)).ran_tests:
            yield suite
        else:
            verdict.notes.append(f"{uses}, but it does not run even on the baseline.")


def _evidence(verification: Verification) -> Evidence:
    warnings = find_warnings(verification)
    verdict, proof = verification.verdict, verification.proof
    problem = verdict.problem or (verdict.guess if verdict.gaps else None)
    return Evidence(
        baseline=verification.environment.baseline,
        tree=verification.change.tree,
        command=verification.reproducer.command or (proof.before.command if proof else None),
        before=recorded(proof.before) if proof else None,
        after=recorded(proof.after) if proof and proof.after else None,
        tests=[case.id for case in proof.cases][:MAX_NAMES] if proof and proof.holds else [],
        reproduced=verification.proven,
        regression=verdict.regression,
        checks=verdict.checks,
        warnings=warnings[:MAX_NAMES],
        weakened=verdict.weakened[:MAX_NAMES],
        test_edits=_distinct([edit.text for edit in (*verdict.expectations, *verdict.weakened)]),
        problem=problem and SetupProblem(summary=problem.summary, error=problem.error, config=problem.config),
        faults=_distinct(verdict.faults),
        gaps=_distinct(verdict.gaps),
        notes=_distinct(verdict.notes),
    )


def _distinct(sentences: list[str]) -> list[str]:
    return [clip(sentence, MAX_SENTENCE) for sentence in dict.fromkeys(sentences)][:MAX_NAMES]
