"""Reads a thread's state as stored in format 1. It is next stored in the current format."""

from typing import Any

from agents.journal import Run
from bot.lifecycle import AWAITING_APPLY, CLOSED, IDLE, REPORTING, WORKING
from bot.store import Store


def upgrade(state: dict[str, Any], store: Store) -> dict[str, Any]:
    repairs = {claim["thread"].partition("#")[2]: claim["failures"] for claim in state["ci"]["claims"]}
    runs = [_record(work, Run.load(store.journal(work["run"]))) for work in state["works"]]
    return state | {"format": 2, "runs": runs, "ci": state["ci"] | {"repairs": repairs}}


def _record(work: dict[str, Any], run: Run) -> dict[str, Any]:
    """Fields that kept their name are passed on, and those that a model does not know are ignored."""
    shown = work["delivery"]
    at_rest = CLOSED if work["closed"] else IDLE if shown["patch"] in (None, "published") else AWAITING_APPLY

    def revision(outcome: str | None, step: str | None, commit: str | None = None) -> object:
        return outcome and {"step": step, "proven": outcome != "unverified", "commit": commit}

    return {
        **work,
        **work["destination"],
        "state": REPORTING if work["due"] else WORKING if run.busy else at_rest,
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
