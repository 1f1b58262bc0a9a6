"""Finds out how a repository is installed and tested, and does so in the sandbox."""

from agents.environments.config import Override, RepoConfig
from agents.environments.environment import Environment
from agents.environments.install.provisioning import Channel
from agents.environments.results import CaseResult, Problem, Result, Suite

__all__ = ["CaseResult", "Channel", "Environment", "Override", "Problem", "RepoConfig", "Result", "Suite"]
