"""A stateful stand-in for GitHub, over real HTTP and real git. `remend demo` and the tests use it."""

from bot.demo.github.ci import JobResult
from bot.demo.github.pulls import FakePull
from bot.demo.github.repos import FakeRepo
from bot.demo.github.server import StandIn
from bot.demo.github.threads import FakeComment, FakeIssue

__all__ = ["FakeComment", "FakeIssue", "FakePull", "FakeRepo", "JobResult", "StandIn"]
