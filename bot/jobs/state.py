"""What a thread remembers between turns, beyond the journals of its runs."""

from typing import Literal

from pydantic import BaseModel

from agents.journal import Outcome
from bot.config import Config
from bot.jobs.ci.memory import Memory, Mending
from bot.render import Publication
from bot.triggers.requests import Repo


class Destination(BaseModel):
    """The branch that a run's patch goes to."""

    base: str
    branch: str
    pull: int | None = None
    own: bool = True
    """Remend opens the pull request, or opened it."""
    from_fork: bool = False


class Move(BaseModel):
    """Somebody else took the code from the commit `before` to `after`."""

    before: str
    after: str
    baseline: str | None = None
    """The baseline for evidence from then on, if that changed."""


class Asker(BaseModel):
    """Somebody who is owed an answer: in a review thread, or else in the conversation."""

    feedback: str | None
    number: int
    thread: int | None = None


class Work(BaseModel):
    """One run's life on GitHub."""

    run: str
    number: int | None
    """The issue or pull request that has the live comment. None until a repair of a branch opens one."""
    config: Config
    destination: Destination
    delivery: Publication
    closes: int | None = None
    comment_id: int | None = None
    comment_url: str | None = None
    automatic: bool = False
    """No person asked for the request under way, so it draws on the daily cap."""
    offer: bool = False
    """The patch is offered as suggestions, and pushed only on `apply`."""
    closed: bool = False
    title: str = ""
    draft: bool = False
    """The title and draft state that Remend last gave its pull request. Others are a person's choice."""
    annotated: bool = False
    ci: Mending | None = None

    head: str
    """The last commit that was seen, or put, at the destination."""
    moves: list[Move] = []
    carried: dict[str, int] = {}
    """For each rebase step, how many of the moves its files include."""
    rebasing: str | None = None
    """The commit of the base branch that the next push must have as an ancestor."""
    published: Outcome | None = None
    published_step: str | None = None
    released: Outcome | None = None
    """The outcome of the patch that a person told it to apply."""

    due: bool = False
    """An ending has yet to be delivered."""
    deliveries: int = 0
    delivered: float = 0
    """The time of the last ending that was delivered."""
    askers: list[Asker] = []


class State(BaseModel):
    format: Literal[1] = 1
    installation_id: int
    repo: Repo
    works: list[Work] = []
    """The current one is last."""
    attempts: int = 0
    """Automatic work since a person last asked for any."""
    failures: int = 0
    """How many turns in a row had failed when this was stored. Only those since then got nowhere."""
    seen: list[str] = []
    """Comments and reviews that a run has been given."""
    ci: Memory = Memory()

    @property
    def pinned(self) -> bool:
        """A thread never expires while one of its pull requests is open."""
        return any(work.destination.pull and not work.closed for work in self.works)
