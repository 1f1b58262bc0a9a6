"""The one GitHub client, and git over HTTP. Its answers are in `models`, and its failures in `errors`."""

from bot.github.api import RetryPolicy
from bot.github.app import GitHubApp
from bot.github.clone import Clone
from bot.github.errors import GitHubError
from bot.github.identity import Identity
from bot.github.manifest import load_manifest
from bot.github.repo import Repo

__all__ = ["Clone", "GitHubApp", "GitHubError", "Identity", "Repo", "RetryPolicy", "load_manifest"]
