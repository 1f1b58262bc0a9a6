"""Conversations with the clouds, gateways and local servers that host models, through the real LiteLLM."""

import json
import socket
import sys
import threading

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from agents.model import MissingPackage, Models, RequestRejected
from agents.roles.select import SELECT
from bot.demo.loopback_http import HttpReply, LoopbackServer
from tests.support.hosts import (
    AzureChat,
    AzureResponses,
    Bedrock,
    BedrockInvoke,
    Compatible,
    Ollama,
    OpenRouter,
    replies_in,
)
from tests.support.providers import Anthropic, Gemini, OpenAIChat, Says, error

MESSAGES = [{"role": "system", "content": "Reproduce."}, {"role": "user", "content": "It crashes."}]
READ = ("call", "read_file", {"path": "a.py"})
THINKS_AND_READS = Says([("thinking", "signed"), READ, ("call", "read_file", {"path": "b.py"})])
PROFILE = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2c3"
PROVISIONED = "arn:aws:bedrock:us-east-1:123456789012:provisioned-model/a1b2c3"


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """Cloud libraries have default hosts, and look for a metadata service. None may be reached."""
    resolve, strays = socket.getaddrinfo, []

    def resolve_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            strays.append(host)
            raise OSError(f"{host} is not a stand-in")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "fake")
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "*")
    yield
    assert not strays


def model_at(host, name=None, underlying=None, **options):
    name = name or host.model
    options |= {"underlying": {name: underlying} if underlying else {}, "first_retry_seconds": 0.001}
    return Models(name, base_url=host.url, api_key="fake", **options).for_agent("select")


def converse(model, turns=2):
    """The last reply of a conversation. Each reply goes back as the journal would have stored it."""
    messages = list(MESSAGES)
    for _ in range(turns):
        reply = model.complete(messages, SELECT.schemas, threading.Event())
        assert reply.calls
        messages.append(json.loads(json.dumps(reply.message)))
        messages += [{"role": "tool", "tool_call_id": call.id, "content": "x = 1"} for call in reply.calls]
    return reply


@pytest.fixture
def google_account(monkeypatch):
    """A made-up service account, whose tokens come from a loopback server."""
    tokens = LoopbackServer(lambda request: HttpReply(200, {"access_token": "fake", "expires_in": 3600}))
    tokens.start()
    key = rsa.generate_private_key(65537, 1024).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "project_id": "p", "client_email": "remend@p.invalid"}
    account |= {"private_key": key.decode(), "token_uri": tokens.url}
    monkeypatch.setenv("VERTEXAI_CREDENTIALS", json.dumps(account))
    monkeypatch.setenv("VERTEXAI_LOCATION", "global")
    yield
    tokens.stop()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name"), [(Gemini, "vertex_ai/gemini-3.8-flash"), (Anthropic, "vertex_ai/claude-sonnet-5-5")]
)
def test_vertex_ai_works_with_a_service_account(kind, name, google_account):
    with kind([THINKS_AND_READS]) as host:
        host.url = host.url.removesuffix(host.prefix)
        reply = converse(model_at(host, name))
    assert (host.refusals, reply.effort, reply.usage.unpriced_calls) == ([], "high", 0)
    assert "/projects/p/locations/global/" in host.paths[0]


@pytest.mark.parametrize(
    ("name", "module"),
    [("vertex_ai/gemini-3.8-flash", "google.oauth2.service_account"), ("vertex_ai/openai/1234", "vertexai")],
)
def test_a_missing_module_is_named_and_not_tried_again(name, module, google_account, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr("agents.model._sleep", lambda *_: pytest.fail("It was tried again."))
    with Gemini() as host, pytest.raises(MissingPackage, match=f"not installed.*{module}"):
        converse(model_at(host, name))


@pytest.mark.parametrize("name", [OpenRouter.model, "openai/behind-a-gateway"])
def test_streamed_reasoning_details_go_back_as_whole_blocks(name):
    with OpenRouter([THINKS_AND_READS]) as host:
        converse(model_at(host, name), turns=3)
    assert (host.refusals, len(host.bodies)) == ([], 3)


def test_the_cost_that_openrouter_reports_is_used():
    with OpenRouter([THINKS_AND_READS]) as host:
        assert converse(model_at(host)).usage.cost_usd == 0.25


@pytest.mark.parametrize("parameters", [("stream", "stream_options"), ()], ids=["streamed", "whole"])
def test_fields_that_no_list_names_go_back_where_they_were(parameters):
    signature = {"extra_content": {"google": {"thought_signature": "signed"}}}
    with Compatible([Says([READ])], parameters=parameters, call_fields=signature) as host:
        host.deltas, host.fields = [{"content": "I read.", "sealed_state": "abc"}], ("sealed_state",)
        converse(model_at(host))
    (reply,) = replies_in(host.bodies[-1])
    assert reply["sealed_state"] == "abc"
    assert reply["tool_calls"][0]["extra_content"] == signature["extra_content"]


@pytest.mark.parametrize("fields", [(), ("reasoning_content",)], ids=["refused", "accepted"])
def test_reasoning_content_goes_back_unless_the_server_has_refused_it(fields):
    with Compatible([Says([READ])], deltas=[{"reasoning_content": "Hm."}], fields=fields) as host:
        converse(model_at(host), turns=4)
    assert len(host.refusals) == (0 if fields else 1)
    assert ["reasoning_content" in reply for reply in replies_in(host.bodies[-1])] == [bool(fields)] * 3
    assert host.bodies[-1]["stream"]


def test_only_the_refused_field_stays_out():
    deltas = [{"reasoning_content": "Hm.", "channel": "analysis"}]
    with Compatible([Says([READ])], deltas=deltas, fields=("reasoning_content",)) as host:
        converse(model_at(host), turns=3)
    assert replies_in(host.bodies[-1])[0].keys() - {"role", "content", "tool_calls"} == {"reasoning_content"}


def test_an_unknown_model_is_sent_no_extra_parameter():
    with Compatible([Says([READ])]) as host:
        assert converse(model_at(host)).effort is None
    assert not host.refusals


@pytest.mark.parametrize("name", ["openai/in-house-7b", "openai/gpt-5.2", "openai/claude-sonnet-5-5"])
def test_a_server_that_refuses_every_extra_is_soon_sent_none(name):
    with Compatible([Says([READ])], parameters=("max_tokens",), tool_keys=()) as host:
        converse(model := model_at(host, name), turns=4)
        host.refusals.clear()
        converse(model)
    assert not host.refusals


def test_a_parameter_that_is_refused_with_status_500_is_left_out():
    with OpenAIChat([error(500, "Unsupported param: reasoning_effort"), Says([READ])]) as host:
        assert (converse(model_at(host)).effort, len(host.bodies)) == (None, 3)


def test_a_refusal_for_another_cause_is_reported_and_changes_nothing():
    with OpenAIChat([Says([READ])]) as host:
        converse(model := model_at(host))
        host.lines = [error(400, "Invalid image."), Says([READ])]
        with pytest.raises(RequestRejected, match="Invalid image"):
            converse(model)
        assert converse(model).effort == "high"


@pytest.mark.parametrize(
    ("name", "chosen", "sent"),
    [
        ("openai/gpt-5.2", None, "high"),
        ("openai/gpt-5.2", "xhigh", "xhigh"),
        ("openai/gpt-5.2", "max", "xhigh"),
        ("openai/gpt-5.2", "minimal", "low"),
        ("openai/gpt-4.1", None, None),
        ("openai/gpt-4.1", "high", None),
        ("openai/in-house-7b", "max", "xhigh"),
        ("together_ai/in-house-7b", "low", "low"),
    ],
)
def test_the_effort_is_the_nearest_that_the_model_takes(name, chosen, sent):
    with Compatible([Says([READ])], efforts=("low", "medium", "high", "xhigh")) as host:
        reply = converse(model_at(host, name, effort=chosen))
    assert (host.bodies[-1].get("reasoning_effort"), reply.effort) == (sent, sent)
    assert host.bodies[-1]["stream"]


@pytest.mark.parametrize(
    ("kind", "name", "effort"),
    [
        (Anthropic, "anthropic/claude-opus-9", None),
        (Anthropic, "anthropic/claude-opus-9", "xhigh"),
        (Anthropic, "anthropic/claude-next", "max"),
        (Bedrock, "bedrock/converse/us.anthropic.claude-sonnet-5-5", "medium"),
        (Bedrock, "bedrock/converse/us.anthropic.claude-opus-9", "high"),
        (BedrockInvoke, "bedrock/global.anthropic.claude-opus-9-v1:0", None),
    ],
)
def test_claude_gets_the_effort_in_its_own_form(kind, name, effort):
    with kind([THINKS_AND_READS]) as host:
        converse(model_at(host, name, effort=effort))
    parameters = host.bodies[-1].get("additionalModelRequestFields", host.bodies[-1])
    assert (host.refusals, parameters["thinking"]["type"]) == ([], "adaptive")
    assert parameters["output_config"] == {"effort": effort or "high"}


@pytest.mark.parametrize(
    ("name", "underlying"),
    [
        (f"bedrock/{PROFILE}", "us.anthropic.claude-sonnet-5-5"),
        (f"bedrock/converse/{PROFILE}", "anthropic/claude-sonnet-5-5"),
        (f"bedrock/converse/{PROVISIONED}", "bedrock/anthropic.claude-sonnet-5-5"),
    ],
)
def test_a_bedrock_arn_is_treated_as_its_underlying_model(name, underlying):
    with Bedrock([THINKS_AND_READS]) as host:
        reply = converse(model := model_at(host, name, underlying))
    assert (host.refusals, model.window, model.sees) == ([], 1_000_000, True)
    assert host.paths[-1] == f"/model/{name[name.index('arn:') :]}/converse-stream"
    assert "cachePoint" in host.bodies[-1]["system"][-1]
    assert host.bodies[-1]["additionalModelRequestFields"]["output_config"] == {"effort": "high"}
    assert reply.usage.cost_usd == pytest.approx(cost_by_table(model))


def cost_by_table(model):
    facts = model.deployment.facts
    cached = 90 * facts.get("cache_read_input_token_cost", facts["input_cost_per_token"])
    return 10 * facts["input_cost_per_token"] + cached + 5 * facts["output_cost_per_token"]


@pytest.mark.parametrize(
    ("kind", "name", "underlying", "listed_as"),
    [
        (AzureChat, "azure/prod", "gpt-5.1", "azure/gpt-5.1"),
        (AzureChat, "azure/gpt-4o", "azure/gpt-5.1", "azure/gpt-5.1"),
        (AzureResponses, "azure/next", "gpt-5.4", "azure/gpt-5.4"),
        (AzureResponses, "azure/responses/eu", "openai/gpt-5.4", "azure/gpt-5.4"),
        (AzureResponses, "azure/responses/gpt-5.4-pro", None, "azure/gpt-5.4-pro"),
        (OpenAIChat, "openai/team-alias", "gpt-5.1", "gpt-5.1"),
        (OpenAIChat, "hosted_vllm/team/gpt-5.1", None, "gpt-5.1"),
        (Anthropic, "anthropic/team-alias", "claude-opus-5-5", "claude-opus-5-5"),
    ],
)
def test_a_deployment_is_treated_as_its_underlying_model(kind, name, underlying, listed_as):
    with kind([THINKS_AND_READS]) as host:
        reply = converse(model := model_at(host, name, underlying))
    assert (host.refusals, model.deployment.listed_as) == ([], listed_as)
    assert model.window == model.deployment.facts["max_input_tokens"]
    assert name.endswith(f"/{host.bodies[-1]['model']}")
    assert host.bodies[-1]["stream"]
    assert 'effort": "high"' in json.dumps(host.bodies[-1])
    assert reply.usage.cost_usd == pytest.approx(cost_by_table(model))


def test_a_deployment_works_though_its_underlying_model_is_not_named():
    with AzureResponses([THINKS_AND_READS]) as host:
        reply = converse(model_at(host, "azure/responses/unnamed", effort="low"))
    assert (host.refusals, host.bodies[-1]["reasoning"]["effort"], len(reply.calls)) == ([], "low", 2)


@pytest.mark.parametrize(
    ("name", "effort", "thinks"),
    [("ollama/qwen3:8b", None, False), ("ollama_chat/qwen3:8b", "max", True), ("ollama/m", "high", False)],
)
def test_ollama_gets_native_tools_and_the_window(name, effort, thinks, monkeypatch):
    with Ollama([THINKS_AND_READS], thinks=thinks) as host:
        monkeypatch.setenv("OLLAMA_API_BASE", host.url)
        reply = converse(model_at(host, name, effort=effort, window=32_000))
    body = host.bodies[-1]
    assert [json.loads(call.arguments)["path"] for call in reply.calls] == ["a.py", "b.py"]
    assert (body["tools"], body["options"]["num_ctx"]) == (SELECT.schemas, 32_000)
    assert (len(replies_in(body)[0]["tool_calls"]), body.get("think", False)) == (2, thinks)
