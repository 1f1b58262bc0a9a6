"""The rule for addresses, as pure functions: nothing here opens a connection."""

import pytest

from agents.sandbox.network import Address, is_link_local, is_named, is_open_to_all, upstream_proxy

PUBLIC = "93.184.215.14"


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.17.0.1", "192.168.1.1", "169.254.169.254", "100.64.0.1"),
        *(
            "224.0.0.1",
            "255.255.255.255",
            "168.63.129.16",
            "::",
            "::1",
            "fe80::1",
            "fd00:ec2::254",
            "ff0e::1",
        ),
        *("::ffff:127.0.0.1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_one_private_address_closes_a_name(address):
    assert not is_open_to_all([PUBLIC, address], 443)


def test_public_addresses_are_open_on_the_web_ports():
    assert is_open_to_all([PUBLIC, "2606:4700::1111", f"::ffff:{PUBLIC}"], 443)
    assert is_open_to_all([PUBLIC], 80)
    assert not is_open_to_all([PUBLIC], 6379)
    assert not is_open_to_all([], 443)


def test_link_local_addresses_are_recognised_in_any_spelling():
    assert is_link_local(["10.0.0.1", "::ffff:169.254.169.254"])
    assert not is_link_local(["10.0.0.1"])


@pytest.mark.parametrize(
    ("pattern", "host", "port", "named"),
    [
        ("Git.Example", "git.example", 443, True),
        ("git.example", "git.example", 6379, False),
        ("git.example:8443", "git.example", 8443, True),
        ("git.example:8443", "git.example", 443, False),
        ("*.example", "git.example", 443, True),
        ("*.example", "git.example.test", 443, False),
        ("*.example", "notexample", 443, False),
        ("[fd00::1]:8080", "fd00::1", 8080, True),
    ],
)
def test_the_operators_hosts(pattern, host, port, named):
    assert is_named(Address(host, port), [pattern]) is named


def test_the_hosts_own_proxy_is_used_where_the_host_would_use_it():
    environ = {"HTTPS_PROXY": "proxy.example:8080", "NO_PROXY": ".inside.example, other.example"}
    assert upstream_proxy(Address("index.example", 443), environ) == "http://proxy.example:8080"
    for host in ("mirror.inside.example", "other.example", "localhost"):
        assert upstream_proxy(Address(host, 443), environ) is None
