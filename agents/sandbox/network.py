"""Which addresses an install may reach. Nothing here touches the network."""

import base64
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import urlsplit

WEB_PORTS = (80, 443)

# These count as global, yet carry an IPv4 address inside them or lead to a cloud's own services.
NOT_PUBLIC = tuple(
    map(ip_network, ("::/96", "64:ff9b::/32", "2002::/16", "fec0::/10", "192.0.0.0/24", "168.63.129.16/32"))
)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def address_of(url: str) -> Address:
    """The host and port of a URL. The default port is 80 for http, and otherwise 443."""
    parts = urlsplit(url)
    return Address((parts.hostname or "").rstrip("."), parts.port or (80 if parts.scheme == "http" else 443))


def is_open_to_all(resolved: Iterable[str], port: int) -> bool:
    """True if the port is 80 or 443, and the host resolved to public IP addresses only."""
    addresses = [_plain(address) for address in resolved]
    return port in WEB_PORTS and bool(addresses) and all(map(_is_public, addresses))


def is_named(address: Address, patterns: Iterable[str]) -> bool:
    """True if the address matches one of the operator's patterns of allowed hosts.

    A pattern with no port means the web ports, and never another service on that host, such as Redis.
    """
    for pattern in map(str.lower, patterns):
        has_port = ":" in pattern.rpartition("]")[2]  # An IPv6 address is written in brackets.
        spellings = [pattern] if has_port else [f"{pattern}:{port}" for port in WEB_PORTS]
        if any(str(address) == name or fnmatchcase(str(address), name) for name in spellings):
            return True
    return False


def is_link_local(resolved: Iterable[str]) -> bool:
    """True if any of the IP addresses is link-local.

    Clouds hand out credentials at such addresses, so not even a trusted name may lead to one.
    """
    return any(_plain(address).is_link_local for address in resolved)


def is_loopback(host: str) -> bool:
    """True for "localhost" or a loopback IP address."""
    try:
        return _plain(host).is_loopback
    except ValueError:
        return host == "localhost"


def upstream_proxy(address: Address, environ: Mapping[str, str]) -> str | None:
    """The URL of the proxy that the host's variables set for this address, or None to go direct."""
    names = ("http_proxy",) if address.port == 80 else ("https_proxy", "HTTPS_PROXY")
    proxy = next((environ[name] for name in names if environ.get(name)), None)
    no_proxy = environ.get("no_proxy", environ.get("NO_PROXY", "-"))
    exempt = [name.strip(" .*") for name in no_proxy.split(",")]
    direct = is_loopback(address.host) or any(f".{address.host}".endswith(f".{name}") for name in exempt)
    if proxy is None or direct or no_proxy.strip() == "*":
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def basic_login(user: str | None, password: str | None) -> str | None:
    """The value of an HTTP Basic authorization header, or None if there is no user."""
    pair = f"{user}:{password or ''}"
    return f"Basic {base64.b64encode(pair.encode()).decode()}" if user else None


def _plain(address: str) -> IPv4Address | IPv6Address:
    """Parse an IP address, and unwrap an IPv4 address that is mapped into IPv6."""
    parsed = ip_address(address)
    return getattr(parsed, "ipv4_mapped", None) or parsed


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    """True for a global unicast address that is not in one of the `NOT_PUBLIC` networks."""
    return address.is_global and not address.is_multicast and not any(address in net for net in NOT_PUBLIC)
