"""The GitHub client: the REST API and git over HTTP. See `models` for responses, `errors` for failures."""

from bot.github.api import RetryPolicy
from bot.github.app import GitHubApp
from bot.github.clone import Clone
from bot.github.errors import GitHubError
from bot.github.identity import Identity
from bot.github.manifest import load_manifest
from bot.github.repo import Repo

__all__ = ["Clone", "GitHubApp", "GitHubError", "Identity", "Repo", "RetryPolicy", "load_manifest"]
