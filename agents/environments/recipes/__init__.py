"""Reads the recipes that a repository already has: its workflows, and the task runners that they start.

All of it is data. Each ecosystem picks from these calls the few kinds that it knows, and the rest never run.
"""

from agents.environments.recipes.tasks import Task, Unwrap, flatten, is_wanted, shared_env, source_of
from agents.environments.recipes.workflows import AGENT_SETUP, Workflows

__all__ = ["AGENT_SETUP", "Task", "Unwrap", "Workflows", "flatten", "is_wanted", "shared_env", "source_of"]
