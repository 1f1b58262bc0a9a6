"""The App, its installation and webhook; users and repositories."""

import re
from datetime import UTC, datetime

from bot.demo.github.hub import MAINTAINER
from bot.demo.github.repos import FakeRepo, Host
from bot.demo.github.rest.routes import by_id, route
from bot.demo.loopback_http import HttpReply, HttpRequest, Json, not_found


@route("GET /app", "jwt")
def app(hub: Host, request: HttpRequest) -> Json:
    """Return the App's details, with its permissions and events."""
    grants = {"permissions": hub.manifest["default_permissions"], "events": hub.manifest["default_events"]}
    return hub.app(hub.slug) | grants | {"owner": hub.user(MAINTAINER)}


@route("POST /app-manifests/*/conversions", "nothing")
def convert(hub: Host, request: HttpRequest, code: str) -> Json:
    """Exchange a one-time manifest code for the App's credentials, and adopt that manifest's settings."""
    if code not in hub.registrations:
        raise not_found()
    hub.manifest = {"default_permissions": {}, "default_events": []} | hub.registrations.pop(code)
    hub.slug = re.sub(r"[^a-z0-9]+", "-", hub.manifest.get("name", hub.slug).lower()).strip("-")
    hub.permissions = dict(hub.manifest["default_permissions"])
    hub.webhooks.url = hub.manifest["hook_attributes"]["url"]
    client = {"client_id": f"Iv1.{hub.app_id}", "client_secret": "unused"}
    return app(hub, request) | client | {"pem": hub.private_key, "webhook_secret": hub.webhooks.secret}


def _installation(hub: Host) -> Json:
    """Return the JSON of the App's one installation."""
    owner = next((repo.owner for repo in hub.repos.values()), MAINTAINER)
    return {
        "id": hub.installation_id,
        "account": hub.user(owner),
        "permissions": dict(hub.permissions),
        "html_url": f"{hub.url}/settings/installations/{hub.installation_id}",
        "suspended_at": None,
    }


@route("GET /app/installations", "jwt")
def installations(hub: Host, request: HttpRequest) -> HttpReply:
    """List the App's installations, of which there is one."""
    return request.page([_installation(hub)])


@route("GET ~/installation", "jwt")
def installation_of(hub: Host, request: HttpRequest, full_name: str) -> Json:
    """Return the App's installation on a repository, or 404 for a fork or an unknown one."""
    if (repo := hub.repos.get(full_name.lower())) and not repo.parent:
        return _installation(hub)
    raise not_found()


@route("POST /app/installations/#/access_tokens", "jwt")
def new_token(hub: Host, request: HttpRequest, installation_id: str) -> Json:
    """Issue an access token for the installation, with its expiry and permissions."""
    if int(installation_id) != hub.installation_id:
        raise not_found()
    token = hub.new_token()
    expiry = f"{datetime.fromtimestamp(hub.tokens[token], UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {"token": token, "expires_at": expiry, "permissions": dict(hub.permissions)}


@route("GET /app/hook/config", "jwt")
@route("PATCH /app/hook/config", "jwt")
def hook(hub: Host, request: HttpRequest) -> Json:
    """Return the App's webhook configuration, after applying any new URL or secret in the request."""
    hub.webhooks.url = request.json.get("url", hub.webhooks.url)
    hub.webhooks.secret = request.json.get("secret", hub.webhooks.secret)
    return {"url": hub.webhooks.url, "content_type": "json", "secret": "********", "insecure_ssl": "0"}


@route("GET /app/hook/deliveries", "jwt")
def deliveries(hub: Host, request: HttpRequest) -> HttpReply:
    """List a page of the App's webhook deliveries, newest first."""
    return request.page([delivery.json() for delivery in hub.webhooks.deliveries[::-1]], cursor="cursor")


@route("POST /app/hook/deliveries/#/attempts", "jwt")
def redeliver(hub: Host, request: HttpRequest, delivery_id: str) -> HttpReply:
    """Send a past webhook delivery again, and answer 202."""
    hub.webhooks.redeliver(by_id(hub.webhooks.deliveries, delivery_id))
    return HttpReply(202, {})


@route("GET /users/*", "token")
def user(hub: Host, request: HttpRequest, login: str) -> Json | None:
    """Return the account with this login. Every login exists."""
    return hub.user(login)


@route("GET ~", "metadata")
def repository(repo: FakeRepo, request: HttpRequest) -> Json:
    """Return the repository's JSON."""
    return repo.json()


@route("GET /repositories/#", "token")
def repository_by_id(hub: Host, request: HttpRequest, repo_id: str) -> Json:
    """Return the JSON of the repository with this numeric id, or 404."""
    return by_id(hub.repos.values(), repo_id).json()


@route("GET ~/collaborators/*/permission", "metadata")
def permission(repo: FakeRepo, request: HttpRequest, login: str) -> Json:
    """Return a user's role and permission level in the repository."""
    role = repo.access.get(login, "none" if repo.private else "read")
    level = {"maintain": "write", "triage": "read"}.get(role, role)
    return {"permission": level, "role_name": role, "user": repo.hub.user(login)}


@route("GET ~/rules/branches/*", "metadata")
def rules(repo: FakeRepo, request: HttpRequest, branch: str) -> HttpReply:
    """List a page of the rules that apply to a branch."""
    return request.page([{"type": rule, "ruleset_id": ruleset.id} for ruleset, rule in repo.rules(branch)])


@route("GET ~/rulesets/#", "metadata")
def ruleset(repo: FakeRepo, request: HttpRequest, ruleset_id: str) -> Json:
    """Return a ruleset's id, name and enforcement, or 404."""
    return {"id": int(ruleset_id), "name": by_id(repo.rulesets, ruleset_id).name, "enforcement": "active"}
