"""The test that proves a change executes a changed line of code, where code changed."""

from agents.evidence.command_results import succeeded, with_status
from agents.evidence.file_change import FileChange
from agents.evidence.new_coverage import newly_reached
from agents.evidence.proof_sources import FailingCheck
from agents.evidence.tracing import aborting, changed_places, probes_before
from agents.evidence.verdict import Verdict, fault, note
from agents.evidence.verification import Verification
from agents.project.paths import FileKind, kind_of


def new_coverage(verification: Verification) -> Verdict:
    """Gate: for a change that only adds tests, note the lines that they reach for the first time."""
    reached = (
        newly_reached(verification)
        if verification.change.only_tests and not verification.verdict.gaps
        else None
    )
    return Verdict.of([note("reach", reached)] if reached else [])


def reach(verification: Verification) -> Verdict:
    """Gate: a fault if the proving test executes none of the changed code.

    If tracing saw nothing, the test is run with that code made to abort, and a failure gives only a note. A
    change to comments or layout alone is a fault too. The gate does not apply if the change may act without
    being executed, as data or a constant does.
    """
    assert verification.proof
    change = verification.change
    if (
        isinstance(verification.reproducer, FailingCheck) and not verification.proof.cases
    ) or verification.executed:
        return Verdict()
    data = [
        f for f in change.other_files if kind_of(f.path) != FileKind.DOCS and f.path not in change.test_paths
    ]
    if data or not change.code_files or any(map(_may_act_unseen, change.code_files)):
        return Verdict()
    if not verification.probes:
        if all(file.hunks or file.old_text == file.new_text for file in change.code_files):
            return Verdict()
        objection = "The code differs only in comments or layout, so the test depends on its text."
    elif _passes_without_changed_code(verification):
        objection = "The test executes none of the changed code, so it does not show that the code works."
    else:
        return Verdict.of([note("reach", "Which of the changed lines the test executes could not be seen.")])
    return Verdict.of([fault("reach", objection)])


def _passes_without_changed_code(verification: Verification) -> bool:
    """True if the proof's tests still pass when every changed statement is made to abort.

    A test that clears the environment leaves no trace, but it does notice code that aborts.
    """
    assert verification.proof
    result = verification.run_proof(
        aborting(verification.change.repository, verification.change.tree, verification.probes)
    )
    passed = set(with_status(result, "passed"))
    return succeeded(result) and (
        not verification.proof.cases or any(case.id in passed for case in verification.proof.cases)
    )


def _may_act_unseen(file: FileChange) -> bool:
    """True if the file has a change that no trace can see, such as a constant, a type or a signature."""
    if any(not each.function for each in file.gone if not probes_before(file.path, each) or each.is_function):
        return True
    documents = any(each.is_docstring for each in file.added)
    unseen = (each for each in changed_places(file) if not probes_before(file.path, each))
    return (documents and len(file.added) == 1) or any(not each.is_import for each in unseen)
