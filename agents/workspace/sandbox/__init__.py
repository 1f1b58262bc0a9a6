"""Where a repository's code runs: no secrets, no network, and limits on what it may use."""

from agents.workspace.sandbox.options import Limits, Mount, SandboxOptions
from agents.workspace.sandbox.process import Finished, SandboxError
from agents.workspace.sandbox.sandbox import Sandbox

__all__ = ["Finished", "Limits", "Mount", "Sandbox", "SandboxError", "SandboxOptions"]
