"""Typed findings, their stored form, and the rule for flaky tests."""

from itertools import cycle

import pytest

from agents.environments import CaseResult, Result
from agents.evidence import Evidence
from agents.evidence.flakiness import count_failures
from agents.evidence.record import GateFinding

TEXT = "The patch alters existing tests: `test_a` in test_a.py is deleted."
PLACE = {"path": "test_a.py", "line": 1, "text": TEXT, "old": "assert a()", "new": ""}
WEAKENING = GateFinding(kind="weakened", severity="fault", tests=("test_a",), **PLACE)


def evidence(**fields):
    return Evidence.model_validate({"baseline": "a", "tree": "b", "reproduced": True, **fields})


def test_accepting_settles_weakenings_whatever_other_findings_say():
    other = GateFinding(kind="broken", severity="fault", text=TEXT)
    assert evidence(findings=[WEAKENING]).accepted("ann").holds
    assert evidence(findings=[WEAKENING, other]).accepted("ann").faults == [TEXT]


def test_an_edit_keeps_its_key_when_it_is_worded_or_placed_otherwise():
    assert WEAKENING.model_copy(update={"text": "Gone.", "line": 9}).key == WEAKENING.key
    assert WEAKENING.model_copy(update={"new": "assert True"}).key != WEAKENING.key


@pytest.mark.parametrize("accepted_by", [None, "ann"])
def test_evidence_that_was_stored_as_sentences_reads_as_it_did(accepted_by):
    stored = {
        "faults": ["It breaks test_b."],
        "gaps": [] if accepted_by else [TEXT],
        "notes": ["Slow."],
        "weakened": [{"kind": "weakened", **PLACE}],
        "accepted_by": accepted_by,
    }
    migrated = evidence(**stored)
    assert migrated.model_dump(include=set(stored)) == stored
    assert Evidence.model_validate_json(migrated.model_dump_json()) == migrated
    assert [each.key for each in migrated.weakenings] == [TEXT]
    assert migrated.lists_edits_of(evidence(findings=[WEAKENING]))


def runs(*statuses):
    results = cycle(statuses)
    return lambda: Result(
        command="", exit_code=0, output="", tree="", cases=(CaseResult(id="a", status=next(results)),)
    )


@pytest.mark.parametrize(
    ("before", "after", "proven", "counts"),
    [
        (["passed"] * 4 + ["failed"], ["passed"], True, "failed 7 of 35 runs before, and 0 of 35 after"),
        (["passed"] * 4 + ["failed"], ["passed"] * 30 + ["failed"], False, "and 1 of 31 after"),
        (["failed", "passed"], ["skipped"], False, "and 1 of 1 after"),
        (["passed"] * 49 + ["failed"], ["passed"], False, "failed 2 of 100 runs before"),
    ],
)
def test_repeats_prove_a_fix_only_after_enough_failures(before, after, proven, counts):
    repeats = count_failures(runs(*before), runs(*after), "a")
    assert repeats.proves_fix == proven and str(repeats).endswith(counts)
