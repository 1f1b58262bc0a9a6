"""What the agents and a maintainer do about warnings and edits to existing tests."""

import pytest

from agents import pipeline
from agents.errors import InputError
from bot import render
from bot.demo import sample
from bot.demo.model import call, says
from tests.support.rig import edit, patch, solo_fix
from tests.support.world import calls

NO_RETRY = {"self_fixes": 0}
TESTS = "tests/test_ratings.py"
ROUNDS_OFF = edit(", 1)", ", 0)")
FITS_THE_TEST = edit("4.7", "5.0", TESTS)
SWALLOWS = edit(
    "    return round(sum(values) / len(values), 1)",
    "    try:\n        return round(sum(values) / len(values), 1)\n    except Exception:\n        return 0",
)


def asked(model, agent):
    return [request.text for request in model.requests if request.agent == agent][-1]


def test_the_reviewer_answers_each_warning_and_the_reader_sees_both_first(rig, model):
    answers = [{"warning": 1, "text": "Only the division can raise."}]
    model.script("patch", patch(SWALLOWS))
    model.script(
        "review",
        says("", call("submit_review", patch_ok=True, test_ok=True, reasons="Fine.", warnings=answers)),
    )
    assert rig.work().outcome == "verified"
    assert "1. shop/ratings.py:4: Every error is caught here" in asked(model, "review")
    body = render.pull_body(rig.run, render.Publication(slug="remend"))
    assert (
        body.index("Every error") < body.index("> Only the division can raise.") < body.index("fails before")
    )


def test_solo_gets_one_chance_at_its_warnings(make_rig, model):
    done = {
        "command": sample.COMMAND,
        "test_paths": ["tests/test_no_reviews.py"],
        "title": "Fix",
        "summary": "Fixed.",
    }
    explained = call("submit_fix", **done, warnings=[{"warning": 1, "text": "Nothing else can raise."}])
    model.script("solo", solo_fix(SWALLOWS), says("", explained))
    rig = make_rig(task={"workflow": "solo"})
    assert (rig.work().outcome, calls(model)) == ("verified", {"solo": 2})
    assert [answer for _, answer in rig.run.warnings_at(rig.run.head)] == ["Nothing else can raise."]


@pytest.mark.slow
def test_solo_is_not_asked_about_its_own_new_expectation(make_rig, model):
    model.script("solo", solo_fix(FITS_THE_TEST, sample.GUARD, ROUNDS_OFF, tests=[TESTS]))
    rig = make_rig(
        task={"workflow": "solo"}, files={TESTS: sample.TESTS.replace('"***"', '"*" * int(average([3, 4]))')}
    )
    assert (rig.work().outcome, calls(model)) == ("verified", {"solo": 1})
    assert [warning.kind for warning, _ in rig.run.warnings_at(rig.run.head)] == ["expectation"]


def test_the_patch_agent_sends_a_mistaken_test_back(rig, model):
    mistaken = call(
        "write_file", path="tests/test_no_reviews.py", content=sample.NEW_TEST.replace('""', "None")
    )
    submit = sample.REPRODUCE["tool_calls"][-1]
    back = call("submit_patch", title="None", summary="None.", reproducer_mistake="`stars` gives a string.")
    model.script("reproducer", says("", mistaken, submit), sample.REPRODUCE)
    model.script("patch", says("", back), sample.PATCH)
    assert rig.work().outcome == "verified"
    assert "`stars` gives a string." in asked(model, "reproducer") and "self-fix" not in calls(model)


@pytest.mark.slow
def test_edits_made_before_a_test_is_sent_back_can_be_restored(rig, model):
    mistaken = call(
        "write_file", path="tests/test_no_reviews.py", content=sample.NEW_TEST.replace('""', "None")
    )
    back = call("submit_patch", title="None", summary="None.", reproducer_mistake="`stars` gives a string.")
    model.script("reproducer", says("", mistaken, sample.REPRODUCE["tool_calls"][-1]), sample.REPRODUCE)
    model.script("patch", says("", sample.GUARD, back), patch(call("restore_file", path="shop/ratings.py")))
    assert rig.work().outcome == "verified"
    assert "differ from the earlier patch: shop/ratings.py. " in asked(model, "patch")


@pytest.mark.slow
@pytest.mark.parametrize("answer", [None, "Yes."], ids=["accept", "a plain yes"])
def test_a_writer_accepts_a_weakened_test_with_no_model_call(make_rig, model, answer):
    model.script("patch", patch(sample.GUARD, ROUNDS_OFF, FITS_THE_TEST))
    rig = make_rig(
        config=NO_RETRY, files={TESTS: sample.TESTS.replace('"***"', '"*" * int(average([3, 4]))')}
    )
    first = rig.work()
    assert first.outcome == "unverified" and first.question.startswith("May the existing tests change")
    model.requests.clear()
    rig.tell(answer) if answer else rig.journal.write(pipeline.accept(rig.run, "maintainer"))
    ending = rig.work()
    assert (ending.outcome, ending.question, ending.patch, model.requests) == (
        "verified",
        None,
        first.patch,
        [],
    )
    with pytest.raises(InputError, match="nothing to accept"):
        pipeline.accept(rig.run, "maintainer")
    model.script("patch", patch(edit("0.0", "0")))
    assert rig.replay("Return an int.", "patch").outcome == "unverified"


@pytest.mark.slow
def test_a_yes_to_a_broken_test_is_not_asked_for_again(make_rig, model):
    model.script("patch", patch(sample.GUARD, edit(", 1)", ", 2)")), patch(edit("4.7", "4.67", TESTS)))
    rig = make_rig(config=NO_RETRY)
    assert "test_average` change?" in rig.work().question
    ending = rig.replay("yes")
    assert (ending.outcome, ending.question) == ("verified", None)


def test_tests_for_code_that_is_right_are_checked_with_the_lines_that_they_reach(make_rig, model):
    test = call("write_file", path="tests/test_no_reviews.py", content=sample.NEW_TEST)
    model.script("reproducer", says("", test, call("submit_reproducer", command=None, summary="It passes.")))
    model.script("patch", patch())
    guarded = sample.RATINGS.replace(
        "    return round", "    if not values:\n        return 0.0\n    return round"
    )
    rig = make_rig(files={"shop/ratings.py": guarded})
    ending = rig.work()
    assert ending.outcome == "checked" and "+class NoReviewsTest" in ending.patch.diff
    assert rig.run.evidence_at(ending.step).notes == [
        "The new tests reach these lines for the first time: shop/ratings.py:3."
    ]
