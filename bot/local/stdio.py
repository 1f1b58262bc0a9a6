"""JSON-RPC on standard input and output, one message a line: what `remend acp` and `remend mcp` share.

Both SDKs have such a transport. This one also answers every malformed message with its cause, limits a
message's size, and treats a signal as a disconnect, so that work stops in good order.
"""

import asyncio
import json
import os
import queue
import signal
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from agents.text import to_json

MAX_MESSAGE_BYTES = 50_000_000
MAX_THREADS = 32
GRACE_SECONDS = 0.2
"""How long requests may go on after the input ends. A script may send a few and close it at once."""
PARSE_ERROR, INVALID_REQUEST = -32700, -32600

RpcMessage = dict[str, Any]


class Stdio:
    """A JSON-RPC transport that takes over standard input and output.

    Once it is created, anything else that is printed goes to standard error.
    """

    def __init__(self) -> None:
        """Keep copies of stdin and stdout, then point stdin at the null device and stdout at stderr."""
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        with open(os.devnull, "rb") as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._incoming: asyncio.Queue[RpcMessage | None] = asyncio.Queue()
        self._outgoing: queue.SimpleQueue[RpcMessage | None] = queue.SimpleQueue()

    def serve(self, protocol: Callable[[], Awaitable[None]]) -> None:
        """Run `protocol` on a new event loop until it returns, with threads that read and write messages.

        SIGINT, SIGTERM and SIGHUP count as the client disconnecting. At the end, queued replies get two
        seconds to be sent.
        """
        writer = threading.Thread(target=self._write, daemon=True)

        async def main() -> None:
            """Install the signal handlers, start the reader and writer threads, and run the protocol."""
            self._loop = loop = asyncio.get_running_loop()
            loop.set_default_executor(ThreadPoolExecutor(MAX_THREADS))
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                loop.add_signal_handler(number, self._deliver, None)
            threading.Thread(target=self._read, daemon=True).start()
            writer.start()
            await protocol()

        asyncio.run(main())
        self._outgoing.put(None)
        writer.join(timeout=2)  # The client may have stopped reading.

    async def receive(self) -> RpcMessage | None:
        """Wait for the next well-formed message. Once the client has gone, pause and return None."""
        message = await self._incoming.get()
        if message is None:
            await asyncio.sleep(GRACE_SECONDS)
        return message

    async def send(self, message: RpcMessage) -> None:
        """Queue a message for the writer thread to send to the client."""
        self._outgoing.put(message)

    async def close(self) -> None:
        """Do nothing. The SDK calls this, but the streams stay open until `serve` returns."""

    def _deliver(self, message: RpcMessage | None) -> None:
        """Pass a message, from any thread, to `receive`. None means that the client has gone."""
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._incoming.put_nowait, message)

    def _read(self) -> None:
        """Read and dispatch input lines until the input ends, refusing any line over the size limit."""
        with suppress(OSError):
            while line := self._input.readline(MAX_MESSAGE_BYTES + 1):
                if len(line) > MAX_MESSAGE_BYTES:
                    while line and not line.endswith(b"\n"):
                        line = self._input.readline(MAX_MESSAGE_BYTES)
                    self._refuse(None, INVALID_REQUEST, f"the message is over {MAX_MESSAGE_BYTES:,} bytes")
                elif line.strip():
                    self._accept(line)
        self._deliver(None)

    def _accept(self, line: bytes) -> None:
        """Parse an input line and deliver it, or reply with an error if it is not valid JSON-RPC."""
        message = None
        try:
            message = json.loads(line)
            # This replaces lone surrogates, and refuses nesting that is too deep for the SDKs.
            message = from_json(to_json(message))
        except (ValueError, RecursionError) as error:
            self._refuse(message, PARSE_ERROR, f"the message cannot be read as JSON: {error}")
            return
        if flaw := _why_invalid(message):
            self._refuse(message, INVALID_REQUEST, flaw)
        else:
            self._deliver(message)

    def _refuse(self, message: object, code: int, cause: str) -> None:
        """Queue a JSON-RPC error response to a bad message, with that message's id if it has a valid one."""
        request_id = message.get("id") if isinstance(message, dict) else None
        error = {"code": code, "message": cause}
        self._outgoing.put(
            {"jsonrpc": "2.0", "id": request_id if _is_id(request_id) else None, "error": error}
        )

    def _write(self) -> None:
        """Write queued messages to the client, one a line. A write error counts as a disconnect."""
        try:
            while message := self._outgoing.get():
                self._output.write(f"{to_json(message)}\n".encode())
                self._output.flush()
        except OSError:
            self._deliver(None)


def _why_invalid(message: object) -> str | None:
    """The reason why a message is not valid JSON-RPC, or None if it is valid."""
    if not isinstance(message, dict):
        return "a message must be one JSON object; batches are not supported"
    if message.get("jsonrpc") != "2.0":
        return 'a message must have "jsonrpc": "2.0"'
    if "method" not in message:
        is_response = "id" in message and ("result" in message or isinstance(message.get("error"), dict))
        return None if is_response else 'a request must have a "method"'
    if not isinstance(message["method"], str):
        return '"method" must be a string'
    if "id" in message and not _is_id(message["id"]):
        return '"id" must be a string or an integer'
    return None if isinstance(message.get("params"), dict | None) else '"params" must be an object'


def _is_id(value: object) -> bool:
    """True if the value is a valid JSON-RPC id: a string or an integer, but not a boolean."""
    return type(value) in (int, str)
