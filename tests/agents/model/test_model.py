import threading

import pytest

from agents.model import ModelError, Models
from agents.roles.select import SELECT
from bot.demo.model import ScriptedFailure, says
from tests.support.world import Gate

MESSAGES = [{"role": "system", "content": "Choose."}, {"role": "user", "content": "Which?"}]


def ask(url, name="openai/scripted", messages=MESSAGES, **options):
    models = Models(name, base_url=url, api_key="key", first_retry_seconds=0.001, **options)
    return models.for_agent("select").complete(messages, SELECT.schemas, threading.Event())


def test_passing_faults_are_tried_again(model):
    model.script("select", ScriptedFailure(429, "Slow down."), ScriptedFailure(503, "Busy."), says("Here."))
    reply = ask(model.url, effort="high")
    assert (reply.message["content"], reply.usage.unpriced_calls, len(model.requests)) == ("Here.", 1, 3)
    assert model.requests[0].body["reasoning_effort"] == "high"


def test_a_fault_that_lasts_is_named(model):
    model.script("select", ScriptedFailure(500, "Broken."))
    with pytest.raises(ModelError, match=r"failed 5 times in a row.*Broken"):
        ask(model.url)


def test_a_time_out_is_named(model):
    gate = Gate(says("Late."))
    model.script("select", gate)
    with pytest.raises(ModelError, match="timed out"):
        ask(model.url, timeout=0.1)
    gate.open()


def test_an_unknown_provider_is_named():
    with pytest.raises(ModelError, match="nonsense"):
        ask("http://127.0.0.1:1", "nonsense")


def test_the_key_and_address_go_to_no_other_provider():
    models = Models("openai/a", {"patch": "anthropic/b", "review": "openai/c"}, "http://127.0.0.1:1", "key")
    assert "api_key" not in models.for_agent("patch")._arguments()
    assert models.for_agent("review")._arguments()["api_key"] == "key"
