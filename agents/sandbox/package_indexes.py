"""Finds the package indexes that the host uses by asking its package managers, so none is listed here."""

import ast
import json
import netrc
import re
import socket
import ssl
import subprocess
import tempfile
import threading
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit
from xml.etree.ElementTree import ParseError

from defusedxml import ElementTree

from agents.sandbox.network import Address, address_of, basic_login, upstream_proxy

if TYPE_CHECKING:
    import httpx

URL = re.compile(
    r"https?://(?:[^\s/]*@)?(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/[^\s\"'<>(),|]*)?(?![\w:@])"
)

# A page of each kind of index that shows where its files come from, often another host.
DOWNLOAD_PAGES = {"pip": "pip/", "cargo": "config.json"}
DOWNLOAD_LINK = re.compile(r"""(?:href=|"url": ?|"dl": ?)["'](https?://[^/"'{]+)""")


@dataclass(frozen=True)
class PackageIndex:
    """A package registry or mirror that one package manager uses, with its login."""

    manager: str
    setting: str  # the manager's name for it
    url: str  # with no login in it
    authorization: str | None = field(default=None, repr=False)


class PackageIndexes:
    """Discovers the host's package indexes, and decides whether an address belongs to one."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._home = Path(environ.get("HOME") or Path.home())
        self._lock = threading.Lock()
        self._defaults: dict[str, list[PackageIndex]] = {}
        self._used: set[PackageIndex] = set()
        self._downloads: dict[PackageIndex, set[Address]] = {}

    @cached_property
    def configured(self) -> list[PackageIndex]:
        """The indexes that the host's pip, npm, Go, Maven and Cargo are configured to use."""
        return [*self._pip(), *self._npm(), *self._go(), *self._maven(), *self.cargo]

    @cached_property
    def cargo(self) -> list[PackageIndex]:
        """The sparse mirror that replaces crates.io in the host's Cargo config: a list of one or none."""
        folder = Path(self._environ.get("CARGO_HOME") or self._home / ".cargo")
        with suppress(OSError, KeyError, tomllib.TOMLDecodeError):
            config = tomllib.loads((folder / "config.toml").read_text())
            name = config["source"]["crates-io"]["replace-with"]
            url = config["source"].get(name, {}).get("registry") or config["registries"][name]["index"]
            if url.startswith("sparse+"):
                return [PackageIndex("cargo", "registry", self._index("cargo", "", url).url)]
        return []

    @cached_property
    def authorities(self) -> ssl.SSLContext:
        """A TLS context that trusts the system's certificates and those that variables name."""
        context = ssl.create_default_context()
        for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"):
            with suppress(KeyError, OSError):
                context.load_verify_locations(self._environ[name])
        return context

    def client(self, index: PackageIndex) -> "httpx.Client":
        """An HTTP client for an index, with its login and the host's proxy and certificates."""
        import httpx  # It is slow to import, and only an install needs it.

        return httpx.Client(
            headers={"Authorization": index.authorization} if index.authorization else {},
            proxy=upstream_proxy(address_of(index.url), self._environ),
            verify=self.authorities,
            trust_env=False,
            timeout=60,
        )

    def note_use(self, index: PackageIndex) -> None:
        """Record that an install used this index, which allows the hosts of its downloads too."""
        self._used.add(index)

    def serve(self, address: Address) -> bool:
        """True if the address is a package index, or the download host of one that an install used.

        A matching index is recorded as used.
        """
        with self._lock:
            others = [index for index in self._used.copy() if address_of(index.url) != address]
            if any(address in self._download_hosts(index) for index in others):
                return True
            found = next((index for index in self._all() if address_of(index.url) == address), None)
            if found:
                self.note_use(found)
            return found is not None

    def _all(self) -> Iterator[PackageIndex]:
        """Yield the configured indexes, then each package manager's built-in default.

        Defaults are slow to ask for, so each is asked for only when nothing earlier matched.
        """
        yield from self.configured
        askers: dict[str, Callable[[], list[str]]] = {
            "pip": lambda: re.findall(r"default\W+(https://\S+/simple)", self._pip_says("install", "--help")),
            "yarn": lambda: URL.findall(self._ask("yarn", "config", "get", "registry")),
            "cargo": self._cargo_default,
            "maven": lambda: re.findall(
                r"\((https://\S+)\) in offline",
                self._ask("mvn", "-B", "-o", "-Dmaven.repo.local=.", "a:b:1:c"),
            ),
        }
        for manager, ask in askers.items():
            if manager not in self._defaults:
                self._defaults[manager] = [self._index(manager, "default", url) for url in ask()]
            yield from self._defaults[manager]

    def _download_hosts(self, index: PackageIndex) -> set[Address]:
        """The addresses from which a pip or Cargo index serves files, read from a page and cached."""
        import httpx

        if index.manager in DOWNLOAD_PAGES and index not in self._downloads:
            with suppress(httpx.HTTPError), self.client(index) as client:
                page = client.get(f"{index.url.rstrip('/')}/{DOWNLOAD_PAGES[index.manager]}", timeout=15)
                links = [*DOWNLOAD_LINK.findall(page.text), *URL.findall(page.headers.get("location", ""))]
                if not page.is_server_error:
                    self._downloads[index] = set(map(address_of, links))
        return self._downloads.get(index, set())

    def _pip(self) -> Iterator[PackageIndex]:
        """Yield the main and extra Python indexes, from pip's config or pip's and uv's variables."""
        said = dict(re.findall(r"^(\S+?)=('.*'|\".*\")$", self._pip_says("config", "list"), re.MULTILINE))
        for setting, uv in (("index-url", "UV_DEFAULT_INDEX"), ("extra-index-url", "UV_INDEX")):
            keys = (f"{section}.{setting}" for section in (":env:", "install", "global"))
            value = next((ast.literal_eval(said[key]) for key in keys if key in said), None)
            value = value or self._environ.get(f"PIP_{setting}".upper().replace("-", "_"))
            for url in URL.findall(value or self._environ.get(uv, "")):
                yield self._index("pip", setting, url)

    def _npm(self) -> Iterator[PackageIndex]:
        """Yield npm's default and scoped registries, with their logins from its config files."""
        try:
            config = json.loads(self._ask("npm", "config", "list", "--json"))
        except ValueError:
            return
        # npm prints no logins, so they are read from the files that it names.
        files = [Path(config[key]) for key in ("globalconfig", "userconfig") if config.get(key)]
        text = "\n".join(file.read_text() for file in files if file.is_file())
        text = re.sub(r"\$\{(\w+)\}", lambda name: self._environ.get(name[1], ""), text)
        logins = re.findall(r"^\s*(//\S+?)/?:_auth(Token)?\s*=\s*\"?([^\s\"]+)", text, re.MULTILINE)
        for setting, url in config.items():
            if re.fullmatch(r"(@.+:)?registry", setting) and URL.match(url):
                matching = [login for login in logins if f"{login[0]}/" in f"{url}/"]
                _, bearer, secret = max(matching, default=("", "", ""))
                scheme = "Bearer" if bearer else "Basic"
                yield self._index("npm", setting, url, f"{scheme} {secret}" if secret else None)

    def _go(self) -> Iterator[PackageIndex]:
        """Yield Go's module proxies and its checksum database, as `go env` gives them."""
        proxies, _, sums = self._ask("go", "env", "GOPROXY", "GOSUMDB").partition("\n")
        for url in URL.findall(proxies):
            yield self._index("go", "GOPROXY", url)
        if name := re.fullmatch(r"[\w-]+\.[\w.-]+", sums.strip()):
            yield PackageIndex("go", "GOSUMDB", f"https://{name[0]}")

    def _maven(self) -> Iterator[PackageIndex]:
        """Yield the first mirror of Maven Central in ~/.m2/settings.xml, with its login."""
        try:
            settings = ElementTree.parse(self._home / ".m2/settings.xml")
        except (OSError, ParseError):
            return
        logins = {
            server.findtext("{*}id"): basic_login(
                server.findtext("{*}username"), server.findtext("{*}password")
            )
            for server in settings.iterfind(".//{*}server")
        }
        for mirror in settings.iterfind(".//{*}mirror"):
            url = URL.search(mirror.findtext("{*}url") or "")
            mirrored = set((mirror.findtext("{*}mirrorOf") or "").split(","))
            if url and mirrored & {"*", "external:*", "central"}:
                yield self._index("maven", "mirror", url[0], logins.get(mirror.findtext("{*}id")))
                return

    def _cargo_default(self) -> list[str]:
        """The URL of Cargo's default registry, as a list that is empty if it cannot be found.

        Cargo prints no default, so this sees what it asks of a local proxy that never answers.
        """
        with suppress(OSError), socket.create_server(("127.0.0.1", 0)) as listener:
            proxy = f"http.proxy='127.0.0.1:{listener.getsockname()[1]}'"
            settings = ("--config", proxy, "--config", "http.timeout=1", "--config", "net.retry=0")
            self._ask("env", "CARGO_HOME=.", "cargo", *settings, "info", "a")
            listener.setblocking(False)
            with listener.accept()[0] as caller:
                return [
                    f"https://{host}/" for host in re.findall(r"^CONNECT (\S+)", caller.recv(512).decode())
                ]
        return []

    def _index(self, manager: str, setting: str, url: str, authorization: str | None = None) -> PackageIndex:
        """Make a `PackageIndex` whose URL has no login. The login is the given, the URL's or .netrc's."""
        parts = urlsplit(url.removeprefix("sparse+"))
        login = basic_login(unquote(parts.username or ""), unquote(parts.password or ""))
        with suppress(OSError, netrc.NetrcParseError):
            if not login and (saved := netrc.netrc(self._home / ".netrc").hosts.get(parts.hostname or "")):
                login = basic_login(saved[0], saved[2])
        bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        return PackageIndex(manager, setting, bare, authorization or login)

    def _pip_says(self, *args: str) -> str:
        """The output of pip with these arguments, run as `pip3` or else as `python3 -m pip`."""
        return self._ask("pip3", *args) or self._ask("python3", "-m", "pip", *args)

    def _ask(self, *command: str) -> str:
        """Run a command on the host and return its output, or "" if it cannot start or times out.

        It runs in an empty folder, where no project's settings apply.
        """
        env = {**self._environ, "COREPACK_ENABLE_NETWORK": "0", "RUSTUP_AUTO_INSTALL": "0"}
        with suppress(OSError, subprocess.TimeoutExpired), tempfile.TemporaryDirectory() as empty:
            done = subprocess.run(command, input=b"", capture_output=True, cwd=empty, env=env, timeout=60)
            return done.stdout.decode(errors="replace")
        return ""
