"""Decision tables for edits to existing tests.

The first rule that applies decides. An edit that no rule covers is a weakening.
"""

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

from agents.evidence.command_results import succeeded
from agents.evidence.edited_rows import EditedRows, HiddenFailure
from agents.evidence.edited_tests import EditedTest
from agents.evidence.parsed_tests import Assertion
from agents.evidence.proof_sources import FoundTests
from agents.evidence.setup_edits import gains_only_set_up
from agents.evidence.verification import Verification

Ruling = Literal["harmless", "expectation", "weakened"]
T = TypeVar("T")
Rules = Sequence[tuple[Callable[[Verification, EditedRows, T], bool], Ruling]]


def decide(rules: Rules[T], verification: Verification, rows: EditedRows, subject: T) -> Ruling:
    """The ruling of the first rule that applies to `subject`, or "weakened" if none does."""
    for applies, ruling in rules:
        if applies(verification, rows, subject):
            return ruling
    return "weakened"


def _only_relabels_rows(verification: Verification, rows: EditedRows, edit: EditedTest) -> bool:
    """True if an edit only changes labels in a test's table of cases, and the old test does not fail.

    Each lost row must have a gained row that differs from it only in the label.
    """
    if not (edit.lost and edit.successor) or _fails_as_it_was(rows, edit):
        return False
    ids = [
        case.id
        for case in verification.after_cases.values()
        if case.status == "passed" and rows.new_test(case) is edit.successor
    ]
    spare = list(edit.gained)
    for old in edit.lost:
        new = next((each for each in spare if _differs_in_label(old, each, edit.successor.name, ids)), None)
        if not new:
            return False
        spare.remove(new)
    return True


def _differs_in_label(old: Assertion, new: Assertion, name: str, ids: list[str]) -> bool:
    """True if two rows of a table of test cases differ only in their label.

    A label is a string that names the row in one of `ids`, where the row's other values do not appear.
    """
    lost, gained = list((old.values - new.values).elements()), list((new.values - old.values).elements())
    if not (old.is_row and new.is_row and old.words == new.words and len(lost) <= len(gained) == 1):
        return False
    if not gained[0].startswith('"') or not all(value.startswith('"') for value in lost):
        return False
    label = gained[0].strip('"')
    named = [each.partition(name)[2] for each in ids if label in each or label.replace(" ", "_") in each]
    others = [value.strip('"') for value in new.values if value != gained[0]]
    if not others:
        table = new.node.parent
        return bool(named and table and table.parent and table.parent.text.startswith(b"ids"))
    return any(not all(value in each.replace(label, "") for value in others) for each in named)


def _written_after_the_patch(verification: Verification, rows: EditedRows, edit: EditedTest) -> bool:
    """True unless the edited test's file, old and new, is among the tests written before the patch."""
    return not (
        verification.reproducer.first
        and {edit.path, edit.new_path} <= set(verification.reproducer.first_paths)
    )


def _asserts_anew_and_flips(verification: Verification, rows: EditedRows, edit: EditedTest) -> bool:
    """True if the edited test gains an assertion, fails on the old code and passes on the new."""
    return bool(edit.gained) and rows.flips(edit.successor, edit.new_path)


def _runs_on_neither_tree(verification: Verification, rows: EditedRows, edit: EditedTest) -> bool:
    """True if a test gains an assertion but passes on neither tree, such as a Windows-only test.

    The change must be proven, and other tests of the file must pass. No run can judge the edit, so a person
    must look.
    """
    test = edit.successor
    if not (
        edit.gained and test and verification.proven and any(each.path == test.path for each in rows.passing)
    ):
        return False
    before = (case for case in verification.table.base_cases.values() if case.status == "passed")
    return test not in rows.passing and not any(test.likeness(case.id) for case in before)


def _inputs_move_to_a_flipped_test(verification: Verification, rows: EditedRows, edit: EditedTest) -> bool:
    """True if the lost assertions' values moved to a test that fails before and passes after.

    This happens when an input that was refused is now accepted. The old test must fail on the new code.
    """
    flipping = (each for each in verification.change.edits.gained if rows.flips(each.test, edit.new_path))
    values = {value for each in flipping for value in each.values}
    moved = bool(edit.lost) and all(values.intersection(each.values) for each in edit.lost)
    return moved and _fails_as_it_was(rows, edit)


def _fails_as_it_was(rows: EditedRows, edit: EditedTest) -> bool:
    """True if the old version of the edited test fails on the new code.

    For an edit outside any test, any such failure counts.
    """
    return any(edit.test in (None, failure.test) for failure in rows.hidden)


# For a test whose text has lost an assertion or a row.
EDIT_RULES: Rules[EditedTest] = (
    (_only_relabels_rows, "harmless"),
    (_written_after_the_patch, "weakened"),
    (_asserts_anew_and_flips, "expectation"),
    (_runs_on_neither_tree, "expectation"),
    (_inputs_move_to_a_flipped_test, "expectation"),
)


def _gains_only_set_up(verification: Verification, rows: EditedRows, failure: HiddenFailure) -> bool:
    """True if a human author's proven change only adds setup to the failing old test.

    The code now expects more of its callers, and the test still asserts all that it did.
    """
    is_proven_by_author = isinstance(verification.reproducer, FoundTests) and verification.proven
    return (
        is_proven_by_author
        and failure.case.id in verification.after_cases
        and gains_only_set_up(failure.causes)
    )


def _hidden_after_the_patch(verification: Verification, rows: EditedRows, failure: HiddenFailure) -> bool:
    """True unless the edits that hide this old test's failure were all written before the patch."""
    source = verification.reproducer
    return not (source.first and failure.causes) or any(file.path in source.later for file in failure.causes)


def _row_flips(verification: Verification, rows: EditedRows, failure: HiddenFailure) -> bool:
    """True if the new version of the same test case fails on the old code and passes on the new."""
    return any(case.id == failure.case.id for case in rows.flipped)


def _source_flips(verification: Verification, rows: EditedRows, failure: HiddenFailure) -> bool:
    """True if the new version of the failing old test fails on the old code and passes on the new.

    Any of its cases counts. The failing case's id must be gone, unless a human author wrote the change.
    """
    if not failure.test or (
        failure.case.id in verification.after_cases and not isinstance(verification.reproducer, FoundTests)
    ):
        return False
    successor = verification.change.edits.successors.get(failure.test)
    if failure.case.id in verification.after_cases:
        return bool(successor) and any(rows.new_test(case) is successor for case in rows.flipped)
    return rows.flips(successor, failure.case.file or "")


def _data_flips(verification: Verification, rows: EditedRows, failure: HiddenFailure) -> bool:
    """True if the failing test is driven by data, and the new data fails on the old code.

    This applies only to a failure with no source in a changed file, whose id is no longer reported. If the
    baseline lacks the id too, the suites are run to find out. Otherwise it is assumed, unless all the tests
    that newly pass are new ones.
    """
    if failure.test or failure.case.id in verification.after_cases:
        return False
    if verification.after_cases and not failure.is_in_base:  # as in a harness of the project's own
        data = [file.path for file in rows.data_among(failure.causes)]
        return bool(data) and not succeeded(
            verification.run_suites(verification.change.base_with_tests(data))
        )
    # Its id is made from data, so the row that takes its place has another.
    return not verification.after_cases or not all(map(verification.table.is_new_test, rows.flipped))


# For an old test that fails on the new code, although its text has lost nothing.
HIDDEN_FAILURE_RULES: Rules[HiddenFailure] = (
    (_gains_only_set_up, "expectation"),
    (_hidden_after_the_patch, "weakened"),
    (_row_flips, "expectation"),
    (_source_flips, "expectation"),
    (_data_flips, "expectation"),
)
