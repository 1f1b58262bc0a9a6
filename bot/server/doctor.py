"""The checks behind `remend doctor`. Each one uses the real thing, and changes nothing."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from typing import Literal

from agents.errors import InputError
from agents.journal import Message
from agents.model import MissingPackage, Model, ModelError, ModelReply
from agents.sandbox import SandboxError
from agents.text.redaction import Redactor
from agents.workspace.git import require_git
from bot.config.assembly import make_models, make_sandbox
from bot.config.credentials import has_app, webhook_url
from bot.config.settings import Settings
from bot.github import GitHubApp, GitHubError, RetryPolicy, load_manifest
from bot.github.errors import BadCredentials
from bot.github.manifest import missing_permissions
from bot.github.models import App, WebhookDelivery
from bot.server import connect
from bot.store import SQLITE_FILE, StoreDown, open_store
from bot.store.redis import RedisStore

MODEL_SECONDS = 120
TOOLCHAINS = ("python3", "node", "go", "cargo", "java", "cc")
RETIRING_DAYS = 120
PROBE = {
    "type": "function",
    "function": {
        "name": "reply",
        "description": "Answer the user.",
        "parameters": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
    },
}


@dataclass(frozen=True)
class DoctorResult:
    """One line of the report: the part that was checked, what was found, and how to fix it."""

    level: Literal["ok", "warn", "fail"]
    part: str
    found: str
    advice: str = ""  # What the operator should do about it.


def examine(settings: Settings, redactor: Redactor) -> Iterator[DoctorResult]:
    """Run all of the doctor's checks, on the store, git, sandbox, models and App, and yield results."""
    checks: dict[str, Callable[[], Iterator[DoctorResult]]] = {
        "store": lambda: check_store(settings),
        "git": check_git,
        "sandbox": lambda: check_sandbox(settings),
        "model": lambda: check_models(settings),
        "app": lambda: check_app(settings, redactor),
    }
    for part, check in checks.items():
        try:
            yield from check()
        except (InputError, SandboxError) as error:
            yield DoctorResult("fail", part, str(error))


def check_store(settings: Settings) -> Iterator[DoctorResult]:
    """Check that the store answers, and warn of Redis settings that can lose work."""
    with closing(open_store(settings.data_dir, settings.redis_url)) as store:
        try:
            store.ping()
            backlog = store.backlog()
            redis = store.settings() if isinstance(store, RedisStore) else {}
        except StoreDown as error:
            next_step = (
                "Start Redis, or correct REMEND_REDIS_URL." if settings.redis_url else "Check the disk."
            )
            yield DoctorResult("fail", "store", str(error), next_step)
            return
    place = "Redis" if settings.redis_url else f"SQLite at {settings.data_dir / SQLITE_FILE}"
    yield DoctorResult("ok", "store", f"{place}; requests waiting: {backlog.items}")
    if redis.get("aof_enabled") == "0":
        found = "Redis keeps no append-only file, so a restart loses work"
        yield DoctorResult("warn", "store", found, "Start it with `--appendonly yes --appendfsync always`.")
    if redis.get("maxmemory_policy", "").startswith("allkeys"):
        found = "Redis may evict runs when its memory is full"
        yield DoctorResult("warn", "store", found, "Start it with `--maxmemory-policy noeviction`.")


def check_git() -> Iterator[DoctorResult]:
    """Yield git's version. Raises InputError if git is missing or too old."""
    yield DoctorResult("ok", "git", f"version {require_git()}")


def check_sandbox(settings: Settings) -> Iterator[DoctorResult]:
    """Check that the sandbox is on and can run a command, and list the toolchains that it sees."""
    sandbox = make_sandbox(settings)
    if not sandbox.isolated:
        found = "it is off, so a repository's code runs with this user's rights"
        yield DoctorResult("warn", "sandbox", found, "Unset REMEND_NO_SANDBOX.")
    elif sandbox.problem:
        yield DoctorResult("fail", "sandbox", "no test can run, so no fix can be verified", sandbox.problem)
    elif (finished := sandbox.run("true", seconds=60)).exit_code:
        yield DoctorResult("fail", "sandbox", f"a trial command failed: {finished.output}")
    else:
        toolchains = ", ".join(filter(sandbox.which, TOOLCHAINS)) or "no toolchain"
        yield DoctorResult("ok", "sandbox", f"bubblewrap ran a command; it sees {toolchains}")


def check_models(settings: Settings) -> Iterator[DoctorResult]:
    """Make trial calls to each configured model, and warn of any that is retired or soon will be."""
    models = make_models(settings)
    for name in dict.fromkeys([models.default, *models.by_agent.values()]):
        yield from check_model(model := Model(name, models))
        if model.retires and (days := (model.retires - date.today()).days) < RETIRING_DAYS:
            found = f"{name} {'is to be' if days > 0 else 'was'} retired on {model.retires}"
            yield DoctorResult("warn", "model", found, "Name a current model.")


def check_model(model: Model) -> Iterator[DoctorResult]:
    """Check that a model can make a tool call and take a second turn, and yield the results.

    Some providers fail only when their own reply is sent back to them.
    """
    messages: list[Message] = [
        {"role": "system", "content": "You answer only by calling a tool."},
        {"role": "user", "content": 'Call the tool `reply` with the text "ready".'},
    ]
    next_step = "Check REMEND_MODEL, REMEND_MODEL_BASE_URL and REMEND_MODEL_API_KEY."
    turn = ""
    try:
        first = model.complete(messages, [PROBE], threading.Event(), MODEL_SECONDS)
        if not first.calls:
            found = f"{model.name} answered, but made no tool call"
            yield DoctorResult(
                "fail", "model", found, "Choose a model with native tool calls, and turn them on."
            )
            return
        turn = "after a tool call, "
        result = 'Now call it with the text "done".'
        results = [{"role": "tool", "tool_call_id": call.id, "content": result} for call in first.calls]
        second = model.complete(
            [*messages, first.message, *results], [PROBE], threading.Event(), MODEL_SECONDS
        )
    except ModelError as error:
        if isinstance(error, MissingPackage):
            next_step = error.next_step
        yield DoctorResult("fail", "model", f"{turn}{error}", next_step)
    except TimeoutError:
        found = f"{turn}{model.name} gave no answer in {MODEL_SECONDS} s"
        yield DoctorResult("fail", "model", found, "Check REMEND_MODEL_BASE_URL.")
    else:
        yield from describe_model(model, first, second)


def describe_model(model: Model, first: ModelReply, second: ModelReply) -> Iterator[DoctorResult]:
    """Yield a working model's speed, effort and context window, and warn of ineffective settings."""
    seconds = first.usage.seconds + second.usage.seconds
    effort = f"effort {second.effort}" if second.effort else "its own default effort"
    found = f"{model.name} took two turns in {seconds:.1f} s, at {effort}, with a window of {model.window:,}"
    if first.usage.unpriced_calls:
        found += "; its price is unknown, so only tokens limit a run (see REMEND_MODEL_UNDERLYING)"
    yield DoctorResult("ok", "model", found)
    if model.options.effort not in (None, second.effort):
        found = f"{model.name} does not take the effort {model.options.effort}"
        yield DoctorResult("warn", "model", found, "Change or unset REMEND_MODEL_EFFORT.")
    if model.deployment.underlying and not model.deployment.listed_as:
        found = f"LiteLLM does not list {model.deployment.underlying}"
        yield DoctorResult("warn", "model", found, "Check its spelling in REMEND_MODEL_UNDERLYING.")


def check_app(settings: Settings, redactor: Redactor) -> Iterator[DoctorResult]:
    """Check the GitHub App's credentials, permissions, installations and webhook."""
    if not has_app(settings):
        next_step = "Run `remend serve`, and open the link that it prints. `remend fix` works without one."
        yield DoctorResult("fail", "app", "no GitHub App is set up", next_step)
        return
    with closing(connect(settings, redactor, RetryPolicy(timeout=10, backoff=0.2))) as app:
        try:
            info = app.info()
            yield DoctorResult("ok", "app", f"@{info.slug}, {info.html_url}")
            yield check_permissions(info, settings_page(app, info))
            yield from check_installations(app, info, settings)
            yield check_webhook(app, settings)
        except BadCredentials as error:
            next_step = "REMEND_APP_ID and REMEND_PRIVATE_KEY_FILE must be those of one App."
            yield DoctorResult("fail", "app", str(error), next_step)
        except GitHubError as error:
            next_step = "Check REMEND_APP_ID, REMEND_GITHUB_API_URL and the network."
            yield DoctorResult("fail", "app", str(error), next_step)


def settings_page(app: GitHubApp, info: App) -> str:
    """Return the URL of the App's settings page on GitHub."""
    owner = f"/organizations/{info.owner.login}" if info.owner.type == "Organization" else ""
    return f"{app.web_url}{owner}/settings/apps/{info.slug}"


def check_permissions(info: App, page: str) -> DoctorResult:
    """Check that the App has the manifest's permissions and events. `page` is its settings URL."""
    events = [f"the event {name}" for name in load_manifest()["default_events"] if name not in info.events]
    # An App that may write checks gets their events without asking.
    lacking = [x for x in missing_permissions(info.permissions) + events if x != "the event check_run"]
    if lacking:
        found = f"the App lacks {', '.join(lacking)}"
        return DoctorResult(_severity(lacking), "permissions", found, f"Add them at {page}/permissions")
    return DoctorResult("ok", "permissions", "the App has all the permissions and events that it needs")


def _severity(lacking: list[str]) -> Literal["warn", "fail"]:
    """Return "warn" if all that is lacking is needed only for merge queues, and otherwise "fail"."""
    return "warn" if set(lacking) <= {"merge_queues: read", "the event merge_group"} else "fail"


def check_installations(app: GitHubApp, info: App, settings: Settings) -> Iterator[DoctorResult]:
    """Check that the App is installed, and each installation allowed, active and permitted."""
    installations = app.installations()
    if not installations:
        next_step = f"Install it at {info.html_url}/installations/new"
        yield DoctorResult("fail", "installed", "the App is installed nowhere", next_step)
    for installation in installations:
        account, page = installation.account.login, installation.html_url
        if not settings.allows(account):
            found = f"on {account}, whose requests are ignored"
            yield DoctorResult("warn", "installed", found, "To serve it, add it to REMEND_ALLOWED_ACCOUNTS.")
        elif installation.suspended_at:
            yield DoctorResult("fail", "installed", f"on {account}, but suspended", f"Unsuspend it at {page}")
        elif lacking := missing_permissions(installation.permissions):
            found = f"on {account}, without {', '.join(lacking)}"
            yield DoctorResult(
                _severity(lacking), "installed", found, f"Accept the App's new permissions at {page}"
            )
        else:
            yield DoctorResult("ok", "installed", f"on {account}")


def check_webhook(app: GitHubApp, settings: Settings) -> DoctorResult:
    """Check that the App's webhook points at this server, and that its latest delivery arrived."""
    url = app.hook().url
    if not url or (settings.public_url and url != webhook_url(settings.public_url)):
        found = f"it points at {url or 'nothing'}"
        return DoctorResult(
            "fail", "webhook", found, "Start `remend serve`: it points it at REMEND_PUBLIC_URL."
        )
    deliveries = app.deliveries()
    if not deliveries:
        found = f"GitHub has sent nothing to {url} lately"
        return DoctorResult("warn", "webhook", found, "Comment `/remend help` on an issue, and check again.")
    return check_delivery(deliveries[0], url)


def check_delivery(latest: WebhookDelivery, url: str) -> DoctorResult:
    """Report whether the latest webhook delivery got a 2xx answer, with advice if it did not."""
    status = latest.status_code
    if 200 <= status < 300:
        return DoctorResult("ok", "webhook", f"GitHub's latest delivery reached {url}")
    found = f"GitHub's latest delivery to {url} got {status or 'no answer'}"
    if status == 401:
        return DoctorResult(
            "fail", "webhook", found, "Give REMEND_WEBHOOK_SECRET and the App the same secret."
        )
    next_step = "Check that the server and its tunnel or proxy run. On starting, it asks for what it missed."
    return DoctorResult("fail", "webhook", found, next_step)
