"""A named test fails before the change, and passes after it: in the suite, alone, and again."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from agents.evidence import reproducer as reproducing
from agents.evidence.record import name_some
from agents.evidence.results import FAILING, blocker, by_id, joined, succeeded, with_status
from agents.evidence.silencing import removals
from agents.evidence.tracing import met, recording
from agents.evidence.verification import CHEAP_SECONDS, Proof, Verification

if TYPE_CHECKING:
    from agents.environments import Case, Result

MAX_ALONE = 20
REPEATS = 2
REPEATS_BY_CHANCE, SECONDS_BY_CHANCE = 12, 30.0

_CHANCE = re.compile(
    r"(?i)\b(?:[su]?rand(?:om\w*|int|range|_r)?|\w+_rng|shuffle|uuid\w*|getpid|\w*nano\w*)\b"
)


def proof(v: Verification) -> None:
    if v.environment.sandbox.problem:
        return
    if v.reproducer.command:
        v.progress("Running the test before and after the change")
        _prove_command(v, v.reproducer.command)
    elif v.reproducer.found and v.runs and not (v.change.only_tests or v.change.only_renames):
        v.progress("Running the change's tests without its code")
        _prove_found(v)
    if v.proof and v.proof.holds and not (v.reproducer.given and not v.proof.cases):
        v.progress("Running those tests alone, and again")
        v.refuse_proof(_why_not_alone(v) or _why_flaky(v))


def run_proof(v: Verification, tree: str) -> Result:
    """The proof's tests on another tree, with as few others as the runner allows."""
    assert v.proof and v.proof.after
    cases, command = v.proof.cases[:MAX_ALONE], v.reproducer.command
    is_alone = len(v.proof.after.cases or ()) <= len(v.proof.cases)
    if command and (is_alone or not all(case.id in v.after_cases for case in cases)):
        return v.environment.test(tree, command)
    return _run_cases(v, tree, cases) if cases else v.run_suites(tree)


def _run_cases(v: Verification, tree: str, cases: Sequence[Case]) -> Result:
    asked = ((run.suite, [case for case in cases if case.id in by_id(run.after)]) for run in v.runs)
    return joined([v.environment.run_suite(tree, suite, cases=own) for suite, own in asked if own])


def _prove_command(v: Verification, command: str) -> None:
    environment, reproducer, verdict = v.environment, v.reproducer, v.verdict
    v.proof = proof = Proof(reproducing.run_before(environment, v.change, reproducer))
    if verdict.blocked(proof.before):
        return
    proof.after = after = environment.test(v.change.tree, command)
    if objection := reproducing.why_no_failure(environment, reproducer, proof.before):
        # A check that fails elsewhere and not here is nothing that another patch could change.
        (verdict.gaps if reproducer.given and not reproducer.paths else verdict.faults).append(objection)
        return
    if verdict.blocked(after, by_patch=True):
        return
    proof.cases = [by_id(after)[name] for name in reproducing.mended(proof.before, after, _unedited(v))]
    proof.holds = True
    v.refuse_proof(_why_no_pass(v, after) or _why_aided(v, after))
    if reproducer.given and not proof.before.cases:
        verdict.faults += removals(v.change.repository, v.change.base, v.change.tree, proof.before.output)
    if proof.holds and not proof.cases:
        verdict.notes.append("The reproducer names no tests, so it was judged by its exit code.")
    elif proof.holds and v.after_cases and not any(case.id in v.after_cases for case in proof.cases):
        verdict.notes.append("The repository's test command does not run the reproducer's tests.")


def _prove_found(v: Verification) -> None:
    """Anyone's change has nothing to prove unless one of its tests fails without it."""
    before, after = v.suites_before, joined([run.after for run in v.runs])
    problem = blocker(before)
    if before.limit or (problem and problem.kind != "install"):
        cause = problem.summary if problem else f"They are stopped at {before.limit}."
        v.verdict.notes.append(f"The change's tests could not run without its code. {cause}")
        return
    cases = [v.after_cases[name] for name in reproducing.mended(before, after, _unedited(v))]
    own = [case for case in cases if _is_written(v, case)]
    if cases and not own:  # Some test that the change never touched may have failed by chance.
        again = by_id(_run_cases(v, v.before_tree, cases[:MAX_ALONE]))
        own = [case for case in cases[:MAX_ALONE] if case.id not in again or again[case.id].status in FAILING]
    by_exit_code = after.cases is None and succeeded(after) and not succeeded(before)
    if own or by_exit_code:
        v.proof = Proof(before, after, own, holds=True)
    if by_exit_code:
        v.verdict.notes.append("The suite names no tests, so the change was judged by its exit code.")


def _is_written(v: Verification, case: Case) -> bool:
    return case.id not in v.base_cases or case.id in v.edited_cases


def _unedited(v: Verification) -> dict[str, str]:
    """The status on the baseline of each test, but for those that passed and that the change edits."""
    statuses = ((name, case.status) for name, case in v.base_cases.items())
    return {name: status for name, status in statuses if status != "passed" or name not in v.edited_cases}


def _why_no_pass(v: Verification, after: Result) -> str | None:
    assert v.proof
    if objection := reproducing.why_no_pass(v.environment, v.reproducer, v.proof.before, after, _unedited(v)):
        return objection
    if after.tree == v.proof.before.tree:
        return "The patch changes nothing but the reproducer, which must therefore be flaky."
    if any(v.after_cases.get(case.id, case).status in FAILING for case in v.proof.cases):
        return "The reproducer passes with its own command, but fails with the repository's."
    return None


def _why_aided(v: Verification, after: Result) -> str | None:
    """A build or lint error may rightly be mended in a test file, so this is only for named tests."""
    assert v.proof
    unaided = v.change.with_old_tests(v.environment.with_baseline_runner(after.tree), but=v.reproducer.paths)
    if not v.proof.cases or unaided == after.tree:
        return None
    result = v.environment.test(unaided, after.command)
    if blocker(result) or _why_no_pass(v, result):
        aids = name_some(v.change.repository.changed_paths(unaided, after.tree))
        return f"The reproducer passes only with the patch's changes to tests or their runner: {aids}."
    return None


def _why_not_alone(v: Verification) -> str | None:
    """The same run shows which changed statements the tests execute."""
    traced = run_proof(v, recording(v.change.repository, v.change.tree, v.probes))
    v.executed = met(v.probes, traced.trace)
    if failing := _failing(v, traced) and _failing(v, run_proof(v, v.change.tree)):
        return f"With the patch, {failing} fails when it runs alone."
    return None


def _why_flaky(v: Verification) -> str | None:
    assert v.proof and v.proof.after
    words = [word for file in v.change.code_files for statement in file.fresh for word in statement.words]
    by_chance = any(map(_CHANCE.search, words + [word for test in v.proving_tests for word in test.words]))
    repeats, seconds = (REPEATS_BY_CHANCE, SECONDS_BY_CHANCE) if by_chance else (REPEATS, CHEAP_SECONDS)
    deadline, last = time.monotonic() + seconds, min(v.proof.before.seconds, v.proof.after.seconds)
    for done in range(repeats):
        if time.monotonic() + last > deadline and not (by_chance and done < repeats // 2):
            break
        result = run_proof(v, v.change.tree)
        if failing := _failing(v, result):
            return f"With the patch, {failing} passes only some of the time."
        last = result.seconds
    return None


def _failing(v: Verification, result: Result) -> str:
    assert v.proof
    if not v.proof.cases:
        return "" if succeeded(result) else f"`{result.command}`"
    failed = set(with_status(result, *FAILING))
    return name_some(case.id for case in v.proof.cases if case.id in failed)
