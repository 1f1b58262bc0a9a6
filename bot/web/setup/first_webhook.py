"""Whether GitHub's first webhook has arrived, and if not, why."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from bot.github import GitHubApp, GitHubError
from bot.github.models import WebhookDelivery
from bot.monitoring.heartbeats import SeenWebhook, ServiceStatus
from bot.store import StoreDown


@dataclass(frozen=True)
class FirstWebhook:
    """The status of the App's first webhook: the first field that is set. With none, GitHub sent none."""

    arrived: SeenWebhook | None = None
    refused: SeenWebhook | None = None
    lost: WebhookDelivery | None = None  # GitHub sent it, and this server has not seen it.
    error: str = ""


def first_webhook(status: Callable[[], ServiceStatus], app: GitHubApp, since: float) -> FirstWebhook:
    """Report the webhook accepted or refused since the time `since`, or else GitHub's latest delivery.

    An error from GitHub or the store is returned in the result's `error`.
    """
    try:
        if seen := _seen(status(), since):
            return seen
        latest = next(iter(app.deliveries()), None)
        return _seen(status(), since) or FirstWebhook(lost=latest)  # It may have come while GitHub was asked.
    except GitHubError as error:
        return FirstWebhook(error=f"GitHub cannot be asked for its deliveries: {error}")
    except StoreDown:
        return FirstWebhook(error="The store is down, so no webhook can be kept")


def send_again(app: GitHubApp) -> None:
    """Ask GitHub to redeliver the App's latest webhook, ignoring any error from GitHub."""
    with suppress(GitHubError):  # The page that follows asks GitHub too, and says what is wrong.
        for latest in app.deliveries()[:1]:
            app.redeliver(latest.id)


def _seen(status: ServiceStatus, since: float) -> FirstWebhook | None:
    """Return the last accepted and refused webhooks since the time `since`, or None if there are none."""
    arrived, refused = (
        each if each and each.at >= since else None
        for each in (status.last_webhook, status.last_refused_webhook)
    )
    return FirstWebhook(arrived, refused) if arrived or refused else None
