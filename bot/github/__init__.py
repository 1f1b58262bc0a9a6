"""The one GitHub client, and git over HTTP. GitHub's answers are in `bot.github.models`."""

from bot.github.api import RetryPolicy
from bot.github.app import GitHubApp
from bot.github.clone import Clone
from bot.github.errors import (
    BadCredentials,
    GitHubError,
    LostRace,
    MissingPermission,
    NoAccess,
    NotFound,
    PushRefused,
    RateLimited,
    Refused,
    RuleRefused,
    SignaturesWanted,
    Unavailable,
    WorkflowRefused,
)
from bot.github.identity import Identity
from bot.github.manifest import convert_manifest, load_manifest, missing_permissions, registration_url
from bot.github.repo import Repo

__all__ = [
    "BadCredentials",
    "Clone",
    "GitHubApp",
    "GitHubError",
    "Identity",
    "LostRace",
    "MissingPermission",
    "NoAccess",
    "NotFound",
    "PushRefused",
    "RateLimited",
    "Refused",
    "Repo",
    "RetryPolicy",
    "RuleRefused",
    "SignaturesWanted",
    "Unavailable",
    "WorkflowRefused",
    "convert_manifest",
    "load_manifest",
    "missing_permissions",
    "registration_url",
]
