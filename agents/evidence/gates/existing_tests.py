"""Judges each edit to an existing test as harmless, a new expectation, or a weakening."""

from collections.abc import Iterator

from agents.evidence.edit_rules import EDIT_RULES, HIDDEN_FAILURE_RULES, decide
from agents.evidence.edited_rows import EditedRows, HiddenFailure
from agents.evidence.edited_tests import EditedTest
from agents.evidence.file_change import FileChange
from agents.evidence.proof_sources import FoundTests
from agents.evidence.record import GateFinding, name_some
from agents.evidence.reproducer import misplaced
from agents.evidence.statements import decode
from agents.evidence.verdict import Verdict, fault
from agents.evidence.verification import Verification
from merge.diff import common, gaps

SHOWN_LINES = 6


def existing_tests(verification: Verification) -> Verdict:
    """Gate: report the existing tests that the change weakens, or whose expectations it changes."""
    findings, rows, edits = [], EditedRows(verification), list(verification.change.edits)
    if objection := misplaced(verification.environment, verification.change, verification.reproducer):
        findings.append(fault("proof", objection))
    for edit in edits:
        ruling = decide(EDIT_RULES, verification, rows, edit)
        if ruling == "expectation":
            findings.append(_expectation(edit))
        elif ruling == "weakened":
            # Another patch could not undo an edit that the reproducer made.
            by_patch = (
                isinstance(verification.reproducer, FoundTests)
                or edit.path not in verification.reproducer.first_paths
            )
            findings.append(weakening(edit).model_copy(update={"severity": "fault" if by_patch else "gap"}))
    for _, _, result in verification.table.old_tests_runs:
        if result.limit:
            findings.append(
                fault("limit", f"With the original tests, the suite is stopped at {result.limit}.")
            )
    listed = {edit.test for edit in edits if edit.test}
    shown = {each.path for each in findings if each.kind == "expectation"}
    findings += _hidden_failures(
        verification, rows, [each for each in rows.hidden if each.test not in listed], shown
    )
    return Verdict.of(findings)


def weakening(edit: EditedTest) -> GateFinding:
    """The fault for a test that was deleted, or no longer asserts what it did."""
    what = "is deleted" if edit.test and not edit.successor else "no longer asserts what it did"
    text = f"The patch alters existing tests: {_name(edit)} {what}."
    return _expectation(edit).model_copy(update={"kind": "weakened", "severity": "fault", "text": text})


def _expectation(edit: EditedTest) -> GateFinding:
    """The warning that an edited test expects something else, with its old and new code."""
    test_line = edit.successor.line if edit.successor else 1
    return GateFinding(
        kind="expectation",
        severity="warning",
        path=edit.new_path,
        line=edit.gained[0].node.line if edit.gained else test_line,
        tests=(edit.test.name,) if edit.test else (),
        text=f"{_name(edit)} expects something else.",
        old=edit.old,
        new=edit.new,
    )


def _hidden_failures(
    verification: Verification, rows: EditedRows, failures: list[HiddenFailure], shown: set[str]
) -> Iterator[GateFinding]:
    """Yield warnings or a weakening for old tests that fail on the new code while their new versions pass.

    `shown` lists the files that already have a warning of a changed expectation.
    """
    change = verification.change
    expected = [
        each for each in failures if decide(HIDDEN_FAILURE_RULES, verification, rows, each) == "expectation"
    ]
    names = [each.case.id for each in expected]
    for file in dict.fromkeys(file for each in expected for file in each.causes):
        if file.path not in shown:
            text = f"The change to {file.path} alters what is expected by {name_some(names, 2)}."
            yield _at_first_difference(file, GateFinding(kind="expectation", severity="warning", text=text))
    if weakened := [each for each in failures if each not in expected]:
        names = [each.case.id for each in weakened]
        aids = change.repository.changed_paths(verification.table.old_tests_tree, change.tree)
        file = next(iter(weakened[0].causes), change.files[aids[0]])
        text = f"Without the changes to {name_some(aids)}, these fail: {name_some(names)}."
        yield _at_first_difference(file, fault("weakened", text, names))


def _name(edit: EditedTest) -> str:
    """Name an edit for a message: "`test` in path", or only the path if it is outside any test."""
    return f"`{edit.test.name}` in {edit.path}" if edit.test else edit.path


def _at_first_difference(file: FileChange, finding: GateFinding) -> GateFinding:
    """A copy of the finding that points at the file's first differing lines, and quotes them.

    A hunk that removes lines is preferred to one that only adds.
    """
    old, new = (decode(content).split("\n") for content in (file.old_text, file.new_text))
    hunks = list(gaps(common(old, new), len(old), len(new)))
    removing = [(removed, added) for removed, added in hunks if removed]
    candidates = removing or hunks
    before, after = candidates[0] if candidates else (range(0), range(0))

    def shown(lines: list[str], span: range) -> str:
        return "\n".join(line[:200] for line in lines[span.start : span.stop][:SHOWN_LINES])

    place = {"path": file.path, "line": after.start + 1, "old": shown(old, before), "new": shown(new, after)}
    return finding.model_copy(update=place)
