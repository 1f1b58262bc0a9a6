"""What a job knows of a run beyond its journal."""

from typing import Literal

from pydantic import BaseModel

from agents.journal import Run


class Publication(BaseModel, frozen=True):
    slug: str
    page: str | None = None
    pull: int | None = None
    commit: str | None = None
    patch: Literal["published", "proposed", "held", "suggested", "refused"] | None = None
    """What became of the run's latest patch. It is `held` when it is too weak to push unasked."""
    reason: str = ""
    """Why it was refused or only suggested, as a sentence."""
    ci: str = ""
    """What CI made of the commit, as a sentence. Without one, `ci_state` speaks."""
    ci_state: Literal["waiting", "green", "red"] | None = None
    notes: list[str] = []
    answered_apart: bool = False
    """An agent's reply gets a comment of its own, which notifies people, so the live one leaves it out."""


def page_url(run: Run, public_url: str | None, private_pages: bool) -> str | None:
    """The address of the run's page, if it has one."""
    if not public_url or (run.task.private and not private_pages):
        return None
    return f"{public_url.rstrip('/')}/runs/{run.id}?token={run.task.token}"
