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
    agent: str
    body: dict[str, Any]

    @property
    def text(self) -> str:
        """All that the model was shown."""
        return "\n".join(str(message.get("content") or "") for message in self.body["messages"])


@dataclass(frozen=True)
class ScriptedFailure:
    status: int
    message: str


Line = Message | ScriptedFailure | Callable[[ModelRequest], Message | ScriptedFailure]


def call(tool: str, /, **arguments: Any) -> Message:
    return {"type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}


def says(text: str, *calls: Message) -> Message:
    return {"role": "assistant", "content": text, **({"tool_calls": list(calls)} if calls else {})}


class ScriptedModel:
    """Each agent has a queue of lines. Its last line stays, and is said again if the agent is asked again.

    Routing calls are kept apart, in `routed`. A request is a `change` unless `route` has said otherwise.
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
        with self._lock:
            self._lines[agent] = list(lines)

    def route(self, words: str, action: str, hold: bool = False, **more: Any) -> None:
        """Route each request that holds `words` in this way. The latest match counts."""
        self._routes.insert(0, (words, call("submit_route", action=action, hold=hold, **more)))

    def _route(self, asked: ModelRequest) -> Message:
        request = asked.body["messages"][-1]["content"].partition("<data")[2]
        matches = (route for words, route in self._routes if words in request)
        return says("", next(matches, call("submit_route", action="change", hold=False)))

    def _respond(self, request: HttpRequest) -> HttpReply:
        body = request.json
        tools = [tool["function"]["name"] for tool in body.get("tools", [])]
        asked = ModelRequest(next((AGENTS[name] for name in tools if name in AGENTS), "other"), body)
        with self._lock:
            (self.routed if asked.agent == "route" else self.requests).append(asked)
            number, lines = len(self.requests), self._lines.get(asked.agent)
            if (flaw := _flaw(body["messages"])) or not lines:
                self.refusals.append(flaw or f"there is no script for {asked.agent}")
                return HttpReply(400, {"error": {"message": self.refusals[-1]}})
            line = lines.pop(0) if len(lines) > 1 else lines[0]
        reply = line(asked) if callable(line) else line
        if isinstance(reply, ScriptedFailure):
            return HttpReply(reply.status, {"error": {"message": reply.message}})
        return HttpReply(200, _completion(number, body, reply))


def _flaw(messages: list[Message]) -> str | None:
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
