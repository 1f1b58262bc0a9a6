"""Gives one command the proxy, and tells the package managers inside where to find their indexes."""

import socket
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from html import escape
from pathlib import Path
from urllib.parse import urlsplit

from agents.sandbox.bubblewrap import HOME
from agents.sandbox.network import address_of, is_loopback
from agents.sandbox.package_indexes import PackageIndex, PackageIndexes
from agents.sandbox.process import Launch
from agents.sandbox.proxy import Proxy

FIRST_PORT = 3128

# Runs first inside the sandbox. It listens on the loopback there, hands the listeners to the proxy over a
# unix socket, closes them all, and goes on to the command.
HAND_OVER = """
import os, signal, socket, sys
channel, first, count = map(int, sys.argv[1:4])
listeners = [socket.create_server(("127.0.0.1", first + n), backlog=1024) for n in range(count)]
with socket.socket(fileno=channel) as proxy:
    socket.send_fds(proxy, [b"."], [listener.fileno() for listener in listeners])
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.execv("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *sys.argv[4:]])
"""

# The variables that carry each manager's setting. Other npm settings, for scopes, keep their own names.
VARIABLES = {
    ("pip", "index-url"): ("PIP_INDEX_URL", "UV_DEFAULT_INDEX"),
    ("pip", "extra-index-url"): ("PIP_EXTRA_INDEX_URL", "UV_INDEX"),
    ("npm", "registry"): (
        "npm_config_registry",
        "YARN_REGISTRY",
        "YARN_NPM_REGISTRY_SERVER",
        "COREPACK_NPM_REGISTRY",
    ),
    ("go", "GOPROXY"): ("GOPROXY",),
}


def open_network(
    launch: Launch, proxy: Proxy, isolated: bool, stack: ExitStack
) -> tuple[Launch, dict[str, str]]:
    """Give an install command access to the proxy, until `stack` closes.

    Returns the launch with the proxy's and indexes' variables, and Maven's settings file by its path.
    """
    stack.callback(proxy.close)
    relayed = _relayed(proxy.indexes)
    if isolated:
        ports = [FIRST_PORT + n for n in range(1 + len(relayed))]
        launch = _handing_over(launch, proxy, relayed, stack)
    else:
        listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(1 + len(relayed))]
        ports = [listener.getsockname()[1] for listener in listeners]
        proxy.serve(listeners, relayed)
    urls = _urls(proxy.indexes, ports[1:])
    env = {**_index_variables(urls), **_proxy_variables(ports[0]), **launch.env}
    java = " ".join(f"-D{s}.proxyHost=127.0.0.1 -D{s}.proxyPort={ports[0]}" for s in ("http", "https"))
    for name in ("MAVEN_OPTS", "GRADLE_OPTS"):
        env[name] = f"{java} {env.get(name, '')}"
    return replace(launch, env=env), {f"{HOME}/.m2/settings.xml": _maven_settings(urls, ports[0])}


def name_indexes(launch: Launch, indexes: PackageIndexes, isolated: bool) -> Launch:
    """Add the package indexes' variables to a launch as `open_network` does, but with no network."""
    ports = [FIRST_PORT + 1 + n for n in range(len(_relayed(indexes)))] if isolated else []
    return replace(launch, env={**_index_variables(_urls(indexes, ports)), **launch.env})


def _relayed(indexes: PackageIndexes) -> list[PackageIndex]:
    """The indexes that need a relay: those with a login, and those on the host's own loopback."""
    return [i for i in indexes.configured if i.authorization or is_loopback(address_of(i.url).host)]


def _urls(indexes: PackageIndexes, relay_ports: Sequence[int]) -> dict[PackageIndex, str]:
    """The URL at which a command reaches each index: its relay's local port, or else its own URL."""
    urls = {index: index.url for index in indexes.configured}
    for index, port in zip(_relayed(indexes), relay_ports, strict=False):
        urls[index] = f"http://127.0.0.1:{port}{urlsplit(index.url).path}"
    return urls


def cargo_settings(mirrors: Sequence[PackageIndex]) -> dict[str, str]:
    """A Cargo config file, by its path, that replaces crates.io with the first mirror. Empty if none.

    Cargo files its downloads by their source, so tests need to be told of a mirror as installs do.
    """
    text = '[source.crates-io]\nreplace-with = "mirror"\n[source.mirror]\nregistry = "sparse+{}"\n'
    return {"/.cargo/config.toml": text.format(mirrors[0].url)} if mirrors else {}


def _handing_over(launch: Launch, proxy: Proxy, relayed: Sequence[PackageIndex], stack: ExitStack) -> Launch:
    """Wrap the command so that it first opens listeners in the sandbox and passes them to the proxy."""
    ours, theirs = socket.socketpair()
    count = 1 + len(relayed)

    def receive() -> None:
        """Receive the listening sockets from the sandbox, and start serving them."""
        with ours, suppress(OSError):
            if descriptors := socket.recv_fds(ours, 1, count, socket.MSG_CMSG_CLOEXEC)[1]:
                proxy.serve([socket.socket(fileno=descriptor) for descriptor in descriptors], relayed)

    receiver = threading.Thread(target=receive, daemon=True)
    receiver.start()
    stack.callback(receiver.join, 5)
    stack.enter_context(theirs)
    python = Path(sys.base_prefix).resolve() / "bin" / "python{}.{}".format(*sys.version_info)
    numbers = map(str, (theirs.fileno(), FIRST_PORT, count))
    command = [str(python), "-I", "-S", "-c", HAND_OVER, *numbers, *launch.command]
    return replace(launch, command=command, descriptors=[theirs.fileno()])


def _proxy_variables(port: int) -> dict[str, str]:
    """The environment variables that send package managers through the proxy on this local port."""
    names = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY")
    return {
        **dict.fromkeys(names, f"http://127.0.0.1:{port}"),
        **dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1,localhost"),
        "NODE_USE_ENV_PROXY": "1",
        "UV_NATIVE_TLS": "1",  # the host's certificate authorities, in place of those built into uv
        "npm_config_omit_lockfile_registry_resolved": "true",  # no mirror's address in a lock file
    }


def _index_variables(urls: Mapping[PackageIndex, str]) -> dict[str, str]:
    """The environment variables that point pip, uv, npm, yarn and Go at these index URLs."""
    lists: dict[str, list[str]] = {}
    for index, url in urls.items():
        scope = (f"npm_config_{index.setting}",) if index.manager == "npm" else ()
        for name in VARIABLES.get((index.manager, index.setting), scope):
            lists.setdefault(name, []).append(url.rstrip("/"))
        if index.manager == "pip" and url.startswith("http:"):
            lists.setdefault("PIP_TRUSTED_HOST", []).append(address_of(url).host)
    return {
        name: ",".join([*values, "direct"]) if name == "GOPROXY" else " ".join(values)
        for name, values in lists.items()
    }


def _maven_settings(urls: Mapping[PackageIndex, str], port: int) -> str:
    """The text of a Maven settings.xml with the configured mirror, and the proxy on this port."""
    # The mirror keeps the id `central`, so that what it fetched is still accepted offline.
    mirrors = "".join(
        f"<mirror><id>central</id><mirrorOf>central</mirrorOf><url>{escape(url)}</url></mirror>"
        for index, url in urls.items()
        if index.manager == "maven"
    )
    proxy = f"<host>127.0.0.1</host><port>{port}</port><nonProxyHosts>127.0.0.1</nonProxyHosts>"
    return f"<settings><mirrors>{mirrors}</mirrors><proxies><proxy>{proxy}</proxy></proxies></settings>"
