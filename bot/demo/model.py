"""A scripted model behind an OpenAI-style endpoint on loopback. It refuses what real providers refuse."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from agents.journal import Message
from bot.demo.loopback_http import HttpReply, HttpRequest, LoopbackServer

AGENTS = {
    "submit_reproducer": "reproducer",
    "submit_context": "context",
    "submit_patch": "patch",
    "submit_review": "review",
    "submit_choice": "select",
    "submit_diagnosis": "self-fix",
    "submit_fix": "solo",
    "submit_setup": "setup",
    "submit_route": "route",
}


@dataclass(frozen=True)
class ModelRequest:
    """A chat completion request that the scripted model received, and the agent that sent it."""

    agent: str
    body: dict[str, Any]

    @property
    def text(self) -> str:
        """The content of all the request's messages, joined by line breaks."""
        return "\n".join(str(message.get("content") or "") for message in self.body["messages"])


@dataclass(frozen=True)
class ScriptedFailure:
    """A scripted reply that is an HTTP error."""

    status: int
    message: str


Line = Message | ScriptedFailure | Callable[[ModelRequest], Message | ScriptedFailure]


def call(tool: str, /, **arguments: Any) -> Message:
    """Build an OpenAI-style call to `tool` with these arguments, for a scripted reply."""
    return {"type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}


def says(text: str, *calls: Message) -> Message:
    """Build an assistant message with this text and these tool calls."""
    return {"role": "assistant", "content": text, **({"tool_calls": list(calls)} if calls else {})}


class ScriptedModel:
    """A fake model server that gives each agent its scripted replies in order, repeating the last.

    Routing requests are recorded apart, in `routed`. They get the action `change` unless `route` has set
    another.
    """

    def __init__(self) -> None:
        self.requests: list[ModelRequest] = []
        self.routed: list[ModelRequest] = []
        self.refusals: list[str] = []
        self._lines: dict[str, list[Line]] = {"route": [self._route]}
        self._routes: list[tuple[str, Message]] = []
        self._lock = threading.Lock()
        self._server = LoopbackServer(self._respond)
        self.url = f"{self._server.url}/v1"

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.stop()

    def script(self, agent: str, *lines: Line) -> None:
        """Set the replies that an agent gets, in order, replacing any earlier script."""
        with self._lock:
            self._lines[agent] = list(lines)

    def route(self, words: str, action: str, hold: bool = False, **more: Any) -> None:
        """Make the router choose `action` for requests that contain `words`. The latest rule wins."""
        self._routes.insert(0, (words, call("submit_route", action=action, hold=hold, **more)))

    def _route(self, asked: ModelRequest) -> Message:
        """Reply to a routing request with the latest rule that matches, or else the action `change`."""
        request = asked.body["messages"][-1]["content"].partition("<data")[2]
        matches = (route for words, route in self._routes if words in request)
        return says("", next(matches, call("submit_route", action="change", hold=False)))

    def _respond(self, request: HttpRequest) -> HttpReply:
        """Record a chat completion request, and answer with its agent's next scripted reply.

        A malformed conversation, or an agent with no script, gets a 400 error.
        """
        body = request.json
        tools = [tool["function"]["name"] for tool in body.get("tools", [])]
        asked = ModelRequest(next((AGENTS[name] for name in tools if name in AGENTS), "other"), body)
        with self._lock:
            (self.routed if asked.agent == "route" else self.requests).append(asked)
            number, lines = len(self.requests), self._lines.get(asked.agent)
            flaw = _protocol_error(body["messages"])
            if flaw or not lines:
                self.refusals.append(flaw or f"there is no script for {asked.agent}")
                return HttpReply(400, {"error": {"message": self.refusals[-1]}})
            line = lines.pop(0) if len(lines) > 1 else lines[0]
        reply = line(asked) if callable(line) else line
        if isinstance(reply, ScriptedFailure):
            return HttpReply(reply.status, {"error": {"message": reply.message}})
        return HttpReply(200, _completion(number, body, reply))


def _protocol_error(messages: list[Message]) -> str | None:
    """Return why a provider would reject these messages, such as an unanswered tool call, or None."""
    open_calls: set[str] = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in open_calls:
                return "a tool result answers no call"
            open_calls.remove(message["tool_call_id"])
        elif open_calls:
            break
        elif not (message.get("content") or message.get("tool_calls")):
            return "a message is empty"
        else:
            open_calls = {each["id"] for each in message.get("tool_calls") or []}
    return "a tool call has no result" if open_calls else None


def _completion(number: int, request: dict[str, Any], reply: Message) -> dict[str, Any]:
    """Wrap a reply in an OpenAI chat completion, with ids for its tool calls and estimated token usage."""
    calls = [each | {"id": f"call_{number}_{at}"} for at, each in enumerate(reply.get("tool_calls", []))]
    message = reply | ({"tool_calls": calls} if calls else {})
    asked, said = len(json.dumps(request)) // 4, len(json.dumps(reply)) // 4
    return {
        "id": f"scripted-{number}",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {"prompt_tokens": asked, "completion_tokens": said, "total_tokens": asked + said},
    }
