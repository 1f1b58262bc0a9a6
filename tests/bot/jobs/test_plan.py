"""`plan`: a repair that waits for the go-ahead."""

import httpx
import pytest

from bot.demo import sample
from bot.demo.model import call, says
from tests.support.rig import solo_fix
from tests.support.world import GUARDED, RATINGS, calls, heard, live, propose, replies, shown

WAITING = "Waiting for an answer"


def plans(text):
    places = [{"path": RATINGS, "symbol": "average", "intent": "Copes with an empty list."}]
    return says("I see it.", call("submit_context", locations=places, plan=text))


@pytest.mark.slow
def test_a_plan_is_questioned_revised_and_carried_out_with_no_work_repeated(world, model):
    repo = world.shop()
    issue = repo.open_issue(sample.TITLE, sample.BODY)
    model.script("context", plans("Return None."), replies("Only `stars` calls it."), plans("Return zero."))
    posted = world.say(issue, "@remend plan")
    for words in ("Plan ready", "Return None.", "Copes with an empty list.", sample.COMMAND, "go ahead"):
        assert words in posted
    assert (calls(model), repo.pulls) == ({"reproducer": 1, "context": 1}, [])
    run = world.run(issue)
    page = httpx.get(f"{world.server.url}/runs/{run.id}?token={run.task.token}").text
    listing = httpx.get(world.server.home_url, follow_redirects=True).text
    for surface in (live(issue), page, listing):
        assert "Plan ready" in surface and WAITING.lower() in surface.lower()

    model.route("who calls", "answer")
    model.route("rather", "plan")
    assert "Only stars calls it" in world.say(issue, "@remend who calls it?")
    assert "Plan ready" in live(issue)
    revised = world.say(issue, "@remend I would rather have a number")
    assert "Plan revised" in revised and "Return zero." in revised and not repo.pulls

    model.requests.clear()
    world.say(issue, "@remend go ahead")
    (pull,) = repo.pulls
    assert calls(model) == {"patch": 1, "review": 1} and "Return zero." in heard(model, "patch")
    assert pull.read(RATINGS) == GUARDED and "Verified" in live(issue)


@pytest.mark.slow
def test_the_solo_agent_plans_on_a_pull_request_and_goes_on_in_the_same_conversation(world, model):
    pull = propose(world.shop(config="workflow: solo\n"), {"README.md": "# A shop\n"})
    head, plan = (
        pull.head,
        call("submit_fix", command=None, test_paths=[], title="Guard", summary="Add a guard."),
    )
    model.script("solo", says("I have read it.", plan), solo_fix(sample.GUARD))
    model.route("tell me first", "plan")
    assert "Add a guard." in world.say(
        pull, "@remend an empty list crashes it; tell me first what you would do"
    )
    assert pull.head == head and WAITING in live(pull)

    world.say(pull, "@remend fix")
    assert calls(model) == {"solo": 2} and pull.read(RATINGS) == GUARDED
    assert "The patch is in the files" not in heard(model, "solo")
    assert {"role": "assistant", "content": "I have read it."}.items() <= model.requests[1].body["messages"][
        2
    ].items()


def test_a_patch_written_in_place_of_a_plan_is_not_pushed(world, model):
    repo = world.shop(config="workflow: solo\n")
    model.script("solo", solo_fix(sample.GUARD))
    issue = world.ask(repo, "@remend plan")
    assert not repo.pulls and "Plan ready" in shown(issue.bot_comments[-1])


def test_the_answer_to_a_question_before_any_plan_is_no_go_ahead(world, model):
    repo = world.shop()
    model.script("reproducer", replies("Which page crashes?"), sample.REPRODUCE)
    issue = world.ask(repo, "@remend plan")
    assert "Plan ready" in world.say(issue, "@remend the product page")
    assert not repo.pulls and "patch" not in calls(model)
