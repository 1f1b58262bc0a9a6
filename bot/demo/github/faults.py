"""Switches that make the stand-in misbehave.

A pattern is a regular expression, searched in a line such as `POST /repos/acme/shop/issues/1/comments`.
A push is `POST /acme/shop.git/git-receive-pack`.
"""

import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from bot.demo.loopback_http import HttpRefusal, HttpReply


@dataclass
class InjectedFault:
    """An error reply for the next `times` requests that match. With `applied`, they still take effect."""

    pattern: str
    reply: HttpReply
    times: int
    applied: bool = False


class InjectedFaults:
    """The failures, rate limits and hooks that are set on the GitHub stand-in."""

    def __init__(self) -> None:
        # Hooks called with the request line of each write by the App. They may simulate users, or block.
        self.before_write: Callable[[str], object] = lambda line: None
        self.after_write: Callable[[str], object] = lambda line: None
        self.push_rejections: list[str] = []  # The reasons for which the next pushes are rejected.
        self._waiting: list[InjectedFault] = []
        self._lock = threading.Lock()

    def fail(
        self, pattern: str, status: int = 502, *, times: int = 1, applied: bool = False
    ) -> InjectedFault:
        """Make the next `times` requests that match `pattern` get an HTTP error.

        With `applied`, the request takes effect first. Status 0 drops the connection.
        """
        return self._add(InjectedFault(pattern, HttpRefusal(status, "Server Error").reply, times, applied))

    def rate_limit(
        self, pattern: str = "", seconds: int = 1, *, status: int = 403, times: int = 1, primary: bool = False
    ) -> InjectedFault:
        """Make the next matching requests hit GitHub's secondary rate limit, or its `primary` one."""
        if primary:
            headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + seconds)}
            refusal = HttpRefusal(status, "API rate limit exceeded for installation.", headers)
        else:
            refusal = HttpRefusal(
                status, "You have exceeded a secondary rate limit.", {"Retry-After": str(seconds)}
            )
        return self._add(InjectedFault(pattern, refusal.reply, times))

    def clear(self) -> None:
        """Cancel all pending error replies and rate limits."""
        with self._lock:
            self._waiting.clear()

    def take(self, line: str) -> InjectedFault | None:
        """Return the first pending fault that matches a request line, lowering its `times`, or None."""
        with self._lock:
            for fault in self._waiting:
                if fault.times > 0 and re.search(fault.pattern, line):
                    fault.times -= 1
                    return fault
        return None

    def _add(self, fault: InjectedFault) -> InjectedFault:
        """Add a fault to the pending list, and return it."""
        with self._lock:
            self._waiting.append(fault)
        return fault
