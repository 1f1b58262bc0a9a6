"""Reads how a repository tests itself: its GitHub workflows, and the task runners that they start.

Nothing here runs anything. Each ecosystem picks the few kinds of call that it knows, and ignores the rest.
"""

from agents.environments.workflows.actions import AGENT_SETUP, Workflows
from agents.environments.workflows.tasks import (
    Unwrap,
    WorkflowTask,
    flatten,
    is_wanted,
    shared_env,
    source_of,
)
from agents.environments.workflows.versions import pinned_version

__all__ = [
    "AGENT_SETUP",
    "Unwrap",
    "WorkflowTask",
    "Workflows",
    "flatten",
    "is_wanted",
    "pinned_version",
    "shared_env",
    "source_of",
]
