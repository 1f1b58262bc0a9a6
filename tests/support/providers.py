"""Loopback servers that speak each provider's own protocol, streamed, and refuse what the real ones refuse.

A reply is a list of parts: ("thinking", signature), ("text", words) or ("call", name, arguments).
"""

import json
from dataclasses import dataclass, field
from urllib.parse import unquote

from bot.demo.loopback_http import HttpReply, LoopbackServer

USAGE = {"input": 100, "cached": 90, "output": 5}


@dataclass
class Says:
    parts: list
    stop: str | None = None
    """In the provider's own word."""
    breaks_off: bool = False


@dataclass
class Provider:
    lines: list = field(default_factory=list)
    """Each a Says or a wire Reply. The last one stays."""
    bodies: list = field(default_factory=list)
    paths: list = field(default_factory=list)
    refusals: list = field(default_factory=list)
    said: list = field(default_factory=list)
    content_type = "text/event-stream"

    def __enter__(self):
        self._server = LoopbackServer(self._respond)
        self._server.start()
        self.url = self._server.url + self.prefix
        return self

    def __exit__(self, *_):
        self._server.stop()

    def _respond(self, request):
        self.bodies.append(request.json)
        self.paths.append(unquote(request.path))
        if flaw := next(self.flaws(request.json), None):
            self.refusals.append(flaw)
            return error(400, flaw)
        line = self.lines.pop(0) if self.lines[1:] else self.lines[0]
        if isinstance(line, HttpReply):
            return line
        events = list(self.events(line, f"{len(self.bodies)}"))
        if not (request.json.get("stream") or "stream" in request.path):
            return HttpReply(200, self.whole(events))
        body = b"".join(map(self.frame, events[:-2] if line.breaks_off else events))
        return HttpReply(200, body, {"Content-Type": self.content_type})

    def whole(self, events):
        raise AssertionError("This stand-in only streams.")

    def frame(self, event):
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n".encode()


def error(status, message, headers=None, **fields):
    body = {"type": "error", "error": {"type": "invalid_request_error", "message": message, **fields}}
    return HttpReply(status, body, headers or {})


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def claude_flaws(parameters):
    """What a recent Claude refuses, whoever serves it."""
    if "reasoning_effort" in parameters:
        yield "reasoning_effort: Extra inputs are not permitted"
    if parameters.get("thinking", {}).get("type") == "enabled":
        yield '"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive".'


class Anthropic(Provider):
    model, prefix = "anthropic/claude-sonnet-5-5", ""

    def flaws(self, body):
        yield from claude_flaws(body)
        if json.dumps(body).count('"cache_control"') > 4:
            yield "A maximum of 4 blocks with cache_control may be provided."
        for message, after in zip(body["messages"], [*body["messages"][1:], {"content": []}], strict=True):
            blocks = [{k: v for k, v in each.items() if k != "cache_control"} for each in message["content"]]
            if any(block.get("text") == "" for block in blocks):
                yield "text content blocks must be non-empty"
            if any("signature" in block for block in blocks) and blocks not in self.said:
                yield "`thinking` blocks in the latest assistant message cannot be modified."
            answered = {block.get("tool_use_id") for block in after["content"]}
            if any(block["type"] == "tool_use" and block["id"] not in answered for block in blocks):
                yield "`tool_use` ids were found without `tool_result` blocks immediately after"

    def events(self, line, number):
        usage = {"input_tokens": 10, "cache_read_input_tokens": USAGE["cached"], "output_tokens": 1}
        message = {"id": number, "role": "assistant", "model": "claude-sonnet-5-5", "content": []}
        yield {"type": "message_start", "message": message | {"usage": usage}}
        self.said.append(blocks := [])
        for index, (kind, *rest) in enumerate(line.parts):
            if kind == "thinking":
                start, whole = {"type": kind, "thinking": ""}, {"thinking": "Hm.", "signature": rest[0]}
                deltas = [{"type": f"{name}_delta", name: value} for name, value in whole.items()]
            elif kind == "text":
                start, whole = {"type": kind, "text": ""}, {"text": rest[0]}
                deltas = [{"type": "text_delta", "text": half} for half in halves(rest[0])]
            else:
                start = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": rest[0], "input": {}}
                whole, pieces = {"input": rest[1]}, halves(json.dumps(rest[1]))
                deltas = [{"type": "input_json_delta", "partial_json": half} for half in pieces]
            blocks.append(start | whole)
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": each} for each in deltas)
            yield {"type": "content_block_stop", "index": index}
        delta = {"stop_reason": line.stop or "tool_use"}
        yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": USAGE["output"]}}
        yield {"type": "message_stop"}


class OpenAIChat(Provider):
    model, prefix = "openai/gpt-5.2", "/v1"

    def flaws(self, body):
        calls = {call["id"] for message in body["messages"] for call in message.get("tool_calls") or ()}
        if calls != {message["tool_call_id"] for message in body["messages"] if message["role"] == "tool"}:
            yield "An assistant message with 'tool_calls' must be followed by tool messages."

    def events(self, line, number):
        head = {"id": number, "object": "chat.completion.chunk", "created": 0, "model": "gpt-5.2"}
        deltas = [{"role": "assistant"}]
        deltas += [
            {"content": half} for kind, *rest in line.parts if kind == "text" for half in halves(rest[0])
        ]
        for index, (_, name, arguments) in enumerate(part for part in line.parts if part[0] == "call"):
            first, second = halves(json.dumps(arguments))
            call = {"index": index, "id": f"call_{number}_{index}", "type": "function"}
            deltas.append({"tool_calls": [call | {"function": {"name": name, "arguments": first}}]})
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": second}}]})
        yield from (head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas)
        stop = line.stop or "tool_calls"
        yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]}
        usage = {"prompt_tokens": USAGE["input"], "completion_tokens": USAGE["output"], "total_tokens": 105}
        yield head | {
            "choices": [],
            "usage": usage | {"prompt_tokens_details": {"cached_tokens": USAGE["cached"]}},
        }


class OpenAIResponses(Provider):
    model, prefix = "openai/gpt-5.4-pro", "/v1"

    def whole(self, events):
        return events[-1]["response"]

    def flaws(self, body):
        for tool in body["tools"]:
            schema = tool["parameters"]
            if tool.get("strict") is not False and set(schema["properties"]) - set(
                schema.get("required", ())
            ):
                yield f"Invalid schema for function '{tool['name']}': 'required' must include every key."
        ids = [
            {item["call_id"] for item in body["input"] if item.get("type") == kind}
            for kind in ("function_call", "function_call_output")
        ]
        if ids[0] != ids[1]:
            yield "No tool output found for function call."

    def events(self, line, number):
        response = {"id": f"resp_{number}", "object": "response", "created_at": 0, "model": "gpt-5.4-pro"}
        yield {"type": "response.created", "response": response | {"status": "in_progress", "output": []}}
        output = []
        for index, (kind, *rest) in enumerate(line.parts):
            item = {"id": f"item_{number}_{index}", "status": "completed"}
            place = {"item_id": item["id"], "output_index": index}
            if kind == "thinking":
                item, empty, deltas = (
                    item | {"type": "reasoning", "summary": [], "encrypted_content": rest[0]},
                    {},
                    [],
                )
            elif kind == "text":
                content = [{"type": "output_text", "text": rest[0], "annotations": []}]
                item, empty = (
                    item | {"type": "message", "role": "assistant", "content": content},
                    {"content": []},
                )
                deltas = [{"type": "response.output_text.delta", "content_index": 0, "delta": rest[0]}]
            else:
                call = {
                    "call_id": f"call_{number}_{index}",
                    "name": rest[0],
                    "arguments": json.dumps(rest[1]),
                }
                item, empty = item | {"type": "function_call", **call}, {"arguments": ""}
                deltas = [{"type": "response.function_call_arguments.delta", "delta": item["arguments"]}]
            output.append(item)
            yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
            yield from (delta | place for delta in deltas)
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        usage = {"input_tokens": USAGE["input"], "output_tokens": USAGE["output"], "total_tokens": 105}
        usage |= {"input_tokens_details": {"cached_tokens": USAGE["cached"]}}
        status = "incomplete" if line.stop else "completed"
        end = {
            "status": status,
            "output": output,
            "usage": usage,
            "incomplete_details": line.stop and {"reason": line.stop},
        }
        yield {"type": f"response.{status}", "response": response | end}


class Gemini(Provider):
    model, prefix = "gemini/gemini-3.8-flash", "/v1beta"

    def flaws(self, body):
        if '"type": [' in json.dumps(body["tools"]):
            yield 'Unknown name "type": Proto field is not repeating, cannot start list.'
        for turn, after in zip(body["contents"], [*body["contents"][1:], {"parts": []}], strict=True):
            calls = [part for part in turn["parts"] if {"functionCall", "function_call"} & part.keys()]
            if calls and calls[0].get("thoughtSignature") not in self.said:
                yield "Function call is missing a thought_signature in functionCall parts."
            results = [
                part for part in after["parts"] if {"functionResponse", "function_response"} & part.keys()
            ]
            if len(calls) != len(results):
                yield "The number of function response parts must equal the number of function call parts."

    def events(self, line, number):
        signature = {"thoughtSignature": f"c2lnbmVk{number}"}
        self.said.append(signature["thoughtSignature"])
        for kind, *rest in line.parts:
            if kind == "call":
                part, signature = {"functionCall": {"name": rest[0], "args": rest[1]}} | signature, {}
            else:
                part = {"text": rest[0], "thought": kind == "thinking"}
            yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0}]}
        usage = {"promptTokenCount": USAGE["input"], "cachedContentTokenCount": USAGE["cached"]}
        usage |= {"candidatesTokenCount": USAGE["output"], "totalTokenCount": 105}
        end = {"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": line.stop or "STOP"}
        yield {"candidates": [end | {"index": 0}], "usageMetadata": usage}
