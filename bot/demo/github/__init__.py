"""A stateful stand-in for GitHub, over real HTTP and real git. `remend demo` and the tests use it."""

from bot.demo.github.ci import JobResult
from bot.demo.github.pulls import Pull
from bot.demo.github.repos import Repo
from bot.demo.github.server import StandIn
from bot.demo.github.threads import Comment, Issue

__all__ = ["Comment", "Issue", "JobResult", "Pull", "Repo", "StandIn"]
