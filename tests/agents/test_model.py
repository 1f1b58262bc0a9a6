import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from agents.model import ModelError, Models
from agents.roles.select import SELECT
from bot.demo.model import Failure, says
from tests.support.world import Gate

MESSAGES = [{"role": "system", "content": "Choose."}, {"role": "user", "content": "Which?"}]


def ask(url, name="openai/scripted", messages=MESSAGES, **options):
    models = Models(name, base_url=url, api_key="key", first_retry_seconds=0.001, **options)
    return models.for_agent("select").complete(messages, SELECT.schemas, threading.Event())


def test_passing_faults_are_tried_again(model):
    model.script("select", Failure(429, "Slow down."), Failure(503, "Busy."), says("Here."))
    reply = ask(model.url, effort="high")
    assert (reply.message["content"], reply.usage.unpriced_calls, len(model.requests)) == ("Here.", 1, 3)
    assert model.requests[0].body["reasoning_effort"] == "high"


def test_a_fault_that_lasts_is_named(model):
    model.script("select", Failure(500, "Broken."))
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


@pytest.fixture
def anthropic():
    """Speaks Anthropic's own protocol, and thinks before its tool call."""
    bodies = []
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
    use = {"type": "tool_use", "id": "use_1", "name": "reply", "input": {"text": "Hi."}}
    usage = {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 90}
    answer = {
        "id": "1",
        "role": "assistant",
        "model": "m",
        "content": [thinking, use],
        "stop_reason": "tool_use",
    }

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(answer | {"type": "message", "usage": usage}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", bodies
        server.shutdown()


def test_anthropic_gets_cache_marks_and_its_thinking_back(anthropic):
    url, bodies = anthropic
    name = "anthropic/claude-sonnet-4-5"
    first = ask(url, name, effort="low")
    stored = json.loads(json.dumps(first.message))
    result = {"role": "tool", "tool_call_id": first.calls[0].id, "content": "Received."}
    ask(url, name, [*MESSAGES, stored, result], effort="low")
    assert (first.usage.cached_tokens, first.usage.cost_usd > 0) == (90, True)
    assert bodies[0]["thinking"]["type"] == "enabled"
    assert "cache_control" in bodies[1]["system"][0]
    assert "cache_control" in json.dumps(bodies[1]["messages"][-1])
    assert bodies[1]["messages"][1]["content"][0]["signature"] == "signed"
    assert "cache_control" not in json.dumps(MESSAGES)
