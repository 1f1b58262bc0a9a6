"""Requests and replies, and the loopback server that carries them for both stand-ins."""

import gzip
import json
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from email.message import Message
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

Json = dict[str, Any]

HANG_UP = 0  # as a status: close the connection with no answer


@dataclass
class HttpReply:
    """A response from a stand-in server."""

    status: int = 200
    body: object = b""  # bytes go out as they are, all else as JSON
    headers: dict[str, str] = field(default_factory=dict)


class HttpRefusal(Exception):
    """Raised to answer a request with an error in GitHub's JSON format."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] = {}, **more: object) -> None:
        super().__init__(message, *more.values())
        self.reply = HttpReply(status, {"message": message, **more}, dict(headers))


def not_found() -> HttpRefusal:
    """Return GitHub's 404 error, for the caller to raise."""
    return HttpRefusal(404, "Not Found")


def invalid(message: str) -> HttpRefusal:
    """Return GitHub's 422 validation error with this message, for the caller to raise."""
    return HttpRefusal(422, "Validation Failed", errors=[{"code": "custom", "message": message}])


@dataclass
class HttpRequest:
    """A request to a stand-in server, with its whole body."""

    method: str
    url: str  # without the query
    query: dict[str, str]
    headers: Message
    body: bytes

    @property
    def path(self) -> str:
        """The path of the request's URL."""
        return urlsplit(self.url).path

    @cached_property
    def json(self) -> Json:
        """The body as a JSON object, empty if there is no body. Raises a 400 refusal if it is invalid."""
        try:
            return dict(json.loads(self.body or b"{}"))
        except (ValueError, TypeError):
            raise HttpRefusal(400, "Problems parsing JSON") from None

    @cached_property
    def form(self) -> dict[str, str]:
        """The fields of a URL-encoded form in the body."""
        return dict(parse_qsl(self.body.decode()))

    def need(self, name: str) -> Any:
        """Return a required field of the JSON body, or raise a 422 refusal if it is missing or null."""
        if self.json.get(name) is None:
            raise HttpRefusal(422, f'Invalid request.\n\n"{name}" wasn\'t supplied.')
        return self.json[name]

    def page(self, rows: Sequence[Json], key: str = "", cursor: str = "page", **more: object) -> HttpReply:
        """Reply with the page of `rows` that the query asks for, and a Link header if more follow.

        With `key`, the rows go under that key in an object, beside `total_count` and `more`.
        """
        size, number = min(int(self.query.get("per_page", 30)), 100), int(self.query.get(cursor, 1))
        shown = list(rows[(number - 1) * size : number * size])
        link = f'<{self.url}?{urlencode({**self.query, cursor: number + 1})}>; rel="next"'
        body = {"total_count": len(rows), key: shown, **more} if key else shown
        return HttpReply(200, body, {"Link": link} if number * size < len(rows) else {})


class LoopbackServer(ThreadingHTTPServer):
    """An HTTP server on a free loopback port that passes each request to `answer`."""

    request_queue_size = 128

    def __init__(self, answer: Callable[[HttpRequest], HttpReply]) -> None:
        super().__init__(("127.0.0.1", 0), LoopbackHandler)
        self.answer, self.url = answer, f"http://127.0.0.1:{self.server_port}"

    def start(self) -> None:
        """Start serving in a background thread."""
        threading.Thread(target=self.serve_forever, args=[0.02], name="stand-in", daemon=True).start()

    def stop(self) -> None:
        """Stop serving, and hang up on further requests over connections that are still open."""
        self.answer = lambda request: HttpReply(HANG_UP)  # on the connections that are kept alive
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Print a handler's exception, unless it is only a dropped connection."""
        if not isinstance(sys.exception(), ConnectionError):  # clients may be killed at any moment
            super().handle_error(request, client_address)


class LoopbackHandler(BaseHTTPRequestHandler):
    """Converts between http.server and the HttpRequest and HttpReply of a LoopbackServer."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: LoopbackServer

    def serve(self) -> None:
        """Pass the request to the server's `answer` and write its reply, or hang up if it says so."""
        path, _, query = self.path.partition("?")
        request = HttpRequest(
            self.command, self.server.url + path, dict(parse_qsl(query)), self.headers, self.read()
        )
        reply = self.server.answer(request)
        if reply.status == HANG_UP:
            self.close_connection = True
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def read(self) -> bytes:
        """Read the whole request body, undoing the chunked encoding and gzip that git may use."""
        chunks = [self.rfile.read(int(self.headers.get("Content-Length", 0)))]
        while self.headers.get("Transfer-Encoding") == "chunked":
            size = int(self.rfile.readline().strip() or b"0", 16)
            chunks.append(self.rfile.read(size + 2)[:size])
            if not size:
                break
        body = b"".join(chunks)
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def log_message(self, format: str, *args: Any) -> None:
        """Discard http.server's access log."""
        pass
