"""The one way out of the sandbox, open to installs alone.

It serves sockets that listen on the sandbox's own loopback, so nothing else on the host can connect to it.
"""

import re
import selectors
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from http.client import HTTPException, HTTPResponse
from http.server import BaseHTTPRequestHandler
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from agents.sandbox import network
from agents.sandbox.network import Address, address_of
from agents.sandbox.options import SandboxOptions
from agents.sandbox.package_indexes import PackageIndex, PackageIndexes

if TYPE_CHECKING:
    import httpx

MAX_CONNECTIONS = 256
IDLE_SECONDS = 300
CHUNK = 2**16


class AddressRefused(Exception):
    """The address is not one that an install may reach."""


class Proxy:
    """An HTTP proxy that lets an install reach only public hosts, package indexes and allowed hosts."""

    def __init__(self, options: SandboxOptions, indexes: PackageIndexes) -> None:
        self.indexes = indexes
        self.refused: set[Address] = set()
        self._options = options
        self._slots = threading.Semaphore(MAX_CONNECTIONS)
        self._sockets: set[socket.socket] = set()
        self._closed = False

    def serve(self, listeners: Sequence[socket.socket], relayed: Sequence[PackageIndex]) -> None:
        """Start accepting connections, in a thread for each listener.

        The first listener is the proxy itself. Each of the others relays to one index of `relayed`.
        """
        handlers = [partial(_Tunnel, self), *(partial(_Relay, self, index) for index in relayed)]
        for listener, handler in zip(listeners, handlers, strict=True):
            self._sockets.add(listener)
            threading.Thread(target=self._accept, args=(listener, handler), daemon=True).start()

    def close(self) -> None:
        """Stop accepting, and shut down all listeners and client connections."""
        self._closed = True
        for open_socket in self._sockets.copy():
            with suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)

    def connect(self, address: Address) -> socket.socket:
        """Open a connection to the address. If it is not allowed, record it and raise AddressRefused.

        This connects to the very IP addresses that were checked, so that a second look-up cannot differ.
        """
        upstream = network.upstream_proxy(address, self._options.environ)
        try:
            resolved = [str(row[4][0]) for row in socket.getaddrinfo(*address, type=socket.SOCK_STREAM)]
        except socket.gaierror:
            if upstream is None:
                raise
            resolved = []
        if network.is_link_local(resolved) or not (
            network.is_open_to_all(resolved, address.port)
            or network.is_named(address, self._options.allowed_hosts)
            or self.indexes.serve(address)
        ):
            self.refused.add(address)
            raise AddressRefused
        if upstream:
            return _through(upstream, address)
        for host in resolved[:-1]:
            with suppress(OSError):
                return socket.create_connection((host, address.port), timeout=10)
        return socket.create_connection((resolved[-1], address.port), timeout=30)

    def _accept(self, listener: socket.socket, handler: Callable[..., object]) -> None:
        """Accept clients until closed, each in its own thread, up to `MAX_CONNECTIONS` at once."""
        with listener, suppress(OSError):
            while self._slots.acquire() and not self._closed:
                client, _ = listener.accept()
                self._sockets.add(client)
                threading.Thread(target=self._answer, args=(client, handler), daemon=True).start()

    def _answer(self, client: socket.socket, handler: Callable[..., object]) -> None:
        """Run the handler for one client, then close its socket and free its connection slot."""
        try:
            with client, suppress(OSError):
                handler(client)
        finally:
            self._sockets.discard(client)
            self._slots.release()


class _ProxyHandler(BaseHTTPRequestHandler):
    """The base of the handlers for one HTTP connection from the sandbox."""

    timeout = IDLE_SECONDS
    rbufsize = 0  # what follows the headers is passed on from the socket itself

    def __init__(self, proxy: Proxy, client: socket.socket) -> None:
        self.proxy = proxy
        super().__init__(client, ("sandbox", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, in place of the default line on standard error for each request."""
        pass


class _Tunnel(_ProxyHandler):
    """Handles ordinary proxy requests: CONNECT tunnels and plain HTTP."""

    def do_CONNECT(self) -> None:
        """Connect to the requested host if it is allowed, and copy bytes both ways."""
        if server := self._connect(f"https://{self.path}"):
            with server:
                self.send_response(200)
                self.end_headers()
                _pump(self.connection, server)

    def do_GET(self) -> None:
        """Forward a plain HTTP request to an allowed host, without proxy headers, and relay the reply."""
        if server := self._connect(self.path):
            with server:
                path = re.sub(r"^\w+://[^/]*/?", "/", self.path)
                lines = [f"{self.command} {path} {self.request_version}", "Connection: close"]
                lines += [
                    f"{name}: {value}"
                    for name, value in self.headers.items()
                    if not name.lower().startswith(("proxy-", "connection"))
                ]
                server.sendall("\r\n".join([*lines, "", ""]).encode("latin-1"))
                _pump(self.connection, server)

    do_HEAD = do_POST = do_GET

    def _connect(self, url: str) -> socket.socket | None:
        """Connect to the URL's host, or else send the client an HTTP error and return None."""
        try:
            return self.proxy.connect(address_of(url))
        except AddressRefused:
            self.send_error(403, "Not a public host or a package index")
        except ValueError:
            self.send_error(400, "Not an address")
        except (OSError, HTTPException):
            self.send_error(502, "The host cannot be reached")
        return None


class _Relay(_ProxyHandler):
    """Reads from one index with the host's login, which the sandbox never sees. It cannot publish."""

    def __init__(self, proxy: Proxy, index: PackageIndex, client: socket.socket) -> None:
        self.index = index
        super().__init__(proxy, client)

    def do_GET(self) -> None:
        """Fetch the requested path from the index with its login. Paths outside the index get 403."""
        import httpx

        parts = urlsplit(self.index.url)
        origin = f"{parts.scheme}://{parts.netloc}"
        if not _within(self.path, parts.path):
            self.send_error(403, "Not a path of the package index")
            return
        self.proxy.indexes.note_use(self.index)
        headers = {name: self.headers[name] for name in ("Accept", "User-Agent") if name in self.headers}
        try:
            with (
                self.proxy.indexes.client(self.index) as client,
                client.stream(self.command, origin + self.path, headers=headers) as response,
            ):
                self._pass_on(response, origin)
        except (httpx.HTTPError, httpx.InvalidURL):
            self.send_error(502, "The package index cannot be reached")

    do_HEAD = do_GET

    def _pass_on(self, response: "httpx.Response", origin: str) -> None:
        """Send the index's response to the client, with links to the index rewritten to this relay.

        Otherwise they would be fetched with no login.
        """
        here = f"http://127.0.0.1:{self.connection.getsockname()[1]}"
        kind = response.headers.get("content-type", "application/octet-stream")
        listing = response.read() if "html" in kind or "json" in kind else None
        self.send_response(response.status_code)
        self.send_header("Content-Type", kind)
        if location := response.headers.get("location"):
            self.send_header("Location", location.replace(origin, here))
        if listing is None and "content-encoding" not in response.headers:
            with suppress(KeyError):
                self.send_header("Content-Length", response.headers["content-length"])
        self.end_headers()
        if listing is not None:
            self.wfile.write(listing.replace(origin.encode(), here.encode()))
            return
        for chunk in response.iter_bytes():
            self.wfile.write(chunk)


def _within(target: str, index_path: str) -> bool:
    """True if a request's path is inside the package index's, with no `..` or backslash to escape it.

    The login may be good for more than packages. A Python index keeps its files beside `simple/`.
    """
    root = re.sub(r"/\+?simple$", "", index_path.rstrip("/"))
    path = unquote(target.partition("?")[0])
    return target.startswith(f"{root}/") and not re.search(r"/\.\.(?:[/;]|$)|\\", path)


def _through(proxy: str, address: Address) -> socket.socket:
    """Open a tunnel to the address through an upstream HTTP proxy, and return its socket."""
    parts = urlsplit(proxy)
    login = network.basic_login(unquote(parts.username or ""), unquote(parts.password or ""))
    lines = [f"CONNECT {address} HTTP/1.1", f"Host: {address}"]
    lines += [f"Proxy-Authorization: {login}"] if login else []
    with socket.create_connection(address_of(proxy), timeout=30) as server:
        server.sendall("\r\n".join([*lines, "", ""]).encode())
        with HTTPResponse(server, method="CONNECT") as response:
            response.begin()
            if response.status != 200:
                raise ConnectionRefusedError(response.reason)
        return server.dup()


def _pump(client: socket.socket, server: socket.socket) -> None:
    """Copy bytes both ways between two sockets, until either closes or both are idle too long."""
    server.settimeout(IDLE_SECONDS)
    with selectors.DefaultSelector() as selector:
        selector.register(client, selectors.EVENT_READ, (client, server))
        selector.register(server, selectors.EVENT_READ, (server, client))
        while ready := selector.select(IDLE_SECONDS):
            for key, _ in ready:
                source, sink = key.data
                if not (chunk := source.recv(CHUNK)):
                    return
                sink.sendall(chunk)
