"""Registering the App from app-manifest.yml."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import yaml

from bot.github.api import API_URL, Api, Connection, Credentials, RetryPolicy, web_url
from bot.github.models import Registration

LEVELS = ("none", "read", "write", "admin")


def load_manifest() -> dict[str, Any]:
    """Read and parse app-manifest.yml, which lists the App's permissions and events."""
    # The wheel holds the file beside this module; a checkout holds it at its root.
    here = Path(__file__).parent
    path = here / "app-manifest.yml"
    if not path.exists():
        path = here.parents[1] / "app-manifest.yml"
    manifest: dict[str, Any] = yaml.safe_load(path.read_bytes())
    return manifest


def missing_permissions(granted: Mapping[str, str]) -> list[str]:
    """List the manifest's permissions that are not `granted`, each like `checks: write`."""
    return [
        f"{name}: {level}"
        for name, level in load_manifest()["default_permissions"].items()
        if LEVELS.index(granted.get(name, "none")) < LEVELS.index(level)
    ]


def apps_url(api_url: str, organization: str = "") -> str:
    """The settings page that lists the Apps of an organisation, or of the user."""
    owner = f"/organizations/{quote(organization, safe='')}" if organization else ""
    return f"{web_url(api_url)}{owner}/settings/apps"


def registration_url(api_url: str, state: str, organization: str = "") -> str:
    """Return the GitHub URL that registers a new App from a manifest.

    The browser posts a form there, whose one field, `manifest`, holds the manifest as JSON.
    """
    return f"{apps_url(api_url, organization)}/new?{urlencode({'state': state})}"


def convert_manifest(code: str, api_url: str = API_URL) -> Registration:
    """Exchange the code from GitHub's registration redirect for the new App and its credentials.

    A code works once, so store the result before anything else.
    """
    api = Api(Connection(api_url, RetryPolicy()), Credentials())
    with api.connection.client:
        return api.create(Registration, lambda: api.rest.apps.create_from_manifest(quote(code, safe="")))
