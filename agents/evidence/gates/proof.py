"""Establishes the proof: a named test fails before the change and passes after it, also alone and again."""

from __future__ import annotations

import re
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from agents.evidence import reproducer as reproducing
from agents.evidence.change import Change
from agents.evidence.command_results import FAILING, blocker, by_id, only, succeeded, with_status
from agents.evidence.flakiness import FAILURES, count_failures, find_failure
from agents.evidence.own_tests import failing_new_tests
from agents.evidence.proof_sources import FailingCheck, FoundTests, ProofSource, Reproducer
from agents.evidence.record import GateFinding, name_some
from agents.evidence.silencing import removals
from agents.evidence.suites import CHEAP_SECONDS
from agents.evidence.tracing import met, recording
from agents.evidence.verdict import fault, gap, note, setup_findings
from agents.evidence.verification import MAX_ALONE, ProofRuns, Verification

if TYPE_CHECKING:
    from agents.environments import Result

REPEATS = 2
REPEATS_BY_CHANCE, SECONDS_BY_CHANCE = 12, 30.0

# These words only make Remend repeat a test more often.
_CHANCE = re.compile(
    r"(?i)\b(?:[su]?rand(?:om\w*|int|range|_r)?|\w+_rng|shuffle|uuid\w*|getpid|\w*nano\w*)\b"
)
_UNSTEADY = re.compile(r"(?i)\b(?:sleep|time_ns|now|thread\w*|r?lock|mutex|flak\w+)\b")


def broken_reproducer(change: Change, source: ProofSource, runs: ProofRuns) -> GateFinding | None:
    """A fault if a new test that an agent wrote as the reproducer fails on both trees, or else None.

    No suite could alter that verdict. It does not apply to a revision of an earlier patch.
    """
    if not isinstance(source, Reproducer) or source.earlier or not runs.after or runs.after.blocked:
        return None
    failed_before = with_status(runs.before, "failed")
    own = only(runs.after, source.paths)
    if not (failing := [name for name in failing_new_tests(change, own) if name in failed_before]):
        return None
    return fault("proof", f"After the patch, the reproducer still fails: {name_some(failing)}.", failing)


def prove(verification: Verification, own_runs: ProofRuns | None) -> Verification:
    """Return the verification with its proof: tests that fail before the change and pass after it.

    Those tests are then traced, run alone and repeated, and the proof is refused, with a finding, if they are
    unreliable or needed only a new dependency. `own_runs` holds the runs of the reproducer's command. Without
    it, the change's own tests are tried.
    """
    change = verification.change
    if own_runs:
        verification = _prove_command(verification, own_runs)
    elif (
        isinstance(verification.reproducer, FoundTests)
        and verification.runs
        and not (change.only_tests or change.only_renames)
    ):
        verification.progress("Running the change's tests without its code")
        verification = _prove_found(verification)
    if not (verification.proof and verification.proof.holds) or (
        isinstance(verification.reproducer, FailingCheck) and not verification.proof.cases
    ):
        return verification
    if manifests := _needs_only_dependencies(verification):
        text = (
            f"The test fails before the patch only for a dependency that it adds, in {name_some(manifests)}."
        )
        if isinstance(verification.reproducer, FoundTests):
            return verification.with_proof(None, note("proof", text))
        return _refuse(verification, text)
    verification.progress("Running those tests alone, and again")
    # The same run shows which changed statements the tests execute.
    traced = verification.run_proof(recording(change.repository, change.tree, verification.probes))
    proof = replace(verification.proof, executed=frozenset(met(verification.probes, traced.trace)))
    verification = verification.with_proof(proof)
    if proof.is_flaky or _failed_by_chance(verification):
        return _prove_by_repeats(verification)
    # The probes may have caused the failure, so it is confirmed without them.
    if _failing(verification, traced) and (
        failing := _failing(verification, verification.run_proof(change.tree))
    ):
        return _refuse(verification, f"With the patch, {failing} fails when it runs alone.")
    return _refuse(verification, _why_flaky(verification))


def _refuse(verification: Verification, objection: str | None) -> Verification:
    """Mark the proof as failed, with the objection as a fault. Does nothing if either is missing."""
    if not (verification.proof and objection):
        return verification
    tests = (case.id for case in verification.proof.cases)
    return verification.with_proof(replace(verification.proof, holds=False), fault("proof", objection, tests))


def _prove_command(verification: Verification, runs: ProofRuns) -> Verification:
    """Judge the runs of the reproducer's command before and after, and add the proof and its findings."""
    environment, change, table = verification.environment, verification.change, verification.table
    source, before, after = verification.reproducer, runs.before, runs.after
    is_check = isinstance(source, FailingCheck)
    verification = verification.with_proof(runs, *setup_findings(before.problems))
    if not after:
        return verification
    if objection := reproducing.why_no_failure(environment, source, before):
        # A check that fails elsewhere and not here is nothing that another patch could change.
        finding = gap if is_check and not source.paths else fault
        return verification.with_proof(runs, finding("proof", objection))
    verification = verification.with_proof(runs, *setup_findings(after.problems, by_patch=True))
    if after.blocked:
        return verification
    if verification.runs:
        after = table.declared.matched(
            after, table.after, lambda: environment.test(change.tree, before.command)
        )
    before = table.declared.matched(before, after, lambda: environment.test(before.tree, before.command))
    cases = [by_id(after)[name] for name in reproducing.newly_passing(before, after, table.base_statuses)]
    verification = verification.with_proof(replace(runs, before=before, after=after, cases=cases, holds=True))
    verification = _refuse(verification, _why_no_pass(verification, after) or _why_aided(verification, after))
    findings = []
    if is_check and not before.cases:
        removed = removals(change.repository, change.base, change.tree, before.output)
        findings += [fault("silenced", text) for text in removed]
    if verification.proven and not cases:
        findings.append(note("proof", "The reproducer names no tests, so it was judged by its exit code."))
    elif (
        verification.proven
        and verification.after_cases
        and not any(case.id in verification.after_cases for case in cases)
    ):
        findings.append(note("not-run", "The repository's test command does not run the reproducer's tests."))
    return verification.with_proof(verification.proof, *findings)


def _prove_found(verification: Verification) -> Verification:
    """Look for tests that fail without the change and pass with it, and add them as the proof.

    This is for a change with no reproducer, so it is no fault if there are none. Tests may be repeated to
    catch a flaky failure, and a suite that names no tests is judged by its exit code.
    """
    table = verification.table
    before, after = table.before, table.after
    problem = blocker(before)
    if before.limit or (problem and problem.kind != "install"):
        cause = problem.summary if problem else f"They are stopped at {before.limit}."
        return verification.with_proof(
            None, note("proof", f"The change's tests could not run without its code. {cause}")
        )
    if after.cases is None and succeeded(after) and not succeeded(before):
        text = "The suite names no tests, so the change was judged by its exit code."
        return verification.with_proof(ProofRuns(before, after, holds=True), note("proof", text))
    is_flaky = False
    if before is not after and before.cases and succeeded(before) and _may_fix_flakiness(verification):
        verification.progress("Repeating them, in case they fail only some of the time")
        if failure := find_failure(before, lambda _: table.run_before_again()):
            before, is_flaky = table.declared.matched(failure, after), True
    cases = [
        verification.after_cases[name]
        for name in reproducing.newly_passing(before, after, table.base_statuses)
    ]
    own = [case for case in cases if table.is_written(case)]
    if cases and not own and not is_flaky:  # A test that the change never touched may have failed by chance.
        again = by_id(table.run_cases(table.before_tree, cases[:MAX_ALONE]))
        own = [case for case in cases[:MAX_ALONE] if case.id not in again or again[case.id].status in FAILING]
        is_flaky = not own and _may_fix_flakiness(verification)
    if proving := own or (cases if is_flaky else []):
        return verification.with_proof(ProofRuns(before, after, proving, holds=True, is_flaky=is_flaky))
    return verification


def _prove_by_repeats(verification: Verification) -> Verification:
    """Repeat the first, flaky test of the proof on both trees, and keep the proof only if it is fixed.

    A finding with the counts is added: a note, or a fault or gap where an unfixed test refuses the change.
    """
    assert verification.proof
    verification.progress("The test is flaky, so it is repeated before and after the change")
    proof, name = verification.proof, verification.proof.cases[0].id
    repeats = count_failures(
        lambda: verification.run_proof(proof.before.tree),
        lambda: verification.run_proof(verification.change.tree),
        name,
    )
    text = f"{name} is flaky: it {repeats}."
    if repeats.proves_fix:
        return verification.with_proof(replace(proof, cases=proof.cases[:1]), note("flaky", text))
    if not repeats.failures_after:
        text += f" It takes {FAILURES} failures before the patch to prove a fix."
    if isinstance(verification.reproducer, FoundTests) and not (
        repeats.failures_after and verification.table.is_written(proof.cases[0])
    ):
        return verification.with_proof(None, note("flaky", text))
    finding = fault if repeats.failures_after else gap
    return verification.with_proof(replace(proof, holds=False), finding("flaky", text, [name]))


def _draws_by_chance(verification: Verification) -> bool:
    """True if the added code or the proving tests mention randomness, such as `random` or `uuid`."""
    words = [
        word
        for file in verification.change.code_files
        for statement in file.fresh
        for word in statement.words
    ]
    return any(
        map(_CHANCE.search, words + [word for test in verification.proving_tests for word in test.words])
    )


def _may_fix_flakiness(verification: Verification) -> bool:
    """True if the change's tests, or the functions that it edits, mention randomness, time or threads."""
    words = {word for test in verification.change.edits.written for word in test.words}
    for file in verification.change.code_files:
        for definition in {each.definition for each in (*file.gone, *file.fresh)}:
            words.update(word for statement in definition.walk() for word in statement.words)
    return any(_CHANCE.search(word) or _UNSTEADY.search(word) for word in words)


def _failed_by_chance(verification: Verification) -> bool:
    """True if the proof's tests may be flaky, and pass when they are run again on the old code."""
    assert verification.proof
    failed = set(with_status(verification.proof.before, "failed"))
    if not verification.proof.cases or any(case.id not in failed for case in verification.proof.cases):
        return False
    if not (isinstance(verification.reproducer, FailingCheck) or _may_fix_flakiness(verification)):
        return False
    names = {case.id for case in verification.proof.cases[:MAX_ALONE]}
    # One that passes alone may still fail among the others every time, so the same run is repeated.
    before = verification.proof.before
    again = (
        verification.environment.test(before.tree, before.command)
        if verification.reproducer.command
        else verification.table.run_before_again()
    )
    return names <= set(with_status(verification.table.declared.matched(again, before), "passed"))


def _needs_only_dependencies(verification: Verification) -> list[str]:
    """The changed manifests, if they alone make a test pass that failed on a new import. Else empty."""
    assert verification.proof
    change, before = verification.change, verification.proof.before
    manifests = [
        path
        for path in change.files
        if verification.environment.discovery.is_manifest(path) and path not in verification.reproducer.paths
    ]
    if not (
        manifests
        and verification.proof.cases
        and any(file.path not in manifests for file in change.code_files)
    ):
        return []
    if _newly_imported_names(change).isdisjoint(_names_quoted_in_failures(before)):
        return []
    tree = change.repository.tree_with(before.tree, {path: change.files[path].new_file for path in manifests})
    passed = set(with_status(verification.run_proof(tree), "passed"))
    all_pass = len(verification.proof.cases) <= MAX_ALONE and all(
        case.id in passed for case in verification.proof.cases
    )
    return manifests if all_pass else []


def _newly_imported_names(change: Change) -> set[str]:
    """The names in the import statements that the change adds to its test files."""
    names: set[str] = set()
    for file in change.test_files:
        for statement in file.fresh:
            if statement.is_import:
                names.update(re.findall(r"[\w-]{2,}", " ".join(statement.words[1:])))
    return names


def _names_quoted_in_failures(result: Result) -> set[str]:
    """The names in quotes in a run's failure messages or, if it has none, in its output."""
    messages = "\n".join(case.message for case in result.cases or () if case.status in FAILING)
    names: set[str] = set()
    for quoted in re.findall(r"""['"`]([^'"`\s]+)['"`]""", messages or result.output):
        names.update(re.findall(r"[\w-]+", quoted))
    return names


def _why_no_pass(verification: Verification, after: Result) -> str | None:
    """Say why `after` does not show that the patch makes the reproducer pass, or None if it does."""
    assert verification.proof
    statuses = verification.table.base_statuses
    if objection := reproducing.why_no_pass(
        verification.environment, verification.reproducer, verification.proof.before, after, statuses
    ):
        return objection
    if after.tree == verification.proof.before.tree:
        return "The patch changes nothing but the reproducer, which must therefore be flaky."
    if any(
        verification.after_cases.get(case.id, case).status in FAILING for case in verification.proof.cases
    ):
        return "The reproducer passes with its own command, but fails with the repository's."
    return None


def _why_aided(verification: Verification, after: Result) -> str | None:
    """An objection if the reproducer passes only with the patch's edits to other tests or the runner.

    A build or lint error may rightly be fixed in a test file, so this is only for named tests.
    """
    assert verification.proof
    unaided = verification.change.with_old_tests(
        verification.environment.discovery.with_baseline_runner(after.tree), but=verification.reproducer.paths
    )
    if not verification.proof.cases or unaided == after.tree:
        return None
    if verification.proof.is_flaky and isinstance(verification.reproducer, FailingCheck):
        return None  # The test itself may be what was flaky. The gate on existing tests judges the edit.
    result = verification.table.declared.matched(verification.environment.test(unaided, after.command), after)
    if blocker(result) or _why_no_pass(verification, result):
        aids = name_some(verification.change.repository.changed_paths(unaided, after.tree))
        return f"The reproducer passes only with the patch's changes to tests or their runner: {aids}."
    return None


def _why_flaky(verification: Verification) -> str | None:
    """Repeat the proof's tests on the change, and return an objection if one fails. Else None.

    The repeats have a time budget, so a slow test may get none. Code that uses randomness gets more.
    """
    assert verification.proof and verification.proof.after
    by_chance = _draws_by_chance(verification)
    repeats, seconds = (REPEATS_BY_CHANCE, SECONDS_BY_CHANCE) if by_chance else (REPEATS, CHEAP_SECONDS)
    deadline, last = (
        time.monotonic() + seconds,
        min(verification.proof.before.seconds, verification.proof.after.seconds),
    )
    for done in range(repeats):
        if time.monotonic() + last > deadline and not (by_chance and done < repeats // 2):
            break
        result = verification.run_proof(verification.change.tree)
        if failing := _failing(verification, result):
            return f"With the patch, {failing} passes only some of the time."
        last = result.seconds
    return None


def _failing(verification: Verification, result: Result) -> str:
    """Name the proof's tests that fail in `result` (its command, if it has no tests). Else ""."""
    assert verification.proof
    if not verification.proof.cases:
        return "" if succeeded(result) else f"`{result.command}`"
    failed = set(with_status(result, *FAILING))
    return name_some(case.id for case in verification.proof.cases if case.id in failed)
