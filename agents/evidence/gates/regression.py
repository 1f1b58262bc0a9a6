"""Checks that no test which passed on the baseline now fails, or no longer runs."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from agents.evidence.parsed_tests import owner
from agents.evidence.record import MAX_NAMES, GateFinding, Regression, SetupProblem, clip, name_some
from agents.evidence.suite_comparison import SuiteComparison, compare
from agents.evidence.verdict import Verdict, fault, gap, note, setup_findings
from agents.evidence.verification import Verification
from agents.reports.runner_output import failures_only

if TYPE_CHECKING:
    from agents.environments import CaseResult, Result

MAX_QUOTED = 300


def regression(verification: Verification) -> Verdict:
    """Gate: compare each suite with the baseline, and report broken and vanished tests, with the counts."""
    comparisons = [compare(verification.table, run) for run in verification.runs]
    added = {name for each in comparisons for name in each.added}
    failing = {name: why for each in comparisons for name, why in each.broken.items()}
    findings = []
    if broken := [name for name in failing if name not in added]:
        findings.append(fault("broken", f"With the patch, these fail: {name_some(broken)}.", broken))
    if new := [name for name in failing if name in added]:
        findings.append(fault("broken", f"These new tests fail: {name_some(new)}.", new))
    vanished = [
        case.id for each in comparisons for case in each.vanished if not _is_accounted_for(verification, case)
    ]
    if vanished:
        findings.append(_vanished(verification, vanished, may_be_meant=not failing))
    for each in comparisons:
        if each.shows_nothing:
            text = f"`{each.run.after.command}` fails with and without the change, and names no tests."
            findings.append(_with_error(text, each.run.after))
    record = _record(verification, comparisons, added, failing, vanished) if comparisons else None
    is_refused = findings or verification.verdict.faults or verification.verdict.gaps
    if not is_refused and not (record and (record.passed or record.by_exit_code)):
        findings += _without_passing_tests(verification)
    return Verdict(tuple(findings), regression=record)


def _is_accounted_for(verification: Verification, case: CaseResult) -> bool:
    """True if a missing baseline test passes under another id, or is already reported as edited.

    Where its source is not found, this compares the numbers of ids that went and came. False for a test that
    is still reported.
    """
    change, table = verification.change, verification.table
    edits = change.edits
    if case.id in verification.after_cases:
        return False
    passed = [
        each
        for each in verification.after_cases.values()
        if each.status == "passed" and each.id not in table.base_cases
    ]
    if test := owner(edits.old_tests, case.id, case.file):
        successor = edits.successors.get(test)
        is_listed = any(edit.test is test for edit in edits)
        return is_listed or any(successor and successor.likeness(each.id) for each in passed)
    # Its id is generated from data or from its file's name, and so can change. Compare counts instead.
    gone = [
        each
        for each in table.base_cases.values()
        if each.status == "passed" and each.id not in verification.after_cases
    ]
    follows = change.test_paths or change.renames or any(not f.new_file for f in change.code_files)
    return bool(follows) and sum(not table.is_new_test(each) for each in passed) >= len(gone)


def _vanished(verification: Verification, vanished: list[str], may_be_meant: bool) -> GateFinding:
    """The fault for tests that passed on the baseline and are now skipped or missing.

    With `may_be_meant`, if the change edits tests or their runner, its kind is `weakened`, which a user with
    write access can accept.
    """
    change = verification.change
    text = f"These tests passed on the baseline and are now skipped or missing: {name_some(vanished)}."
    edited = [*change.test_paths, *filter(verification.environment.discovery.is_runner_config, change.files)]
    if not (edited and may_be_meant):
        return fault("vanished", text, vanished)
    case = verification.table.base_cases[vanished[0]]
    test = owner(change.edits.new_tests, case.id, case.file)
    path = case.file if case.file in edited else edited[0]
    line = 1
    if test:
        path, line = test.path, test.line
    return fault("weakened", text, vanished).model_copy(update={"path": path or "", "line": line})


def _without_passing_tests(verification: Verification) -> list[GateFinding]:
    """The findings for when no existing test passed: a gap, with any setup problem that explains it.

    For a proven patch it is only a note, if the repository has no test that the patch could break.
    """
    change, table = verification.change, verification.table
    statuses_before = {case.status for case in table.base_cases.values()}
    statuses_after = {case.status for case in verification.after_cases.values()}
    suite_works = "passed" in statuses_after and "skipped" not in statuses_before
    if verification.proven and (
        suite_works or not any(map(change.is_test, change.repository.entries(change.base)))
    ):
        return [note("not-run", "No test passed on the baseline, so there was none for the patch to break.")]
    findings = setup_findings(verification.environment.problems(list(change.files)))
    if not Verdict.of(findings).gaps:
        text = "None of the existing tests ran and passed, so they show nothing."
        failed = verification.runs and table.after.exit_code
        findings.append(_with_error(text, table.after) if failed else gap("not-run", text))
    return findings


def _with_error(text: str, result: Result) -> GateFinding:
    """A gap that quotes the end of the command's output, and has more of it as its problem."""
    error = failures_only(result.output) or result.output.strip()
    ending = " ".join(" ".join(error.splitlines()[-3:]).split())[-MAX_QUOTED:]
    sentence = f"{text} The output ends: {ending}" if ending else f"{text} It exits with {result.exit_code}."
    problem = SetupProblem(summary=text, error=clip(error))
    return GateFinding(kind="not-run", severity="gap", text=sentence, problem=problem)


def _record(
    verification: Verification,
    comparisons: list[SuiteComparison],
    added: set[str],
    failing: dict[str, str],
    vanished: list[str],
) -> Regression:
    """Build the stored counts and names of existing tests that passed, broke, vanished or are flaky."""
    flaky = [name for each in comparisons for name in each.flaky]
    successors = set(verification.change.edits.successors.values())
    renamed = {
        n
        for n in added
        if owner(verification.change.edits.new_tests, n, verification.after_cases[n].file) in successors
    }
    uncounted = {*(added - renamed), *failing, *flaky}
    statuses = {name: case.status for name, case in verification.after_cases.items() if name not in uncounted}
    old = Counter(statuses.values())
    return Regression(
        commands=list(dict.fromkeys(run.after.command for run in verification.runs)),
        related_only=any(run.files for run in verification.runs),
        by_exit_code=any(each.run.after.cases is None and not each.shows_nothing for each in comparisons),
        passed=old["passed"],
        skipped=old["skipped"],
        already_failing=old["failed"],
        already_failing_names=[name for name, status in statuses.items() if status == "failed"][:MAX_NAMES],
        could_not_run=old["error"],
        broken=[name for name in failing if name not in added][:MAX_NAMES],
        flaky=flaky[:MAX_NAMES],
        vanished=vanished[:MAX_NAMES],
        output=clip("\n\n".join(f"{name}:\n{why}" for name, why in failing.items())),
    )
