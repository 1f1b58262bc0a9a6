"""Reads the recipes that a repository already has: its workflows, and the task runners that they start.

All of it is data. Each ecosystem picks from these calls the few kinds that it knows, and the rest never run.
"""

from agents.environments.workflows.actions import AGENT_SETUP, Workflows
from agents.environments.workflows.tasks import Task, Unwrap, flatten, is_wanted, shared_env, source_of

__all__ = ["AGENT_SETUP", "Task", "Unwrap", "Workflows", "flatten", "is_wanted", "shared_env", "source_of"]
