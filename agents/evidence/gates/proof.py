"""A named test fails before the change, and passes after it: in the suite, alone, and again."""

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
    """A fault if a new test of the reproducer fails on both trees. No suite could alter that verdict."""
    if not isinstance(source, Reproducer) or source.earlier or not runs.after or runs.after.blocked:
        return None
    failed_before = with_status(runs.before, "failed")
    own = only(runs.after, source.paths)
    if not (failing := [name for name in failing_new_tests(change, own) if name in failed_before]):
        return None
    return fault("proof", f"After the patch, the reproducer still fails: {name_some(failing)}.", failing)


def prove(v: Verification, own_runs: ProofRuns | None) -> Verification:
    """`v` with its proof. `own_runs` is the runs of the source's command, if it has one."""
    if own_runs:
        v = _prove_command(v, own_runs)
    elif (
        isinstance(v.reproducer, FoundTests) and v.runs and not (v.change.only_tests or v.change.only_renames)
    ):
        v.progress("Running the change's tests without its code")
        v = _prove_found(v)
    if not (v.proof and v.proof.holds) or (isinstance(v.reproducer, FailingCheck) and not v.proof.cases):
        return v
    if manifests := _needs_only_dependencies(v):
        text = (
            f"The test fails before the patch only for a dependency that it adds, in {name_some(manifests)}."
        )
        return (
            v.with_proof(None, note("proof", text))
            if isinstance(v.reproducer, FoundTests)
            else _refuse(v, text)
        )
    v.progress("Running those tests alone, and again")
    # The same run shows which changed statements the tests execute.
    traced = v.run_proof(recording(v.change.repository, v.change.tree, v.probes))
    proof = replace(v.proof, executed=frozenset(met(v.probes, traced.trace)))
    v = v.with_proof(proof)
    if proof.is_flaky or _failed_by_chance(v):
        return _prove_by_repeats(v)
    if failing := _failing(v, traced) and _failing(v, v.run_proof(v.change.tree)):
        return _refuse(v, f"With the patch, {failing} fails when it runs alone.")
    return _refuse(v, _why_flaky(v))


def _refuse(v: Verification, objection: str | None) -> Verification:
    if not (v.proof and objection):
        return v
    tests = (case.id for case in v.proof.cases)
    return v.with_proof(replace(v.proof, holds=False), fault("proof", objection, tests))


def _prove_command(v: Verification, runs: ProofRuns) -> Verification:
    source, before, after = v.reproducer, runs.before, runs.after
    is_check = isinstance(source, FailingCheck)
    v = v.with_proof(runs, *setup_findings(before.problems))
    if not after:
        return v
    if objection := reproducing.why_no_failure(v.environment, source, before):
        # A check that fails elsewhere and not here is nothing that another patch could change.
        return v.with_proof(runs, (gap if is_check and not source.paths else fault)("proof", objection))
    v = v.with_proof(runs, *setup_findings(after.problems, by_patch=True))
    if after.blocked:
        return v
    if v.runs:
        after = v.table.declared.matched(
            after, v.table.after, lambda: v.environment.test(v.change.tree, before.command)
        )
    before = v.table.declared.matched(before, after, lambda: v.environment.test(before.tree, before.command))
    cases = [by_id(after)[name] for name in reproducing.mended(before, after, v.table.base_statuses)]
    v = v.with_proof(replace(runs, before=before, after=after, cases=cases, holds=True))
    v = _refuse(v, _why_no_pass(v, after) or _why_aided(v, after))
    findings = []
    if is_check and not before.cases:
        removed = removals(v.change.repository, v.change.base, v.change.tree, before.output)
        findings += [fault("silenced", text) for text in removed]
    if v.proven and not cases:
        findings.append(note("proof", "The reproducer names no tests, so it was judged by its exit code."))
    elif v.proven and v.after_cases and not any(case.id in v.after_cases for case in cases):
        findings.append(note("not-run", "The repository's test command does not run the reproducer's tests."))
    return v.with_proof(v.proof, *findings)


def _prove_found(v: Verification) -> Verification:
    """Anyone's change has nothing to prove unless one of its tests fails without it."""
    table = v.table
    before, after = table.before, table.after
    problem = blocker(before)
    if before.limit or (problem and problem.kind != "install"):
        cause = problem.summary if problem else f"They are stopped at {before.limit}."
        return v.with_proof(
            None, note("proof", f"The change's tests could not run without its code. {cause}")
        )
    if after.cases is None and succeeded(after) and not succeeded(before):
        text = "The suite names no tests, so the change was judged by its exit code."
        return v.with_proof(ProofRuns(before, after, holds=True), note("proof", text))
    is_flaky = False
    if before is not after and before.cases and succeeded(before) and _may_fix_flakiness(v):
        v.progress("Repeating them, in case they fail only some of the time")
        if failure := find_failure(before, lambda _: table.run_before_again()):
            before, is_flaky = table.declared.matched(failure, after), True
    cases = [v.after_cases[name] for name in reproducing.mended(before, after, table.base_statuses)]
    own = [case for case in cases if table.is_written(case)]
    if cases and not own and not is_flaky:  # A test that the change never touched may have failed by chance.
        again = by_id(table.run_cases(table.before_tree, cases[:MAX_ALONE]))
        own = [case for case in cases[:MAX_ALONE] if case.id not in again or again[case.id].status in FAILING]
        is_flaky = not own and _may_fix_flakiness(v)
    if proving := own or (cases if is_flaky else []):
        return v.with_proof(ProofRuns(before, after, proving, holds=True, is_flaky=is_flaky))
    return v


def _prove_by_repeats(v: Verification) -> Verification:
    assert v.proof
    v.progress("The test is flaky, so it is repeated before and after the change")
    proof, name = v.proof, v.proof.cases[0].id
    repeats = count_failures(lambda: v.run_proof(proof.before.tree), lambda: v.run_proof(v.change.tree), name)
    text = f"{name} is flaky: it {repeats}."
    if repeats.proves_fix:
        return v.with_proof(replace(proof, cases=proof.cases[:1]), note("flaky", text))
    if not repeats.failures_after:
        text += f" It takes {FAILURES} failures before the patch to prove a fix."
    if isinstance(v.reproducer, FoundTests) and not (
        repeats.failures_after and v.table.is_written(proof.cases[0])
    ):
        return v.with_proof(None, note("flaky", text))
    finding = fault if repeats.failures_after else gap
    return v.with_proof(replace(proof, holds=False), finding("flaky", text, [name]))


def _draws_by_chance(v: Verification) -> bool:
    words = [word for file in v.change.code_files for statement in file.fresh for word in statement.words]
    return any(map(_CHANCE.search, words + [word for test in v.proving_tests for word in test.words]))


def _may_fix_flakiness(v: Verification) -> bool:
    """Whether the change's tests, or the functions that it edits, mention chance, time or threads."""
    words = {word for test in v.change.edits.written for word in test.words}
    for file in v.change.code_files:
        for definition in {each.definition for each in (*file.gone, *file.fresh)}:
            words.update(word for statement in definition.walk() for word in statement.words)
    return any(_CHANCE.search(word) or _UNSTEADY.search(word) for word in words)


def _failed_by_chance(v: Verification) -> bool:
    """Whether tests that may be flaky pass on a second run before the change."""
    assert v.proof
    failed = set(with_status(v.proof.before, "failed"))
    if not v.proof.cases or any(case.id not in failed for case in v.proof.cases):
        return False
    if not (isinstance(v.reproducer, FailingCheck) or _may_fix_flakiness(v)):
        return False
    names = {case.id for case in v.proof.cases[:MAX_ALONE]}
    # One that passes alone may still fail among the others every time, so the same run is repeated.
    before = v.proof.before
    again = (
        v.environment.test(before.tree, before.command)
        if v.reproducer.command
        else v.table.run_before_again()
    )
    return names <= set(with_status(v.table.declared.matched(again, before), "passed"))


def _needs_only_dependencies(v: Verification) -> list[str]:
    """The changed manifests, if a test failed on a new import and passes with them and none of the code."""
    assert v.proof
    change, before = v.change, v.proof.before
    manifests = [
        path
        for path in change.files
        if v.environment.discovery.is_manifest(path) and path not in v.reproducer.paths
    ]
    if not (manifests and v.proof.cases and any(file.path not in manifests for file in change.code_files)):
        return []
    imports = (each for file in change.test_files for each in file.fresh if each.is_import)
    names = {name for each in imports for word in each.words[1:] for name in re.findall(r"[\w-]{2,}", word)}
    messages = (
        "\n".join(case.message for case in before.cases or () if case.status in FAILING) or before.output
    )
    quoted = {
        name
        for text in re.findall(r"""['"`]([^'"`\s]+)['"`]""", messages)
        for name in re.findall(r"[\w-]+", text)
    }
    if names.isdisjoint(quoted):
        return []
    tree = change.repository.tree_with(before.tree, {path: change.files[path].new_file for path in manifests})
    passed = set(with_status(v.run_proof(tree), "passed"))
    return (
        manifests
        if all(case.id in passed for case in v.proof.cases[:MAX_ALONE]) and len(v.proof.cases) <= MAX_ALONE
        else []
    )


def _why_no_pass(v: Verification, after: Result) -> str | None:
    assert v.proof
    statuses = v.table.base_statuses
    if objection := reproducing.why_no_pass(v.environment, v.reproducer, v.proof.before, after, statuses):
        return objection
    if after.tree == v.proof.before.tree:
        return "The patch changes nothing but the reproducer, which must therefore be flaky."
    if any(v.after_cases.get(case.id, case).status in FAILING for case in v.proof.cases):
        return "The reproducer passes with its own command, but fails with the repository's."
    return None


def _why_aided(v: Verification, after: Result) -> str | None:
    """A build or lint error may rightly be fixed in a test file, so this is only for named tests."""
    assert v.proof
    unaided = v.change.with_old_tests(
        v.environment.discovery.with_baseline_runner(after.tree), but=v.reproducer.paths
    )
    if not v.proof.cases or unaided == after.tree:
        return None
    if v.proof.is_flaky and isinstance(v.reproducer, FailingCheck):
        return None  # The test itself may be what was flaky. The gate on existing tests judges the edit.
    result = v.table.declared.matched(v.environment.test(unaided, after.command), after)
    if blocker(result) or _why_no_pass(v, result):
        aids = name_some(v.change.repository.changed_paths(unaided, after.tree))
        return f"The reproducer passes only with the patch's changes to tests or their runner: {aids}."
    return None


def _why_flaky(v: Verification) -> str | None:
    assert v.proof and v.proof.after
    by_chance = _draws_by_chance(v)
    repeats, seconds = (REPEATS_BY_CHANCE, SECONDS_BY_CHANCE) if by_chance else (REPEATS, CHEAP_SECONDS)
    deadline, last = time.monotonic() + seconds, min(v.proof.before.seconds, v.proof.after.seconds)
    for done in range(repeats):
        if time.monotonic() + last > deadline and not (by_chance and done < repeats // 2):
            break
        result = v.run_proof(v.change.tree)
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
