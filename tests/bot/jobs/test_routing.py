"""Requests in plain words, and a writer's request not to push."""

import pytest

from bot.demo import sample
from bot.demo.model import ScriptedFailure, says
from tests.support import ci
from tests.support.world import FIX, RATINGS, Gate, calls, edit, heard, live, patch, propose, replies

WAITS = "Nothing is pushed yet"


@pytest.mark.slow
def test_a_hold_stands_through_a_revision_until_apply(world, model):
    model.route("no hagas push", "change", hold=True)
    repo = world.shop()
    issue = world.ask(repo, "@remend arregla esto, pero no hagas push")
    assert WAITS in live(issue) and sample.TITLE not in model.routed[0].text
    assert WAITS in world.say(issue, f"@remend {sample.REMARK}")

    model.route("push it", "apply")
    assert "@remend apply" in world.say(issue, "@remend fine, push it")
    assert list(repo.branches) == ["main"]
    world.say(issue, "@remend apply")
    assert len(repo.pulls) == 1 and not world.state(issue).told_to_wait
    assert world.run(issue).usage_by_agent["route"].calls == len(model.routed) == 3


@pytest.mark.parametrize("reply", ["hold", "failure"])
def test_a_hold_binds_a_run_in_its_last_step(world, model, reply):
    issue = world.shop().open_issue(sample.TITLE, sample.BODY)
    model.route("wait for me", "none", hold=True)
    if reply == "failure":
        model.script("route", ScriptedFailure(401, "no such key"))
    model.script("review", world.meanwhile(lambda: issue.comment("@remend wait for me"), sample.APPROVE))
    said = world.say(issue, "@remend fix this")
    assert ("will push nothing" if reply == "hold" else "could not read") in said
    assert WAITS in live(issue) and list(issue.repo.branches) == ["main"]


@pytest.mark.slow
def test_a_hold_binds_a_rebase_and_a_backport_until_it_is_lifted(world, model):
    repo = world.shop()
    repo.push("2.x", {"VERSION": "2\n"})
    pull = propose(repo, FIX)
    head, base = pull.head, repo.push("main", {"README.md": "# The shop\n"})
    model.route("Update the branch", "rebase", hold=True)
    assert WAITS in world.say(pull, "@remend Update the branch, but show me first")
    assert WAITS in world.say(pull, "@remend backport 2.x")
    assert (pull.head, len(repo.pulls), calls(model)) == (head, 1, {})

    model.route("push again", "none", lift=True)
    assert "may push here again" in world.say(pull, "@remend you can push again")
    assert pull.head == head
    world.say(pull, "@remend rebase")
    assert repo.is_ancestor(base, pull.head)


@pytest.mark.slow
@pytest.mark.parametrize("asked", [True, False], ids=["fix ci", "automatic"])
def test_a_hold_binds_a_repair_of_ci(world, model, asked):
    repo = world.shop(config=f"ci: {'off' if asked else 'push'}")
    pull = ci.broken_pull(repo)
    head = pull.head
    ci.script(model)
    model.route("her branch", "none", hold=True)
    world.say(pull, "@remend don't push to her branch")
    ci.report(world, repo, head, test=ci.failed())
    if asked:
        world.say(pull, "@remend fix ci")
    assert WAITS in live(pull) and pull.head == head
    world.say(pull, "@remend apply")
    assert pull.read(RATINGS) == sample.RATINGS


@pytest.mark.slow
def test_an_answer_never_pushes_and_holds_back_nothing_later(world, model):
    _, _, pull = world.repaired()
    head = pull.head
    model.route("why", "answer")
    model.script("patch", replies("It is the default."), patch(edit("0.0", "0.00")), patch(edit("0.00", "0")))
    assert "It is the default" in world.say(pull, "@remend why zero?")
    assert not world.state(pull).runs[-1].tentative
    assert WAITS in world.say(pull, "@remend why a float?") and pull.head == head
    world.say(pull, "@remend return an int")
    assert "return 0\n" in pull.read(RATINGS)


@pytest.mark.slow
def test_a_yes_in_any_language_answers_remends_question_about_tests(world, model):
    weakened = edit('stars([3, 4]), "***"', "1, 1", "tests/test_ratings.py")
    model.script("patch", patch(sample.GUARD, weakened))
    _, _, pull = world.repaired(config="self_fixes: 0")
    assert pull.draft
    model.route("Ja, das ist so gewollt", "accept")
    world.say(pull, "@remend Ja, das ist so gewollt")
    assert (pull.draft, model.requests) == (False, [])


@pytest.mark.slow
def test_a_review_is_routed_once_with_all_of_its_comments(world, model):
    _, _, pull = world.repaired()
    head = pull.head
    model.route("Show me first", "change", hold=True)
    pull.review("Two things.", [(RATINGS, 2, sample.REMARK), (RATINGS, 3, "Show me first.")])
    world.settle()
    (asked,) = model.routed
    assert all(words in asked.text for words in ("Two things.", sample.REMARK, "Show me first."))
    assert sample.REMARK in heard(model, "patch") and pull.head == head


def test_a_request_that_cannot_be_read_starts_nothing_and_says_how_to_go_on(crashing, model):
    issue = crashing.shop().open_issue(sample.TITLE, sample.BODY)
    model.script("route", says("I am not sure."))
    assert crashing.say(issue, "@remend mend it").count("@remend help") == 1
    assert "Did you mean @remend review?" in crashing.say(issue, "@remend reveiw")
    assert "Did you mean @remend stop?" in crashing.say(issue, "@remend stpo")
    assert (len(model.routed), model.requests) == (1, [])


def test_stop_does_not_wait_for_the_routing_call(world, model):
    issue = world.shop().open_issue(sample.TITLE, sample.BODY)
    model.script("route", gate := Gate(says("Too late.")))
    issue.comment("@remend mend it")
    gate.wait()
    assert "before it began" in world.say(issue, "@remend stop")
    gate.open()
    assert model.requests == []
