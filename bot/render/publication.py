"""The state of a run's work on GitHub, which its journal does not record."""

from typing import Literal

from pydantic import BaseModel

from agents.journal import Run
from bot.lifecycle import Fate


class BaseConflict(BaseModel, frozen=True):
    """A pull request was found to conflict with `commit`, the tip of its base `branch`."""

    branch: str
    commit: str
    why_left: str = ""
    """Why Remend does not rebase it unasked, as a clause such as "it has been approved"."""
    ended_at: float | None = None
    """When it was found to be mergeable again, without a push by Remend."""


class IncomingRemark(BaseModel, frozen=True):
    """A writer's remark that is still in the inbox, because the run is in the middle of a step."""

    item: int
    author: str
    text: str


class DeliveryState(BaseModel, frozen=True):
    """What has become of a run's work on GitHub. The view of a run is made from this and the journal."""

    pull: int | None = None
    own: bool = True
    """True if Remend opened the pull request."""
    closed_as: Literal["merged", "closed"] | None = None
    commit: str | None = None
    fate: Fate | None = None
    """What was done with the run's latest patch, such as pushed or held back."""
    reason: str = ""
    """Why it was refused or only suggested, as a sentence."""
    ci: str = ""
    """The commit's CI result, as a sentence. If it is empty, a stock sentence for `ci_state` is shown."""
    ci_state: Literal["waiting", "green", "red"] | None = None
    notes: list[str] = []
    conflict: BaseConflict | None = None
    incoming: list[IncomingRemark] = []

    @property
    def mention(self) -> str:
        """The prefix of a command to Remend: `/remend` here, and the App's @-mention in `Publication`."""
        return "/remend"

    def command(self, words: str) -> str:
        """Format a command as the user would write it, in a code span, such as `/remend apply`."""
        return f"`{self.mention} {words}`"

    @property
    def closed(self) -> bool:
        """True if the pull request is closed or merged."""
        return self.closed_as is not None

    @property
    def reporting(self) -> bool:
        """Always False here. A subclass returns True while the run's latest result is being published.

        During that time `fate` may still be an earlier patch's.
        """
        return False


class Publication(DeliveryState, frozen=True):
    """A `DeliveryState` with what a GitHub comment also needs: the App's name and the run's page."""

    slug: str
    page: str | None = None
    answered_apart: bool = False
    """An agent's reply gets a comment of its own, which notifies people, so the live one leaves it out."""

    @property
    def mention(self) -> str:
        """The App's @-mention, with which a command starts."""
        return f"@{self.slug}"


def page_url(run: Run, public_url: str | None, private_pages: bool) -> str | None:
    """The URL of a run's web page, with its token.

    None if the server has no public URL, or if the run is private and `private_pages` is off.
    """
    if not public_url or (run.task.private and not private_pages):
        return None
    return f"{public_url.rstrip('/')}/runs/{run.id}?token={run.task.token}"
