"""The rules on an install's addresses, as plain functions. Nothing here makes a connection."""

import pytest

from agents.sandbox.network import Address, is_named, upstream_proxy


@pytest.mark.parametrize(
    ("pattern", "port", "allowed"),
    [
        ("mirror.*", 443, True),
        ("mirror.*", 6379, False),
        ("*", 6379, False),
        ("mirror.*:8081", 8081, True),
        ("mirror.test:*", 8081, True),
        ("mirror.test:8081", 443, False),
    ],
)
def test_only_a_pattern_with_a_port_opens_more_than_the_web_ports(pattern, port, allowed):
    assert is_named(Address("mirror.test", port), [pattern]) is allowed


@pytest.mark.parametrize(("no_proxy", "proxy"), [("*", None), (".test", None), ("other", "http://p.test:1")])
def test_no_proxy_exempts_a_suffix_or_everything(no_proxy, proxy):
    environ = {"https_proxy": "p.test:1", "no_proxy": no_proxy}
    assert upstream_proxy(Address("mirror.test", 443), environ) == proxy
