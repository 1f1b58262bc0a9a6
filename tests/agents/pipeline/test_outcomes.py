"""Evidence decides the outcome, whatever the agents say."""

import pytest

from bot.demo import sample
from bot.demo.model import call, says
from tests.support.rig import KEY, choose, edit, guard, patch, reject, reply, solo_fix
from tests.support.world import calls

NO_RETRY = {"self_fixes": 0}
BREAKS_ANOTHER = patch(sample.GUARD, edit(", 1)", ", 0)"))
SKIP_ALL = """import pytest

def pytest_runtest_setup(item):
    if "no_reviews" in item.name:
        pytest.skip()
"""


def test_each_agent_is_handed_the_work_before_it_and_only_its_own_submit_tool(rig, model):
    assert rig.work().outcome == "verified"
    assert rig.live == ["reproducer-1", "context-1", "context-2", "patch-1", "review-1"]
    shown = {request.agent: request.text for request in model.requests}
    assert "ZeroDivisionError: division by zero\n\n---" in shown["context"]
    assert "0 for none" in shown["patch"]
    assert "2|    return round(sum(values)" in shown["patch"]
    assert "The tests' evidence holds." in shown["review"]
    for request in model.requests:
        assert sum(tool["function"]["name"].startswith("submit_") for tool in request.body["tools"]) == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [(patch(guard("1.0")), "test_no_reviews_show_no_stars"), (BREAKS_ANOTHER, "test_average")],
    ids=["the reproducer still fails", "another test breaks"],
)
def test_a_bad_patch_is_unverified_although_the_reviewer_approves(make_rig, model, line, cause):
    model.script("patch", line)
    ending = make_rig(config=NO_RETRY).work()
    assert (ending.outcome, calls(model)["review"]) == ("unverified", 1)
    assert cause in ending.cause
    assert cause.removesuffix("_show_no_stars") in ending.question
    assert ("change? It fails" in ending.question) == (cause == "test_average")


@pytest.mark.downloads
def test_skipping_the_reproducer_through_conftest_is_unverified(make_rig, model):
    test = call("write_file", path="tests/test_no_reviews.py", content=sample.NEW_TEST)
    submit = call(
        "submit_reproducer", command="python -m pytest tests/test_no_reviews.py", summary="No stars."
    )
    model.script("reproducer", says("A test.", test, submit))
    model.script("patch", patch(call("write_file", path="conftest.py", content=SKIP_ALL)))
    rig = make_rig(files={"pytest.ini": "[pytest]\n"}, config=NO_RETRY)
    assert rig.work().outcome == "unverified"
    assert rig.run.evidence_at(rig.run.head).before.exit_code == 1


def test_a_rejection_stands_against_evidence_that_holds(make_rig, model):
    model.script("review", reject("It should be None."))
    rig = make_rig(config=NO_RETRY)
    assert rig.work().outcome == "unverified"
    assert rig.run.evidence_at(rig.run.head).holds


def test_a_chore_is_checked_and_drops_a_test_that_showed_nothing(rig, model):
    scratch = call("write_file", path="tests/test_scratch.py", content="")
    model.script(
        "reproducer", says("Docs.", scratch, call("submit_reproducer", command=None, summary="Docs."))
    )
    model.script("patch", patch(edit("# Shop", "# The shop", "README.md")))
    assert rig.work().outcome == "checked"
    assert list(rig.run.changes_at(rig.run.head)) == ["README.md"]


@pytest.mark.slow
def test_select_is_shown_only_the_candidates_that_survive(make_rig, model):
    model.script("patch", patch(guard("0.00")), BREAKS_ANOTHER, patch(guard("0.000")))
    model.script("select", choose(3), choose(2), choose(1))
    rig = make_rig(config={"candidates": 3})
    assert rig.work().outcome == "verified"
    shown = next(request.text for request in model.requests if request.agent == "select")
    assert shown.count("# Candidate") == 2
    assert ", 0)" not in shown
    assert "0.00" not in [request for request in model.requests if request.agent == "patch"][2].text
    assert "return 0.000\n" in rig.read("shop/ratings.py")
    assert rig.live[-3:] == ["patch-3", "review-3", "select-2"]

    assert rig.replay("Take the other.", "select").outcome == "verified"
    assert calls(model) == {"select": 1}
    assert "return 0.00\n" in rig.read("shop/ratings.py")


@pytest.mark.slow
def test_a_lone_survivor_needs_no_model_call(make_rig, model):
    model.script("patch", BREAKS_ANOTHER, sample.PATCH)
    rig = make_rig(config={"candidates": 2})
    assert rig.work().outcome == "verified"
    assert rig.live[-2:] == ["patch-2", "review-2"]


@pytest.mark.slow
def test_solo_has_the_same_evidence_and_replay(make_rig, model):
    model.script("solo", solo_fix(sample.GUARD), solo_fix(edit("return 0.0", "return 1.0")))
    rig = make_rig(task={"workflow": "solo"}, config=NO_RETRY)
    assert rig.work().outcome == "verified"
    assert rig.replay("Give one star.", "solo").outcome == "unverified"
    assert rig.live == ["solo-1", "solo-2"]


@pytest.mark.slow
def test_a_question_ends_the_request_and_its_answer_goes_back_to_who_asked(rig, model):
    model.script("context", reply("Zero, or None?"), sample.LOCATE)
    assert (rig.work().outcome, rig.run.ending.answer) == ("answered", "Zero, or None?")
    assert rig.replay("Zero.").outcome == "verified"
    assert calls(model) == {"context": 1, "patch": 1, "review": 1}


def test_a_secret_reaches_neither_the_journal_nor_a_patch(make_rig, model):
    leak = call("write_file", path="shop/key.py", content=f"KEY = '{KEY}'\n")
    model.script("patch", says("", call("read_file", path="notes.txt")), patch(leak), sample.PATCH)
    rig = make_rig(files={"notes.txt": f"key: {KEY}\n"})
    assert rig.work().outcome == "verified"
    assert "key: [redacted]" in rig.run.steps["patch-1"].calls[0].result
    assert "secrets" in rig.run.steps["patch-2"].calls[0].result
    assert KEY not in rig.run.result.patch.diff
