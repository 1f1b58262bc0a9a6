"""No test that passed now fails, or no longer runs."""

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


def regression(v: Verification) -> Verdict:
    comparisons = [compare(v.table, run) for run in v.runs]
    added = {name for each in comparisons for name in each.added}
    failing = {name: why for each in comparisons for name, why in each.broken.items()}
    findings = []
    if broken := [name for name in failing if name not in added]:
        findings.append(fault("broken", f"With the patch, these fail: {name_some(broken)}.", broken))
    if new := [name for name in failing if name in added]:
        findings.append(fault("broken", f"These new tests fail: {name_some(new)}.", new))
    vanished = [case.id for each in comparisons for case in each.vanished if not _is_accounted_for(v, case)]
    if vanished:
        findings.append(_vanished(v, vanished, may_be_meant=not failing))
    for each in comparisons:
        if each.shows_nothing:
            text = f"`{each.run.after.command}` fails with and without the change, and names no tests."
            findings.append(_with_error(text, each.run.after))
    record = _record(v, comparisons, added, failing, vanished) if comparisons else None
    is_refused = findings or v.verdict.faults or v.verdict.gaps
    if not is_refused and not (record and (record.passed or record.by_exit_code)):
        findings += _without_passing_tests(v)
    return Verdict(tuple(findings), regression=record)


def _is_accounted_for(v: Verification, case: CaseResult) -> bool:
    """Whether a test that is no longer reported runs under another id, or is listed as an edit."""
    edits = v.change.edits
    if case.id in v.after_cases:
        return False
    passed = [
        each
        for each in v.after_cases.values()
        if each.status == "passed" and each.id not in v.table.base_cases
    ]
    if test := owner(edits.old_tests, case.id, case.file):
        successor = edits.successors.get(test)
        is_listed = any(edit.test is test for edit in edits)
        return is_listed or any(successor and successor.likeness(each.id) for each in passed)
    # Its id is made from data, or from its file's name. As many must have come as have gone.
    gone = [
        each
        for each in v.table.base_cases.values()
        if each.status == "passed" and each.id not in v.after_cases
    ]
    follows = v.change.test_paths or v.change.renames or any(not f.new_file for f in v.change.code_files)
    return bool(follows) and sum(not v.table.is_new_test(each) for each in passed) >= len(gone)


def _vanished(v: Verification, vanished: list[str], may_be_meant: bool) -> GateFinding:
    """A fault. If the change edits tests or their runner, it is a weakening that a writer can accept."""
    text = f"These tests passed on the baseline and are now skipped or missing: {name_some(vanished)}."
    edited = [*v.change.test_paths, *filter(v.environment.discovery.is_runner_config, v.change.files)]
    if not (edited and may_be_meant):
        return fault("vanished", text, vanished)
    case = v.table.base_cases[vanished[0]]
    test = owner(v.change.edits.new_tests, case.id, case.file)
    path, line = (test.path, test.line) if test else (case.file if case.file in edited else edited[0], 1)
    return fault("weakened", text, vanished).model_copy(update={"path": path or "", "line": line})


def _without_passing_tests(v: Verification) -> list[GateFinding]:
    """A run of zero tests proves nothing, unless the repository has none that a patch could break."""
    statuses = [{case.status for case in cases.values()} for cases in (v.table.base_cases, v.after_cases)]
    suite_works = "passed" in statuses[1] and "skipped" not in statuses[0]
    if v.proven and (
        suite_works or not any(map(v.change.is_test, v.change.repository.entries(v.change.base)))
    ):
        return [note("not-run", "No test passed on the baseline, so there was none for the patch to break.")]
    findings = setup_findings(v.environment.problems(list(v.change.files)))
    if not Verdict.of(findings).gaps:
        text = "None of the existing tests ran and passed, so they show nothing."
        failed = v.runs and v.table.after.exit_code
        findings.append(_with_error(text, v.table.after) if failed else gap("not-run", text))
    return findings


def _with_error(text: str, result: Result) -> GateFinding:
    """A gap that quotes the end of the command's output, and has more of it as its problem."""
    error = failures_only(result.output) or result.output.strip()
    ending = " ".join(" ".join(error.splitlines()[-3:]).split())[-MAX_QUOTED:]
    sentence = f"{text} The output ends: {ending}" if ending else f"{text} It exits with {result.exit_code}."
    problem = SetupProblem(summary=text, error=clip(error))
    return GateFinding(kind="not-run", severity="gap", text=sentence, problem=problem)


def _record(
    v: Verification,
    comparisons: list[SuiteComparison],
    added: set[str],
    failing: dict[str, str],
    vanished: list[str],
) -> Regression:
    flaky = [name for each in comparisons for name in each.flaky]
    successors = set(v.change.edits.successors.values())
    renamed = {n for n in added if owner(v.change.edits.new_tests, n, v.after_cases[n].file) in successors}
    uncounted = {*(added - renamed), *failing, *flaky}
    statuses = {name: case.status for name, case in v.after_cases.items() if name not in uncounted}
    old = Counter(statuses.values())
    return Regression(
        commands=list(dict.fromkeys(run.after.command for run in v.runs)),
        related_only=any(run.files for run in v.runs),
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
