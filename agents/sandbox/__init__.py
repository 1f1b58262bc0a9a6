"""Where a repository's code runs: no secrets, no network, and limits on what it may use."""

from agents.sandbox.options import Limits, Mount, SandboxOptions
from agents.sandbox.process import Finished, SandboxError
from agents.sandbox.sandbox import Sandbox

__all__ = ["Finished", "Limits", "Mount", "Sandbox", "SandboxError", "SandboxOptions"]
