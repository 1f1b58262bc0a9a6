"""The review of a repair: both trees, counter-examples, and what is said of each promise."""

import re

import pytest

from agents import pipeline
from agents.journal import Merge
from agents.journal.submissions import Concern, Review
from bot import render
from bot.demo import sample
from bot.demo.model import call, says
from bot.render.run_kinds import view_of
from tests.support.repos import as_file
from tests.support.rig import blame, edit, guard, patch, reject
from tests.support.world import calls

RATINGS = "shop/ratings.py"
ONLY_LISTS = edit("(values):\n", "(values):\n    if values == []:\n        return 0.0\n")
ANY_SEQUENCE = edit("values == []", "not values")
TUPLE_TEST = sample.NEW_TEST.replace("[]", "()").replace("no_reviews_show_no_stars", "tuple")
WRITE_TUPLE = call("write_file", path="tests/test_tuple.py", content=TUPLE_TEST)
RUN_TUPLE = "python -m unittest tests/test_tuple.py"
BUG = {"path": RATINGS, "line": 2, "text": "An empty tuple still crashes.", "command": RUN_TUPLE}


def submit(*before, patch_ok=True, **more):
    return says("", *before, call("submit_review", patch_ok=patch_ok, test_ok=True, reasons="Tried.", **more))


def asked(model, agent):
    return [request.text for request in model.requests if request.agent == agent][-1]


def promised(rig):
    return [f"{fact.sign} {fact.text}" for fact in view_of(rig.run).promises]


@pytest.mark.slow
def test_one_call_shows_how_the_old_and_the_new_code_differ(rig, model):
    probe = "from shop.ratings import average\nprint('two', average([1, 2]))\nprint('one', average([3]))\n"
    single = sample.NEW_TEST.replace('([]), ""', '([2]), "**"')
    model.script(
        "patch", patch(edit("(values):\n", "(values):\n    if len(values) < 2:\n        return 0.0\n"))
    )
    look = says(
        "",
        call("write_file", path="probe.py", content=probe),
        call("run", command=f"cat > tests/test_one.py <<'END'\n{single}END"),
        call("run_on_both", command="python probe.py"),
        call("run_on_both", command="python -m unittest tests/test_one.py tests/test_no_reviews.py"),
        call("run_on_both", command="cat README.md"),
    )
    slip = {"path": "tests/test_no_reviews.py", "text": "A vague name.", "harm": "test only"}
    bug = BUG | {"text": "One rating gives 0.", "command": "python -m unittest tests/test_one.py"}
    model.script("review", look, submit(concerns=[slip, bug]))
    rig.config = rig.config.model_copy(update={"self_fixes": 0})
    ending = rig.work()

    printed, tested, same = (each.result for each in rig.run.steps["review-1"].calls[2:])
    assert " two 1.5\n-one 3.0\n+one 0.0" in printed
    assert re.search(r"test_one.*: passed -> failed", tested)
    assert re.search(r"test_no_reviews\W.*: (failed|error) -> passed", tested)
    assert same.startswith("The same on both.") and "# Shop" in same
    first, second = rig.run.review_at(ending.step).concerns
    assert (list(first.test.files), first.regression, second.text) == (
        ["tests/test_one.py"],
        True,
        slip["text"],
    )
    assert ending.outcome == "unverified" and "probe" not in ending.patch.diff
    assert "'' != '**'" in render.pull_body(rig.run, render.Publication(slug="remend"))


@pytest.mark.slow
def test_a_counterexample_goes_to_self_fix_and_joins_the_patch_once_it_passes(rig, model):
    model.script("patch", patch(ONLY_LISTS), patch(edit("0.0", "0")), patch(ANY_SEQUENCE))
    model.script("review", submit(WRITE_TUPLE, patch_ok=False, concerns=[BUG]), sample.APPROVE)
    model.script("self-fix", blame("patch"))
    assert rig.work().outcome == "verified"
    for agent in ("self-fix", "patch"):
        assert all(said in asked(model, agent) for said in ("stars(())", "ZeroDivisionError", BUG["text"]))
    assert "still fails" in rig.run.steps["patch-2"].calls[-1].result
    assert f"`{RUN_TUPLE}` passes now" in asked(model, "review")
    assert rig.read("tests/test_tuple.py") == TUPLE_TEST
    assert calls(model)["review"] == 2

    model.script("patch", patch(call("delete_file", path="tests/test_tuple.py")))
    assert "test_tuple" not in rig.replay("Drop the test for tuples.").patch.diff


@pytest.mark.slow
def test_a_rejection_with_no_concerns_still_hands_on_the_test_that_failed(rig, model):
    model.script("patch", patch(ONLY_LISTS), patch(ANY_SEQUENCE))
    tried = says("", WRITE_TUPLE, call("run", command=RUN_TUPLE))
    model.script("review", tried, reject("An empty tuple."), sample.APPROVE)
    model.script("self-fix", blame("patch"))
    assert rig.work().outcome == "verified"
    assert "stars(())" in asked(model, "self-fix")
    assert rig.read("tests/test_tuple.py") == TUPLE_TEST


def test_a_mistaken_counterexample_stays_out_of_the_patch(rig, model):
    wrong = call("write_file", path="tests/test_tuple.py", content=TUPLE_TEST.replace('""', '"?"'))
    model.script("review", submit(wrong, concerns=[BUG]), sample.APPROVE)
    model.script("self-fix", blame("review", "Nobody asked for a question mark."))
    ending = rig.work()
    assert (ending.outcome, calls(model)["self-fix"]) == ("verified", 1)
    assert "test_tuple" not in ending.patch.diff


@pytest.mark.slow
def test_a_promise_is_tested_only_if_its_test_was_seen_to_pass(rig, model):
    promises = [
        {"text": "No ratings give no stars.", "test": "NoReviewsTest.test_no_reviews_show_no_stars"},
        {"text": "So does an empty tuple."},
        {"text": "The page loads.", "test": "test_no_reviews_show"},
        {"text": "Other averages stay."},
    ]
    listed = call("submit_reproducer", command=sample.COMMAND, summary="No stars.", promises=promises)
    model.script("reproducer", says("", sample.REPRODUCE["tool_calls"][0], listed))
    chosen = call("submit_patch", title="Guard", summary="Guarded.", choices=["It gives 0.0, and not None."])
    model.script("patch", says("", sample.GUARD, chosen))
    forged = {"tests": ["test_page"], "tree": "x", "in_patch": True}
    checks = [
        {"number": 2, "text": "Something easier.", "test": "test_tuple", "command": RUN_TUPLE},
        {"number": 3, "test": "test_page", "seen": forged, "is_whole_task": True},
        {"number": 4, "test": "test_average", "command": "python -m unittest tests/test_ratings.py"},
    ]
    model.script("review", submit(WRITE_TUPLE, promises=checks))
    assert rig.work().outcome == "verified"

    assert "- The page loads." in asked(model, "patch")
    assert "2. So does an empty tuple. (not tested yet)" in asked(model, "review")
    assert "passed no test called test_page" in asked(model, "review")
    first, second, third, fourth = promised(rig)
    assert re.fullmatch(r"✓ No ratings give no stars: `.*test_no_reviews_show_no_stars`", first)
    assert re.fullmatch(
        r"✓ So does an empty tuple: `.*test_tuple` \(the reviewer's test, not in the patch\)", second
    )
    assert third == "⚠ The page loads: not tested"
    assert re.fullmatch(r"✓ Other averages stay: `.*test_average`", fourth)
    for text in (render.pull_body(rig.run, render.Publication(slug="remend")), render.terminal(rig.run)):
        assert "The page loads: not tested" in text and "It gives 0.0, and not None." in text

    # A revision's review runs the same tests again, with no word from the model.
    model.script("patch", patch(edit("not values", "values == []")))
    model.script("review", sample.APPROVE)
    rig.replay("Compare with a list.")
    assert promised(rig) == [first, "⚠ So does an empty tuple: not tested", third, fourth]
    assert view_of(rig.run).choices == ["It gives 0.0, and not None."]


def test_with_no_list_the_issue_is_one_promise(make_rig, model):
    rig = make_rig(config={"self_fixes": 0})
    model.script("patch", patch(guard(1)), patch(edit("return 1", "return 0")))
    rig.work()
    assert promised(rig) == [f"⚠ What “{sample.TITLE}” asks for: not tested"]
    rig.replay("It should be 0.")
    assert re.fullmatch(
        rf"✓ What “{sample.TITLE}” asks for: `.*test_no_reviews_show_no_stars`", *promised(rig)
    )


@pytest.mark.slow
def test_the_reviewer_is_shown_what_people_committed(rig, model):
    step = rig.work().step
    changes = rig.run.changes_at(step) | {"README.md": as_file("# Shop\nNo stars for new products.\n")}
    rig.journal.write(*pipeline.carry(rig.run, step, rig.baseline, changes, Merge(by_people=["README.md"])))
    rig.work()
    model.script("patch", sample.REVISE)
    rig.replay(sample.REMARK)
    assert "+No stars for new products." in asked(model, "review").partition("People committed this")[2]


def test_findings_are_ranked_by_harm():
    test = {"command": "test", "baseline": "abc", "files": {}}
    ranked = [
        Concern(path="a", text="a", harm="unsafe", test=test),
        Concern(path="a", text="b", harm="wrong result", test=test),
        Concern(path="a", text="c", harm="crash", test=test),
        Concern(path="a", text="d", harm="wrong result"),
        Concern(path="a", text="e", harm="unsafe", kind="question"),
        Concern(path="a", text="f", harm="test only", test=test),
    ]
    shuffled = [ranked[at] for at in (5, 2, 4, 0, 3, 1)]
    assert sorted(shuffled, key=lambda each: each.rank) == ranked


def test_a_stored_review_with_many_plain_notes_opens():
    notes = [{"path": "a.py", "line": None, "text": "A doubt."}] * 12
    review = Review.model_validate({"patch_ok": True, "test_ok": True, "reasons": "Fine.", "concerns": notes})
    assert review.approves and len(review.concerns) == 12
