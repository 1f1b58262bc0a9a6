"""Switches that make the stand-in misbehave.

A pattern is a regular expression, searched in a line such as `POST /repos/acme/shop/issues/1/comments`.
A push is `POST /acme/shop.git/git-receive-pack`.
"""

import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from bot.demo.loopback_http import Refusal, Reply


@dataclass
class Fault:
    pattern: str
    reply: Reply
    times: int
    applied: bool = False


class Faults:
    def __init__(self) -> None:
        # Called with the line of each of the App's writes to a repository. They may act as people, or block.
        self.before_write: Callable[[str], object] = lambda line: None
        self.after_write: Callable[[str], object] = lambda line: None
        self.push_rejections: list[str] = []  # The reasons for which the next pushes are rejected.
        self._waiting: list[Fault] = []
        self._lock = threading.Lock()

    def fail(self, pattern: str, status: int = 502, *, times: int = 1, applied: bool = False) -> Fault:
        """Answer with an error, before or after doing what was asked. Status 0 drops the connection."""
        return self._add(Fault(pattern, Refusal(status, "Server Error").reply, times, applied))

    def rate_limit(
        self, pattern: str = "", seconds: int = 1, *, status: int = 403, times: int = 1, primary: bool = False
    ) -> Fault:
        if primary:
            headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + seconds)}
            refusal = Refusal(status, "API rate limit exceeded for installation.", headers)
        else:
            refusal = Refusal(
                status, "You have exceeded a secondary rate limit.", {"Retry-After": str(seconds)}
            )
        return self._add(Fault(pattern, refusal.reply, times))

    def clear(self) -> None:
        with self._lock:
            self._waiting.clear()

    def take(self, line: str) -> Fault | None:
        with self._lock:
            for fault in self._waiting:
                if fault.times > 0 and re.search(fault.pattern, line):
                    fault.times -= 1
                    return fault
        return None

    def _add(self, fault: Fault) -> Fault:
        with self._lock:
            self._waiting.append(fault)
        return fault
