"""Feedback, from a person and from Self-Fix."""

import pytest

from agents.errors import InputError
from bot.demo import sample
from bot.demo.model import call, says
from tests.support.rig import blame, edit, guard, patch, reject, reply
from tests.support.world import after, calls

RESUBMIT_TEST = says("The same.", call("submit_reproducer", command=sample.COMMAND, summary="No stars."))


@pytest.mark.slow
def test_a_replay_asks_no_agent_before_its_target(rig, model):
    rig.work()
    model.script("reproducer", RESUBMIT_TEST)
    for target, asked in [
        ("review", ["review"]),
        ("context", ["context", "patch", "review"]),
        ("patch", ["patch", "review"]),
        ("reproducer", ["reproducer", "review"]),
    ]:
        model.script("patch", sample.REVISE if target == "patch" else sample.PATCH)
        assert rig.replay(f"A word for {target}.", target).outcome == "verified"
        assert [request.agent for request in model.requests] == asked
    history = model.requests[-1].text
    assert all(f"A word for {agent}." in history for agent in ("review", "patch", "context", "reproducer"))
    assert "The mean to one decimal" in rig.read("shop/ratings.py")


@pytest.mark.slow
def test_a_superseded_step_is_replayed_with_its_files(rig, model):
    note = edit("# Shop", "# Shop, revised", "README.md")
    model.script("patch", says("First.", sample.GUARD), patch(note), patch(), reply("It is a note."))
    rig.work()
    assert "revised" in rig.read("README.md")
    rig.replay("Leave the README.", "patch-1")
    assert "revised" not in rig.read("README.md")
    assert rig.live[-3:] == ["patch-1", "patch-3", "review-2"]

    ending = rig.replay("What was that for?", "patch-2")
    assert (ending.answer, rig.run.outcome) == ("It is a note.", "verified")
    assert rig.live[-3:] == ["patch-1", "patch-3", "review-2"]
    with pytest.raises(
        InputError, match=r"Agents: reproducer, context, patch, review\. Steps: reproducer-1, "
    ):
        rig.tell("Hello.", "patch-9")


@pytest.mark.slow
def test_remarks_for_several_agents_start_at_the_earliest_and_each_gets_its_own(rig, model):
    rig.work()
    model.script("reproducer", reply("It shows the crash."))
    rig.tell("Why this test?", "reproducer", path="tests/test_no_reviews.py")
    rig.replay(sample.REMARK, path="shop/ratings.py")
    assert [request.agent for request in model.requests] == ["reproducer", "patch", "review"]
    assert "feedback-1, from maintainer, for you" in model.requests[0].text
    assert "feedback-2, from maintainer, for you" in model.requests[1].text
    assert "The mean to one decimal" in rig.read("shop/ratings.py")


@pytest.mark.slow
def test_feedback_during_a_run_takes_effect_at_the_next_step(rig, model):
    model.script(
        "context", after(lambda: rig.incoming.append(("Keep it short.",)), sample.SEARCH), sample.LOCATE
    )
    model.script(
        "review", after(lambda: rig.incoming.append((sample.REMARK,)), sample.APPROVE), sample.APPROVE
    )
    assert rig.work().outcome == "verified"
    assert "Keep it short." in model.requests[2].text
    assert calls(model) == {"reproducer": 1, "context": 2, "patch": 2, "review": 2}
    assert "The mean to one decimal" in rig.read("shop/ratings.py")


@pytest.mark.slow
def test_self_fix_replays_the_agent_that_it_blames(rig, model):
    wrong = call("submit_context", locations=[{"path": "README.md", "intent": "It should warn."}])
    model.script("context", says("Docs.", wrong), sample.LOCATE)
    model.script("patch", patch(edit("# Shop", "# Shop!", "README.md")), sample.PATCH)
    model.script("self-fix", blame("maintainer"), blame("context", "It is in `average`."))
    assert rig.work().outcome == "verified"
    assert calls(model) == {"reproducer": 1, "context": 2, "patch": 2, "review": 2, "self-fix": 2}
    diagnosis = next(request.text for request in model.requests if request.agent == "self-fix")
    assert "`context`: finds where the fault is" in diagnosis
    assert "It is in `average`." in model.requests[-3].text
    assert rig.read("README.md") == "# Shop\n"
    assert rig.live == ["reproducer-1", "context-1", "context-2", "patch-2", "review-2"]

    model.script("self-fix", blame("patch"))
    model.script("patch", patch(sample.GUARD))
    assert rig.replay("The patch agent was at fault.", "self-fix").outcome == "verified"
    assert calls(model) == {"self-fix": 1, "patch": 1, "review": 1}


def test_self_fix_stops_at_its_limit_and_asks_one_question(make_rig, model):
    model.script("patch", patch(guard("1.0")), patch(edit("1.0", "2.0")))
    model.script("self-fix", blame("patch", question="How many stars for no reviews?"))
    ending = make_rig(config={"self_fixes": 1}).work()
    assert (ending.outcome, ending.question) == ("unverified", "How many stars for no reviews?")
    assert calls(model)["self-fix"] == 1
    assert "limit of 1" in ending.cause


@pytest.mark.slow
def test_self_fix_stops_at_once_when_the_patch_repeats(rig, model):
    model.script("patch", sample.PATCH, patch())
    model.script("review", reject("It hides an error."))
    model.script("self-fix", blame("patch"))
    ending = rig.work()
    assert calls(model) == {"reproducer": 1, "context": 2, "patch": 2, "review": 1, "self-fix": 1}
    assert (ending.outcome, "same patch" in ending.cause) == ("unverified", True)
    assert "It hides an error." in ending.question


def test_self_fix_steps_in_when_no_patch_applies(make_rig, model):
    model.script("patch", patch(edit("no such text", "x")))
    model.script("self-fix", blame("patch"))
    ending = make_rig(config={"self_fixes": 1}).work()
    assert (ending.outcome, calls(model)["self-fix"]) == ("failed", 1)
    assert "No patch applied" in ending.cause
    assert "shop/ratings.py" in ending.question
