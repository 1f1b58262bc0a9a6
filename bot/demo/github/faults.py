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
    pattern: str
    reply: HttpReply
    times: int
    applied: bool = False


class InjectedFaults:
    def __init__(self) -> None:
        # Called with the line of each of the App's writes to a repository. They may act as people, or block.
        self.before_write: Callable[[str], object] = lambda line: None
        self.after_write: Callable[[str], object] = lambda line: None
        self.push_rejections: list[str] = []  # The reasons for which the next pushes are rejected.
        self._waiting: list[InjectedFault] = []
        self._lock = threading.Lock()

    def fail(
        self, pattern: str, status: int = 502, *, times: int = 1, applied: bool = False
    ) -> InjectedFault:
        """Answer with an error, before or after doing what was asked. Status 0 drops the connection."""
        return self._add(InjectedFault(pattern, HttpRefusal(status, "Server Error").reply, times, applied))

    def rate_limit(
        self, pattern: str = "", seconds: int = 1, *, status: int = 403, times: int = 1, primary: bool = False
    ) -> InjectedFault:
        if primary:
            headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + seconds)}
            refusal = HttpRefusal(status, "API rate limit exceeded for installation.", headers)
        else:
            refusal = HttpRefusal(
                status, "You have exceeded a secondary rate limit.", {"Retry-After": str(seconds)}
            )
        return self._add(InjectedFault(pattern, refusal.reply, times))

    def clear(self) -> None:
        with self._lock:
            self._waiting.clear()

    def take(self, line: str) -> InjectedFault | None:
        with self._lock:
            for fault in self._waiting:
                if fault.times > 0 and re.search(fault.pattern, line):
                    fault.times -= 1
                    return fault
        return None

    def _add(self, fault: InjectedFault) -> InjectedFault:
        with self._lock:
            self._waiting.append(fault)
        return fault
