"""Each provider's own protocol."""

import json
import re
import threading
from datetime import date
from pathlib import Path

import pytest

from agents import model as models
from agents.model import ModelError, Models
from agents.roles.reproducer import REPRODUCER
from bot.demo.loopback_http import HttpReply, LoopbackServer
from tests.support.providers import USAGE, Anthropic, Gemini, OpenAIChat, OpenAIResponses, Says, error

PROVIDERS = [Anthropic, OpenAIChat, OpenAIResponses, Gemini]
MESSAGES = [{"role": "system", "content": "Reproduce."}, {"role": "user", "content": "It crashes."}]
READ = ("call", "read_file", {"path": "a.py"})
INTERLEAVED = Says(
    [("thinking", "one"), ("text", "I read."), READ, ("thinking", "two"), ("text", "More."), READ]
)


def ask(provider, messages=MESSAGES, **options):
    choice = Models(
        provider.model, base_url=provider.url, api_key="key", first_retry_seconds=0.001, **options
    )
    return choice.for_agent("reproducer").complete(messages, REPRODUCER.schemas, threading.Event())


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(models, "_sleep", lambda each, stop: seconds.append(each))
    return seconds


@pytest.mark.parametrize("kind", PROVIDERS)
def test_a_streamed_reply_is_read_priced_and_taken_back(kind):
    with kind([INTERLEAVED]) as provider:
        reply = ask(provider, effort="high")
        results = [{"role": "tool", "tool_call_id": call.id, "content": "x = 1"} for call in reply.calls]
        ask(provider, [*MESSAGES, json.loads(json.dumps(reply.message)), *results], effort="high")
    assert (provider.refusals, len(provider.bodies), reply.stop) == ([], 2, None)
    assert [(call.name, json.loads(call.arguments)) for call in reply.calls] == [READ[1:]] * 2
    assert reply.message["content"] == "I read.More."
    usage = reply.usage
    assert [usage.input_tokens, usage.cached_tokens, usage.output_tokens] == list(USAGE.values())
    assert (usage.cost_usd > 0, usage.paid_tokens) == (True, 24)
    assert "remend" not in json.dumps(provider.bodies[1])


def test_anthropic_gets_cache_marks():
    with Anthropic([Says([READ])]) as provider:
        ask(provider)
    (body,) = provider.bodies
    assert "cache_control" in body["system"][0]
    assert "cache_control" in body["messages"][-1]["content"][-1]
    assert "cache_control" not in json.dumps(MESSAGES)


@pytest.mark.parametrize(
    ("kind", "word", "stop"),
    [
        (Anthropic, "max_tokens", "length"),
        (Anthropic, "refusal", "refusal"),
        (OpenAIChat, "length", "length"),
        (OpenAIChat, "content_filter", "content_filter"),
        (OpenAIResponses, "max_output_tokens", "length"),
        (OpenAIResponses, "content_filter", "content_filter"),
        (Gemini, "MAX_TOKENS", "length"),
        (Gemini, "SAFETY", "content_filter"),
    ],
)
def test_why_a_reply_ended_early_is_known(kind, word, stop):
    with kind([Says([("text", "I w"), READ], word), Says([], word)]) as provider:
        assert [ask(provider).stop, ask(provider).stop] == [stop, stop]


@pytest.mark.parametrize("kind", PROVIDERS)
def test_a_stream_that_breaks_off_is_asked_for_again(kind):
    with kind([Says([("text", "I read."), READ, READ], breaks_off=True), Says([READ])]) as provider:
        assert (len(ask(provider).calls), len(provider.bodies)) == (1, 2)


@pytest.mark.parametrize("kind", PROVIDERS)
def test_it_waits_as_long_as_it_is_told(kind, waits):
    delay = {"details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "17s"}]}
    busy = (
        error(429, "Slow down.", **delay)
        if kind is Gemini
        else error(429, "Slow down.", {"Retry-After": "17"})
    )
    with kind([busy, Says([READ])]) as provider:
        assert (len(ask(provider).calls), waits) == (1, [17])


@pytest.mark.parametrize(
    ("kind", "refusal", "cause"),
    [
        (OpenAIChat, error(429, "You exceeded your quota.", code="insufficient_quota"), "out of credit"),
        (OpenAIResponses, error(429, "You exceeded your quota.", code="insufficient_quota"), "out of credit"),
        (Anthropic, error(400, "Your credit balance is too low to access the API."), "out of credit"),
        (Anthropic, error(429, "Slow down.", {"Retry-After": "7200"}), "no request for 120 minutes"),
        (Anthropic, error(400, "prompt is too long: 300000 tokens > 200000 maximum"), "does not fit"),
    ],
)
def test_what_will_not_pass_stops_it_at_once(kind, refusal, cause):
    with kind([refusal]) as provider, pytest.raises(ModelError, match=cause):
        ask(provider)
    assert len(provider.bodies) == 1


@pytest.fixture
def serve():
    servers = []

    def start(answer):
        servers.append(server := LoopbackServer(answer))
        server.start()
        return server.url

    yield start
    for server in servers:
        server.stop()


def test_a_server_that_refuses_to_stream_is_asked_to_only_once(serve):
    streamed, whole = [], {"choices": [{"message": {"role": "assistant", "content": "Whole."}}]}

    def answer(request):
        streamed.append(bool(request.json.get("stream")))
        return HttpReply(400, b"<h1>Bad request</h1>") if streamed[-1] else HttpReply(200, whole)

    model = Models("openai/local", base_url=serve(answer), api_key="key").for_agent("patch")
    said = [
        model.complete(MESSAGES, REPRODUCER.schemas, threading.Event()).message["content"] for _ in range(2)
    ]
    assert (said, streamed) == (["Whole."] * 2, [True, False, False])


def test_the_manual_suggests_no_model_with_a_date_of_retirement():
    root = Path(__file__).parents[3]
    text = "".join(
        path.read_text()
        for path in [root / "README.md", root / "bot/config/assembly.py", *root.glob("docs/*.md")]
    )
    named = set(re.findall(r"\b(?:anthropic/claude|openai/gpt|gemini/gemini)[\w.-]*\w", text))
    assert named
    for model in (Models(name).for_agent("patch") for name in named):
        assert model.deployment.listed_as and not model.retires
    assert Models("anthropic/claude-sonnet-4-5").for_agent("patch").retires == date(2026, 11, 30)
