"""A scripted model behind an OpenAI-style endpoint on loopback. It refuses what real providers refuse."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from agents.journal import Message

AGENTS = {
    "submit_reproducer": "reproducer",
    "submit_context": "context",
    "submit_patch": "patch",
    "submit_review": "review",
    "submit_choice": "select",
    "submit_diagnosis": "self-fix",
    "submit_fix": "solo",
}


@dataclass(frozen=True)
class Asked:
    agent: str
    body: dict[str, Any]

    @property
    def text(self) -> str:
        """All that the model was shown."""
        return "\n".join(str(message.get("content") or "") for message in self.body["messages"])


@dataclass(frozen=True)
class Failure:
    status: int
    message: str


Line = Message | Failure | Callable[[Asked], Message | Failure]


def call(tool: str, /, **arguments: Any) -> Message:
    return {"type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}


def says(text: str, *calls: Message) -> Message:
    return {"role": "assistant", "content": text, **({"tool_calls": list(calls)} if calls else {})}


class ScriptedModel:
    """Each agent has a queue of lines. Its last line stays, and is said again if the agent is asked again."""

    def __init__(self) -> None:
        self.requests: list[Asked] = []
        self.refusals: list[str] = []
        self._lines: dict[str, list[Line]] = {}
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self._respond))
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self) -> Self:
        self._server.socket.listen(128)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def script(self, agent: str, *lines: Line) -> None:
        with self._lock:
            self._lines[agent] = list(lines)

    def _respond(self, body: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        tools = [tool["function"]["name"] for tool in body.get("tools", [])]
        asked = Asked(next((AGENTS[name] for name in tools if name in AGENTS), "other"), body)
        with self._lock:
            self.requests.append(asked)
            number, lines = len(self.requests), self._lines.get(asked.agent)
            if (flaw := _flaw(body["messages"])) or not lines:
                self.refusals.append(flaw or f"there is no script for {asked.agent}")
                return 400, {"error": {"message": self.refusals[-1]}}
            line = lines.pop(0) if len(lines) > 1 else lines[0]
        reply = line(asked) if callable(line) else line
        if isinstance(reply, Failure):
            return reply.status, {"error": {"message": reply.message}}
        return 200, _completion(number, body, reply)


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


def _handler(respond: Callable[[dict[str, Any]], tuple[int, dict[str, Any]]]) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            status, answer = respond(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            body = json.dumps(answer).encode()
            with suppress(ConnectionError):  # The caller was stopped, or gave up waiting.
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    return Handler
