"""Loopback servers for the clouds, gateways and local servers that host other makers' models."""

import base64
import json
import struct
import zlib
from dataclasses import dataclass, field

from bot.demo.loopback_http import HttpReply
from tests.support.providers import (
    USAGE,
    Anthropic,
    OpenAIChat,
    OpenAIResponses,
    Provider,
    claude_flaws,
    halves,
)


def replies_in(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


@dataclass
class Compatible(OpenAIChat):
    """A server that knows only the core of OpenAI's API. It does not say why it refuses a request."""

    parameters: tuple = ("stream", "stream_options")
    efforts: tuple = ()
    fields: tuple = ()
    tool_keys: tuple = ("strict",)
    deltas: list = field(default_factory=list)
    """What it streams before each reply."""
    call_fields: dict = field(default_factory=dict)
    model = "openai/in-house-7b"

    def flaws(self, body):
        yield from super().flaws(body)
        unknown = body.keys() - {"model", "messages", "tools", *self.parameters}
        if body.get("reasoning_effort") in self.efforts:
            unknown.remove("reasoning_effort")
        for reply in replies_in(body):
            unknown |= reply.keys() - {"role", "content", "tool_calls", *self.fields}
        for tool in body["tools"]:
            unknown |= tool["function"].keys() - {"name", "description", "parameters", *self.tool_keys}
        if unknown:
            yield "Bad request"

    def events(self, line, number):
        first, *rest = super().events(line, number)
        yield first
        yield from (first | {"choices": [{"index": 0, "delta": delta}]} for delta in self.deltas)
        for event in rest:
            for choice in event["choices"]:
                for call in choice["delta"].get("tool_calls", ()):
                    call |= self.call_fields if "id" in call else {}
            yield event

    def whole(self, events):
        call = {"id": "call_1", "type": "function", "function": {"name": "read_file", "arguments": "{}"}}
        message = {"role": "assistant", "content": None, "tool_calls": [call | self.call_fields]}
        for delta in self.deltas:
            message |= delta
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
        return events[-1] | {"object": "chat.completion", "choices": [choice]}


class OpenRouter(Compatible):
    """It streams blocks of reasoning in fragments, all with one index, and wants them back whole."""

    model = "openrouter/anthropic/claude-sonnet-5.5"
    BLOCKS = (
        {"type": "reasoning.text", "text": "I read it.", "signature": "one", "format": "f", "index": 0},
        {"type": "reasoning.text", "text": "Twice.", "signature": "two", "format": "f", "index": 0},
        {"type": "reasoning.summary", "summary": "Reading.", "format": "f", "index": 0},
        {"type": "reasoning.encrypted", "data": "AAAA", "format": "f", "index": 0},
        {"type": "reasoning.encrypted", "data": "BBBB", "format": "f", "index": 0},
    )

    def flaws(self, body):
        if any(reply.get("reasoning_details") != list(self.BLOCKS) for reply in replies_in(body)):
            yield "Invalid `signature` in `thinking` block"

    def events(self, line, number):
        self.deltas = []
        for block in self.BLOCKS:
            head = {name: block[name] for name in ("type", "format", "index")}
            key = next((name for name in ("text", "summary") if name in block), None)
            for half in halves(block[key]) if key else ():
                self.deltas.append({"reasoning": half, "reasoning_details": [head | {key: half}]})
            if rest := {name: block[name] for name in ("signature", "data") if name in block}:
                self.deltas.append({"reasoning": None, "reasoning_details": [head | rest]})
        *events, last = super().events(line, number)
        return [*events, last | {"usage": last["usage"] | {"cost": 0.25}}]


class AzureChat(OpenAIChat):
    prefix = ""


class AzureResponses(OpenAIResponses):
    prefix = ""

    def flaws(self, body):
        if "messages" in body:
            yield "Function tools with reasoning_effort are not supported in /v1/chat/completions."
        yield from super().flaws(body)


class Bedrock(Provider):
    """Claude in the Converse API."""

    prefix, content_type = "", "application/vnd.amazon.eventstream"

    def flaws(self, body):
        yield from claude_flaws(body.get("additionalModelRequestFields", {}))
        for reply in replies_in(body):
            thinking = reply["content"][0].get("reasoningContent", {}).get("reasoningText", {})
            if thinking.get("signature") not in self.said:
                yield "Expected `thinking` or `redacted_thinking`, but found `tool_use`."

    def events(self, line, number):
        yield "messageStart", {"role": "assistant"}
        for index, (kind, *rest) in enumerate(line.parts):
            place = {"contentBlockIndex": index}
            if kind == "thinking":
                self.said.append(rest[0])
                deltas = [{"reasoningContent": each} for each in ({"text": "Hm."}, {"signature": rest[0]})]
            else:
                call = {"toolUseId": f"tooluse_{number}_{index}", "name": rest[0]}
                yield "contentBlockStart", place | {"start": {"toolUse": call}}
                deltas = [{"toolUse": {"input": half}} for half in halves(json.dumps(rest[1]))]
            yield from (("contentBlockDelta", place | {"delta": delta}) for delta in deltas)
            yield "contentBlockStop", place
        yield "messageStop", {"stopReason": "tool_use"}
        usage = {"inputTokens": 10, "cacheReadInputTokens": USAGE["cached"], "outputTokens": USAGE["output"]}
        yield "metadata", {"usage": usage | {"totalTokens": 105}, "metrics": {"latencyMs": 1}}

    def frame(self, event):
        kind, payload = event[0], json.dumps(event[1]).encode()
        headers = b""
        for name, value in ((b":event-type", kind.encode()), (b":message-type", b"event")):
            headers += bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
        return message + struct.pack(">I", zlib.crc32(message))


class BedrockInvoke(Anthropic):
    """Claude in the InvokeModel API, which wraps Anthropic's own events."""

    content_type = Bedrock.content_type

    def frame(self, event):
        return Bedrock.frame(
            self, ("chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode()})
        )


@dataclass
class Ollama(Provider):
    thinks: bool = True
    prefix, content_type = "", "application/x-ndjson"

    def _respond(self, request):
        return super()._respond(request) if request.path == "/api/chat" else HttpReply(404, {"error": "no"})

    def flaws(self, body):
        if body.get("think") and not self.thinks:
            yield f'"{body["model"]}" does not support thinking'

    def events(self, line, number):
        head = {"model": "qwen3:8b", "created_at": "2026-01-01T00:00:00Z", "done": False}
        empty = {"role": "assistant", "content": ""}
        calls = [part for part in line.parts if part[0] == "call"]
        for index, (_, name, arguments) in enumerate(calls):
            function = {"index": index, "name": name, "arguments": arguments}
            yield head | {"message": empty | {"tool_calls": [{"function": function}]}}
        counts = {"prompt_eval_count": USAGE["input"], "eval_count": USAGE["output"]}
        yield head | {"message": empty, "done": True, "done_reason": "stop", **counts}

    def frame(self, event):
        return json.dumps(event).encode() + b"\n"
