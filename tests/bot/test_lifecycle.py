"""The lifecycle alone. See jobs/test_random_events.py for the same under a real server."""

import itertools
import re
from dataclasses import fields
from pathlib import Path

import pytest
from pydantic import ValidationError

from bot.lifecycle import (
    AWAITING_APPLY,
    CLOSED,
    IDLE,
    REPORTING,
    WORKING,
    Asker,
    Fate,
    Lifecycle,
    Revision,
    Situation,
    State,
    decide_fate,
    find_run,
)

PUSH, SUGGEST, PROPOSE, HOLD, REFUSE = Fate
PROVEN, UNPROVEN = Revision(step="review-1", proven=True), Revision(step="review-2", proven=False)
FLAGS = [field.name for field in fields(Situation)]
SITUATIONS = [Situation(*values) for values in itertools.product([False, True], repeat=len(FLAGS))]


@pytest.mark.parametrize(
    ("words", "fate"),
    [
        ("", PUSH),
        ("-proven", PUSH),
        ("-proven faulty", PUSH),
        ("-proven replaces_proven", HOLD),
        ("-proven -own", PUSH),
        ("-proven -own faulty", HOLD),
        ("-proven -own faulty applied", PUSH),
        ("-proven replaces_proven only_rebased", HOLD),
        ("failed_in_ci", HOLD),
        ("propose_mode", PROPOSE),
        ("propose_mode -proven replaces_proven", PROPOSE),
        ("propose_mode applied", PUSH),
        ("propose_mode only_rebased", PUSH),
        ("propose_mode applied -proven replaces_proven", HOLD),
        ("suggest_mode", SUGGEST),
        ("suggest_mode propose_mode", SUGGEST),
        ("suggest_mode applied", PUSH),
        ("suggestions_only", SUGGEST),
        ("suggestions_only applied", SUGGEST),
        ("suggestions_only propose_mode", PROPOSE),
        ("blocked applied", REFUSE),
    ],
)
def test_the_fate_of_a_patch(words, fate):
    assert decide_fate(Situation(**{word.lstrip("-"): word[0] != "-" for word in words.split()})) == fate


def test_what_holds_of_every_push():
    for each in (each for each in SITUATIONS if decide_fate(each) == PUSH):
        assert not (each.blocked or each.suggestions_only)
        assert each.applied or each.only_rebased or not each.propose_mode
        assert each.proven or not each.replaces_proven


def test_apply_covers_the_code_that_was_shown_and_no_later_edit():
    run = Lifecycle(run="a", state=AWAITING_APPLY, pushed=PROVEN)
    run.apply(UNPROVEN)

    def fate(*same_code):
        return decide_fate(run.situation(same_code, rebasing=False, proven=False, propose_mode=True))

    assert fate("review-2") == fate("rebase-1", "review-2") == PUSH
    assert fate("patch-3") == PROPOSE
    run.carry()
    run.request()
    assert fate("review-2") == PROPOSE


def test_the_drawing_in_the_manual_has_every_transition():
    transitions = {
        "request": lambda run: run.request(),
        "end": lambda run: run.end(),
        "apply": lambda run: run.apply(PROVEN),
        "carry": lambda run: run.carry(),
        "bring_back": lambda run: run.bring_back(included=False),
        "finish_report": lambda run: run.finish_report(1, [], more_work=bool(run.askers)),
        "close": lambda run: run.close(),
        "reopen": lambda run: run.reopen(),
    }
    found = set()
    for state, fate, askers, name in itertools.product(State, Fate, [(), (Asker(number=1),)], transitions):
        run = Lifecycle(run="a", state=state, fate=fate, askers=askers)
        try:
            transitions[name](run)
        except RuntimeError:
            assert run == Lifecycle(run="a", state=state, fate=fate, askers=askers)
        if run.state != state:
            found.add((state.name.lower(), run.state.name.lower(), name))
    manual = (Path(__file__).parents[2] / "docs/lifecycle.md").read_text()
    arrows = re.findall(r"(\w+) --> (\w+): (.*)", manual)
    assert {(old, new, name) for old, new, names in arrows for name in names.split(", ")} == found


def test_only_a_transition_changes_a_run():
    with pytest.raises(ValidationError, match="frozen"):
        Lifecycle(run="a").state = REPORTING


def test_the_run_that_an_event_is_about():
    first = Lifecycle(run="first", state=CLOSED, pull=2, fate=PUSH)
    opener = Lifecycle(run="opener", state=IDLE, pull=3, fate=PUSH)
    findings = Lifecycle(run="findings", state=IDLE, pull=3, own=False, fate=PUSH)
    runs = [first, opener, findings]

    assert find_run([], 1) is None
    assert [find_run(runs, number) for number in (1, 2, 3)] == [opener, first, opener]
    assert find_run(runs, 3, lambda run: run.run == "findings") is findings
    assert find_run(runs, 2, lambda run: run.run == "findings") is first
    for state in (WORKING, AWAITING_APPLY):
        unfinished = Lifecycle(run="unfinished", state=state, pull=3, own=False, fate=HOLD)
        assert find_run([*runs, unfinished], 3) is unfinished
