"""From a comment's words to its route, with a scripted model."""

import threading

import pytest

from agents.model import Models
from agents.roles.route import MAX_CHARACTERS, ThreadFacts
from bot.demo.model import ScriptedFailure, call, says
from bot.triggers import routes
from bot.triggers.commands import addressed_command

ON_PULL = ThreadFacts(on_pull=True)


@pytest.fixture
def read(model):
    """The reading of a comment, and the command that its job is given."""
    router = Models("openai/scripted", base_url=model.url, api_key="none").for_agent("route")

    def read(text, facts=ON_PULL):
        command = addressed_command(text, "remend")
        reading = routes.RoutingResult(route=routes.own_route(command))
        if words := routes.words_to_read([command]):
            reading, _ = routes.read_request(lambda: router, command, words, facts, threading.Event())
        return reading, routes.command_for(command, reading.route)

    return read


@pytest.mark.parametrize(
    ("words", "action"),
    [
        ("", "change"),
        ("fix", "change"),
        ("Fix this.", "change"),
        ("review", "review"),
        ("reproduce", "reproduce"),
        ("plan", "plan"),
        ("backport release/2.x release/1.9", "backport"),
        ("backport release/2.x anyway", "backport"),
        ("remember: no new dependencies", "remember"),
        ("rerun", "rerun"),
        ("address the review", "address_review"),
        ("fix ci", "fix_ci"),
        ("fix findings", "fix_findings"),
        ("fix findings all", "fix_findings"),
        ("fix findings F401 shop/ratings.py", "fix_findings"),
        ("verify", "verify"),
        ("accept", "accept"),
        ("rebase", "rebase"),
        ("apply", "apply"),
        ("apply 3fa9c1d", "apply"),
        ("stop", "stop"),
        ("stop, I will do it myself", "stop"),
        ("help", "help"),
    ],
)
def test_a_command_with_only_its_arguments_needs_no_model(read, model, words, action):
    assert (read(f"@remend {words}")[0].route.action, model.routed) == (action, [])


@pytest.mark.parametrize(
    ("words", "action", "branch", "name"),
    [
        ("fix this, keep the old flag", "change", None, "task"),
        ("fix this on release/2.x", "change", "release/2.x", "task"),
        ("fix this in the legacy branch", "change", "legacy", "task"),
        ("base: legacy", "change", "legacy", "task"),
        ("fix this on 3.12", "change", "3.12", "task"),
        ("open the PR against develop", "change", "develop", "task"),
        ("fix this on Windows", "change", None, "task"),
        ("fix this, it works on main", "change", None, "task"),
        ("fix that", "change", None, "task"),
        ("fix these", "change", None, "task"),
        ("why is this needed?", "answer", None, "task"),
        ("look into the failing import", "answer", None, "task"),
        ("could you review this?", "review", None, "review"),
        ("take a look", "review", None, "review"),
        ("what do you think?", "review", None, "review"),
        ("is this safe to merge?", "review", None, "review"),
        ("can you reproduce this?", "reproduce", None, "reproduce"),
        ("cherry-pick this to 2.x", "backport", "2.x", "backport"),
        ("run the tests again", "rerun", None, "rerun"),
        ("rebase and fix the conflicts", "rebase", None, "rebase"),
        ("the build is red", "fix ci", None, "fix_ci"),
        ("la CI est rouge", "fix_ci", None, "fix_ci"),
        ("thanks!", "none", None, "task"),
    ],
)
def test_other_wordings_reach_the_model_whole_and_become_its_command(
    read, model, words, action, branch, name
):
    model.route(words, action, branch=branch)
    reading, command = read(f"@remend {words}")
    assert (reading.route.action, reading.route.branch) == (action.replace(" ", "_"), branch)
    assert (command.name, command.selectors) == (name, (branch,) if name == "backport" else ())
    assert f"\n{words}\n" in model.routed[0].text


@pytest.mark.parametrize(
    ("words", "action"),
    [
        ("review this and fix what you find", "review"),
        ("review the error handling", "review"),
        ("context: it is in the lexer", "change"),
        ("patch-7: no new dependency", "change"),
        ("review: look again", "change"),
        ("fix ci, but show me first", "fix_ci"),
        ("rebase. No hagas push", "rebase"),
    ],
)
def test_a_named_command_or_agent_fixes_the_action_and_the_call_decides_the_hold(read, model, words, action):
    model.route("", "rerun", hold=True)
    route = read(f"@remend {words}")[0].route
    assert (route.action, route.hold) == (action, True)


def test_the_model_sees_only_the_writers_own_words(read, model):
    read(
        "> QUOTED `QUOTED`\n\n@remend fix it on `2.x` <!-- HIDDEN -->\n\n```\nLOGGED\n```\n\n"
        "<blockquote>QUOTED</blockquote>\n\n![HIDDEN](https://example.com/a.png)\n\n```suggestion\nLOGGED\n```"
    )
    (asked,) = model.routed
    assert "fix it on `2.x`" in asked.text and "a suggested edit" in asked.text
    assert not any(word in asked.text for word in ("QUOTED", "HIDDEN", "LOGGED"))
    assert asked.body["tools"][0]["function"]["parameters"]["required"] == ["action", "hold"]


def test_accept_is_granted_only_as_the_answer_to_remends_question(read, model):
    model.route("", "accept")
    assert read("@remend sí, claro")[0].route.action == "answer"
    assert read("@remend sí, claro", ThreadFacts(asked_to_accept=True))[0].route.action == "accept"


def test_a_text_too_long_to_read_whole_is_held(read):
    assert read(f"@remend fix it. {'More. ' * MAX_CHARACTERS}")[0].route.hold


CHANGE = call("submit_route", action="change", hold=False)


@pytest.mark.parametrize(
    "reply",
    [
        ScriptedFailure(401, "no such key"),
        says("It is a change."),
        says("", call("submit_route", action="merge", hold=False)),
        says("", call("submit_route", action="change")),
        says("", call("submit_route", action="change", hold="later")),
        says("", call("submit_route", action=["change"], hold=False)),
        says("", CHANGE, call("submit_route", action="change", hold=True)),
    ],
)
def test_a_failed_call_leaves_only_what_cannot_push(read, model, reply):
    model.script("route", reply)
    for words, action in [("mend it", "none"), ("rebase, then wait", "none"), ("review the tests", "review")]:
        reading, _ = read(f"@remend {words}")
        assert reading.failure and reading.route.action == action
