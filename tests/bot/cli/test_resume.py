"""Resuming a run with `remend replay RUN`, and answering its questions."""

import re

import pytest

from bot.demo import sample
from bot.demo.model import ScriptedFailure, says
from bot.store import open_store
from tests.support.rig import edit, patch, reply
from tests.support.world import calls

WHOLE_RUN = {"reproducer": 1, "context": 2, "patch": 1, "review": 1}


def resume(shell, *options):
    run = re.search(r"To resume: remend replay (\w+)\n", shell.err)[1]
    return shell.remend("replay", run, "--json", *options)


@pytest.mark.slow
@pytest.mark.parametrize("during", ["agents.loop.act", "agents.pipeline.stages.prove"])
def test_after_ctrl_c_no_model_call_is_repeated(shell, model, monkeypatch, during):
    def interrupt(*args):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(during, interrupt)
        assert shell.remend("fix", sample.TITLE) == 130
    assert resume(shell) == 0
    assert (shell.json["outcome"], calls(model)) == ("verified", WHOLE_RUN)

    assert shell.remend("replay", shell.json["run"], "--apply") == 0
    assert "nothing to resume" in shell.err and calls(model) == WHOLE_RUN
    assert "if not values:" in shell.read("shop/ratings.py")


@pytest.mark.slow
def test_a_limit_starts_afresh(shell, model, monkeypatch):
    monkeypatch.setenv("REMEND_MAX_STEPS", "3")
    assert shell.remend("fix", sample.TITLE) == 1
    assert resume(shell) == 0
    assert (shell.json["outcome"], calls(model)) == ("verified", WHOLE_RUN)


@pytest.mark.slow
@pytest.mark.parametrize("errors", [[ScriptedFailure(401, "Incorrect API key")], [says("No tool.")] * 4])
def test_after_a_models_error_only_that_agent_is_asked_again(shell, model, errors):
    model.script("context", *errors, sample.LOCATE)
    assert shell.remend("fix", sample.TITLE) == 1
    model.requests.clear()
    assert resume(shell) == 0
    assert (shell.json["outcome"], calls(model)) == ("verified", {"context": 1, "patch": 1, "review": 1})


@pytest.mark.slow
def test_a_killed_run_goes_on_once_its_lease_has_run_out(shell, model, monkeypatch, tmp_path):
    def die(*args):
        raise SystemExit

    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr("agents.pipeline.stages.prove", die)
        shell.remend("fix", sample.TITLE)
    shell.remend("show", "absent")
    run = re.search(r"run +(\w{12})\n", shell.err)[1]
    store = open_store(tmp_path / "data", None)
    assert store.claim(store.thread_of(run), 1.5)
    store.close()
    assert shell.remend("replay", run, "--json") == 0
    assert (shell.json["outcome"], calls(model)) == ("verified", WHOLE_RUN)


def answer(shell, text):
    run, target = re.search(r'To answer: remend replay (\w+) (\S+) "YOUR ANSWER"\n', shell.err).groups()
    return shell.remend("replay", run, target, text, "--json")


@pytest.mark.slow
def test_a_question_shows_the_command_that_answers_it_until_it_is_answered(shell, model):
    model.script("context", reply("Which page?"), ScriptedFailure(401, "Incorrect API key"), sample.LOCATE)
    assert shell.remend("fix", sample.TITLE) == 0
    assert "Answer the question" in shell.err and "To resume" not in shell.err

    assert answer(shell, "The product page.") == 1
    assert "Answer the question" not in shell.err and "To answer" not in shell.err
    assert resume(shell) == 0
    assert shell.json["outcome"] == "verified"
    assert any("The product page." in request.text for request in model.requests)


@pytest.mark.slow
def test_a_question_after_an_error_can_be_answered_or_the_work_retried(shell, model):
    model.script("patch", patch(edit("# Shop", "# Shop, revised", "README.md")), sample.PATCH)
    model.script("self-fix", ScriptedFailure(401, "Incorrect API key"))
    shell.remend("fix", sample.TITLE)
    assert "Or, to retry the interrupted work without answering: remend replay" in shell.err
    assert "To resume" not in shell.err
    assert answer(shell, "Yes, so guard against an empty list.") == 0
    assert shell.json["outcome"] == "verified"


def test_a_target_needs_feedback(shell):
    assert shell.remend("replay", "absent", "patch") == 2
    assert "both TARGET and FEEDBACK" in shell.err
