"""The pages that a person passes through to register the App from a manifest and install it."""

import json
import re
import secrets
from html import escape
from urllib.parse import urlencode

from bot.demo.github.hub import Hub
from bot.demo.loopback_http import HttpReply, HttpRequest, Json, invalid, not_found

FIELDS = {
    *("name", "url", "description", "hook_attributes", "redirect_url", "callback_urls", "setup_url"),
    *("setup_on_update", "public", "default_events", "default_permissions", "request_oauth_on_install"),
}


def serve_page(hub: Hub, request: HttpRequest) -> HttpReply:
    """Answer a request for a GitHub web page: App registration, installation or a hosted file.

    Confirming a registration stores its manifest under a new code, and installing sends the `installation`
    webhook. Any other request raises a 404 refusal.
    """
    line = f"{request.method} {request.path}"
    if re.fullmatch(r"POST (/organizations/[^/]+)?/settings/apps/new", line):
        manifest = _manifest(request)
        fields = {"manifest": json.dumps(manifest), "state": request.query.get("state", "")}
        return _form("/settings/apps", "Create GitHub App", fields)
    if line == "POST /settings/apps":
        manifest, code = _manifest(request), secrets.token_hex(20)
        hub.registrations[code] = manifest
        return _redirect(manifest["redirect_url"], code=code, state=request.form.get("state", ""))
    if line == f"GET /apps/{hub.slug}/installations/new":
        return _form(request.path, "Install", {})
    if line == f"POST /apps/{hub.slug}/installations/new":
        hub.webhooks.send("installation", {"action": "created", "installation": {"id": hub.installation_id}})
        if setup_url := hub.manifest.get("setup_url"):
            return _redirect(setup_url, installation_id=hub.installation_id, setup_action="install")
        return _page("Installed", "")
    if request.method == "GET" and request.path in hub.files:
        return hub.files[request.path]
    raise not_found()


def _manifest(request: HttpRequest) -> Json:
    """Return the App manifest in a submitted form. Raises a 422 refusal if GitHub would reject it."""
    try:
        manifest = dict(json.loads(request.form["manifest"]))
    except (KeyError, ValueError, TypeError):
        raise invalid("manifest must be a JSON object") from None
    if unknown := manifest.keys() - FIELDS:
        raise invalid(f"{', '.join(sorted(unknown))} is not a permitted key")
    if not (
        manifest.get("url")
        and manifest.get("redirect_url")
        and manifest.get("hook_attributes", {}).get("url")
    ):
        raise invalid("url, redirect_url and hook_attributes.url must be supplied")
    if len(manifest.get("name", "")) > 34:
        raise invalid("Name cannot be longer than 34 characters")
    return manifest


def _redirect(url: str, **query: object) -> HttpReply:
    """Return a 302 redirect to `url` with these query parameters added."""
    return HttpReply(302, b"", {"Location": f"{url}{'&' if '?' in url else '?'}{urlencode(query)}"})


def _form(action: str, button: str, fields: dict[str, str]) -> HttpReply:
    """Return an HTML page with one button that posts hidden `fields` to `action`."""
    inputs = "".join(f'<input type="hidden" name="{k}" value="{escape(v)}">' for k, v in fields.items())
    return _page(button, f'<form method="post" action="{action}">{inputs}<button>{button}</button></form>')


def _page(title: str, content: str) -> HttpReply:
    """Return a minimal HTML page with this title and content."""
    page = f"<!doctype html><title>{title}</title><h1>GitHub stand-in</h1><p>{title}</p>{content}"
    return HttpReply(200, page.encode(), {"Content-Type": "text/html; charset=utf-8"})
