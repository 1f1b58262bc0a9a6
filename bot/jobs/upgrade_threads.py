"""Upgrades threads that were stored in format 1: their keys at start-up, and their state when it is read."""

import json
from typing import Any

import structlog

from agents.journal import Run
from bot.github import GitHubApp
from bot.github.errors import FINAL
from bot.github.models import RepositoryInfo
from bot.lifecycle import AWAITING_APPLY, CLOSED, IDLE, REPORTING, WORKING
from bot.store import Store


def key_by_id(store: Store, app: GitHubApp) -> None:
    """Move format 1 threads, and today's spending, from their repository's name to its id.

    GitHub is asked for each id. The threads of one repository move in one transaction.
    """
    threads: dict[str, list[str]] = {}
    for thread in store.named_threads():
        threads.setdefault(thread.partition("#")[0], []).append(thread)
    found: dict[str, RepositoryInfo] = {}
    for name, keys in threads.items():
        installation_id = _installation_id(store, keys)
        if installation_id is None:
            continue
        try:
            _, found[name] = app.locate(installation_id, name, None)
        except FINAL as error:
            structlog.get_logger().warning("threads keep their old key", repository=name, cause=str(error))
    # A renamed repository may have threads under two names. Those under its present one go first.
    for name, info in sorted(found.items(), key=lambda pair: pair[0] != pair[1].full_name):
        key = str(info.id)
        store.spend(key, max(store.spent(name) - store.spent(key), 0))
        store.rename({thread: key + thread.removeprefix(name) for thread in threads[name]})


def _installation_id(store: Store, threads: list[str]) -> int | None:
    """Return the installation id in the first of the threads that has a state or an inbox item."""
    for thread in threads:
        text = store.state(thread) or next((item.body for item in store.inbox(thread)), "")
        if text:
            return int(json.loads(text)["installation_id"])
    return None


def upgrade(state: dict[str, Any], store: Store) -> dict[str, Any]:
    """Convert a thread's state from format 1 to format 2."""
    repairs = {claim["thread"].partition("#")[2]: claim["failures"] for claim in state["ci"]["claims"]}
    runs = [_record(work, Run.load(store.journal(work["run"]))) for work in state["works"]]
    return state | {"format": 2, "runs": runs, "ci": state["ci"] | {"repairs": repairs}}


def _record(work: dict[str, Any], run: Run) -> dict[str, Any]:
    """Convert a format 1 `work` entry to the fields of a RunRecord.

    Fields that kept their name are passed on, and those that a model does not know are ignored.
    """
    shown = work["delivery"]
    if work["due"]:
        state = REPORTING
    elif run.busy:
        state = WORKING
    elif work["closed"]:
        state = CLOSED
    else:
        state = IDLE if shown["patch"] in (None, "published") else AWAITING_APPLY

    def revision(outcome: str | None, step: str | None, commit: str | None = None) -> object:
        """Return the fields of a Revision for a format 1 outcome, or nothing if it is empty."""
        return outcome and {"step": step, "proven": outcome != "unverified", "commit": commit}

    return {
        **work,
        **work["destination"],
        "state": state,
        "askers": [asker | {"reply_to": asker["thread"]} for asker in work["askers"]],
        "fate": shown["patch"],
        "reason": shown["reason"],
        "pushed": revision(work["published"], work["published_step"], shown["commit"]),
        "applied": revision(work["released"], run.head),
        "reports": work["deliveries"],
        "reported_at": work["delivered"],
        "destination": work | work["destination"],
        "comment": shown | {"number": work["number"], "id": work["comment_id"], "url": work["comment_url"]},
        "text": work,
        "ci": work["ci"] and work["ci"] | {"suggest": work["offer"]},
    }
