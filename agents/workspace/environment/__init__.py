"""Finds out how a repository is installed and tested, and does so in the sandbox."""

from agents.workspace.environment.config import Recipe
from agents.workspace.environment.environment import Environment
from agents.workspace.environment.results import Case, Problem, Result, Suite

__all__ = ["Case", "Environment", "Problem", "Recipe", "Result", "Suite"]
