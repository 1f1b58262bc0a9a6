"""Runs the tests, gates and warnings for a change, and assembles the evidence."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from agents.evidence.change import Change
from agents.evidence.command_results import recorded
from agents.evidence.declared_tests import DeclaredTests
from agents.evidence.gates import GATES, PROOF_GATES
from agents.evidence.gates.checks import start_checks
from agents.evidence.gates.proof import broken_reproducer, prove
from agents.evidence.own_tests import run_own_tests
from agents.evidence.proof_sources import FailingCheck, FoundTests, ProofSource
from agents.evidence.record import MAX_NAMES, Evidence, GateFinding, PatchWarning
from agents.evidence.reproducer import run_before
from agents.evidence.suites import SuiteRunner
from agents.evidence.table import RunTable
from agents.evidence.tracing import probes_of
from agents.evidence.verdict import Verdict
from agents.evidence.verification import ProofRuns, Verification
from agents.evidence.warnings import find_warnings

if TYPE_CHECKING:
    from agents.environments import Environment, Result


def gather(
    environment: Environment,
    tree: str,
    source: ProofSource | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> Evidence:
    """Verify `tree` against the baseline: run its tests and checks, apply the gates, return the evidence.

    With no source of proof, the change's own tests are used.
    """
    change = Change(environment.repository, environment.baseline, tree)
    declared = DeclaredTests(change.repository, change.tree)
    environment.compile_dependencies(list(change.files))
    own_runs, refusal = None, Verdict()
    if source is None:
        refusal = run_own_tests(environment, change, progress)
    elif source.command and not environment.sandbox.problem and _has_to_prove(change, source):
        progress("Running the test before and after the change")
        own_runs = _run_command(environment, change, source, source.command)
        finding = broken_reproducer(change, source, own_runs)
        refusal = Verdict.of([finding] if finding else [])
    if refusal.faults:
        source = source or FoundTests()
        table = RunTable(environment, change, declared, [], source.paths, progress)
        return _evidence(
            Verification(environment, change, source, table, progress, [], refusal, own_runs), []
        )

    runner = SuiteRunner(environment, change, declared, progress)
    runs = runner.run()
    collected = _files_of(result for run in runs for result in (run.base, run.after))
    if (revised := change.with_collected(collected)) is not change:
        change, own_runs = revised, None  # More of its files are tests than their paths show.
    source = source or FoundTests(paths=tuple(change.test_paths))
    if not _has_to_prove(change, source):
        source, own_runs = replace(source, command=None), None
    elif source.command and not own_runs and not environment.sandbox.problem:
        own_runs = _run_command(environment, change, source, source.command)
    table = RunTable(environment, change, declared, runs, source.paths, progress)
    verification = Verification(environment, change, source, table, progress, probes_of(change.code_files))
    start_checks(
        verification
    )  # The suites had the machine to themselves, since their tests may depend on timing.
    verification = prove(verification.including(Verdict.of(runner.findings)), own_runs)
    for proof_gate in PROOF_GATES:
        if verification.proof and verification.proof.holds:
            verdict = proof_gate(verification)
            verification = verification.with_proof(
                replace(verification.proof, holds=not verdict.faults), *verdict.findings
            )
    for gate in GATES:
        verification = verification.including(gate(verification))
    return _evidence(verification, find_warnings(verification))


def _run_command(environment: Environment, change: Change, source: ProofSource, command: str) -> ProofRuns:
    """Run the proof's command before the change and, unless that run was blocked, after it."""
    before, is_flaky = run_before(environment, change, source)
    after = None if before.blocked else environment.test(change.tree, command)
    return ProofRuns(before, after, is_flaky=is_flaky)


def _has_to_prove(change: Change, source: ProofSource) -> bool:
    """True if the change needs a test or check that fails without it.

    Unless it is meant to fix a failing check, one that only adds tests or only renames does not.
    """
    is_whole_change = change.only_tests and change.files.keys() <= set(source.paths)
    return isinstance(source, FailingCheck) or not (is_whole_change or change.only_renames)


def _files_of(results: Iterable[Result]) -> set[str]:
    """The files from which these results report tests."""
    return {case.file for result in results for case in result.cases or () if case.file}


def _evidence(verification: Verification, warnings: list[PatchWarning]) -> Evidence:
    """Build the stored `Evidence` from a finished verification and its warnings."""
    verdict, proof = verification.verdict, verification.proof
    # A guessed command is worth a mention only as the cause of a gap that nothing else explains.
    guesses = [each for each in verdict.findings if each.kind == "guessed-command" and verdict.gaps]
    blocking = [each for each in verdict.findings if each.severity in ("fault", "gap") and each.problem]
    causes = [each for each in blocking if each.kind == "set-up"] + guesses + blocking
    findings = _stored(verdict.findings)
    edits = [each.text for each in verdict.warnings if each.kind == "expectation"]
    edits += [each.text for each in findings if each.kind == "weakened"]
    return Evidence(
        baseline=verification.environment.baseline,
        tree=verification.change.tree,
        command=verification.reproducer.command or (proof.before.command if proof else None),
        before=recorded(proof.before) if proof else None,
        after=recorded(proof.after) if proof and proof.after else None,
        tests=[case.id for case in proof.cases][:MAX_NAMES] if proof and proof.holds else [],
        reproduced=verification.proven,
        regression=verdict.regression,
        checks=list(verdict.checks),
        warnings=warnings[:MAX_NAMES],
        test_edits=list(dict.fromkeys(edits))[:MAX_NAMES],
        problem=causes[0].problem if causes else None,
        findings=findings,
    )


def _stored(findings: Iterable[GateFinding]) -> list[GateFinding]:
    """The faults, gaps and notes to store, without duplicates or setup details.

    At most `MAX_NAMES` of each kind and severity are kept, so that one kind cannot crowd out another.
    """
    kept: dict[tuple[str, str], GateFinding] = {}
    counts: Counter[tuple[str, str]] = Counter()
    for each in findings:
        if each.severity == "warning" or each.kind == "guessed-command" or (each.kind, each.text) in kept:
            continue
        counts[each.kind, each.severity] += 1
        if counts[each.kind, each.severity] <= MAX_NAMES:
            kept[each.kind, each.text] = each.model_copy(update={"problem": None})
    return list(kept.values())
