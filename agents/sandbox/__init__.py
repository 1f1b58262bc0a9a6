"""Where a repository's code runs: no secrets, no network, and limits on what it may use."""

from agents.sandbox.options import Mount, SandboxLimits, SandboxOptions
from agents.sandbox.process import FinishedProcess, SandboxError
from agents.sandbox.sandbox import Sandbox

__all__ = ["FinishedProcess", "Mount", "Sandbox", "SandboxError", "SandboxLimits", "SandboxOptions"]
