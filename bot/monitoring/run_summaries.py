"""What a list shows of a run. It is stored with each change to the run, so that a list reads no journal."""

import time
from collections import defaultdict
from itertools import groupby

from pydantic import BaseModel

from agents.journal import Outcome, Run, Usage, spent
from agents.text import to_json
from bot import lifecycle
from bot.render.publication import DeliveryState
from bot.render.run_kinds import view_of
from bot.render.safe_text import clean, shorten
from bot.render.status import RunStatus
from bot.store import RunRow

WORKING = "working"
"""What a run is listed under until it has an outcome."""
MAX_TITLE = 120


class GitHubDelivery(DeliveryState, frozen=True):
    """What became of a run on GitHub, with the repository, issue and URLs that a page links to."""

    repository: str
    repository_url: str
    state: lifecycle.State
    number: int | None = None  # The issue or pull request that has the run's comment.
    comment_url: str | None = None
    branch: str = ""
    pushed_outcome: Outcome | None = None

    @property
    def closed(self) -> bool:
        """True if the pull request is closed or merged, or the run's lifecycle state is closed."""
        return super().closed or self.state == lifecycle.CLOSED

    @property
    def reporting(self) -> bool:
        """True while the run's latest result is being published to GitHub."""
        return self.state == lifecycle.REPORTING

    @property
    def issue(self) -> int | None:
        """The number of the issue that has the run's comment. None if that is on its pull request."""
        return self.number if self.number != self.pull else None

    @property
    def issue_url(self) -> str | None:
        """The URL of the run's issue, or None if it has none."""
        return f"{self.repository_url}/issues/{self.issue}" if self.issue else None

    @property
    def pull_url(self) -> str | None:
        """The URL of the run's pull request, or None if it has none."""
        return f"{self.repository_url}/pull/{self.pull}" if self.pull else None


class RunSummary(BaseModel, frozen=True):
    """One row of the list of runs."""

    run: str
    title: str
    repository: str  # For a run from a terminal, its folder.
    started: float
    updated: float  # With this, every change to the journal changes the summary.
    outcome: Outcome | None
    cost_usd: float
    unpriced_calls: int
    github: GitHubDelivery | None
    status: RunStatus | None = None  # An older row may have none.


def run_row(run: Run, github: GitHubDelivery | None = None) -> RunRow:
    """Build a run's stored row for the run list: its summary, and its share of the dashboard's counters."""
    usage, counts = Usage(), defaultdict[str, float](float)
    for day, entries in groupby(run.entries, lambda entry: day_of(entry.at)):
        that_day = spent(entries)
        usage += that_day
        counts[spending_count(day)] += that_day.cost_usd
    if github and github.own and github.closed_as and github.pushed_outcome:
        counts[pull_count(github.closed_as, github.pushed_outcome)] = 1
    view = view_of(run, github)
    summary = RunSummary(
        run=run.id,
        title=shorten(view.title, MAX_TITLE),
        repository=github.repository if github else clean(run.task.source),
        started=run.task.at,
        updated=run.entries[-1].at,
        outcome=run.outcome,
        cost_usd=usage.cost_usd,
        unpriced_calls=usage.unpriced_calls,
        github=github,
        status=view.status,
    )
    outcome = summary.outcome or WORKING
    return RunRow(run.id, summary.started, summary.repository, outcome, dict(counts), to_json(summary))


def day_of(moment: float) -> str:
    """The UTC date of a Unix time, as `YYYY-MM-DD`."""
    return time.strftime("%Y-%m-%d", time.gmtime(moment))


def spending_count(day: str) -> str:
    """The name of the store's counter for one day's spending."""
    return f"cost:{day}"


def pull_count(closed_as: str, outcome: str) -> str:
    """The name of the store's counter for merged, or closed, pull requests whose patch had this outcome."""
    return f"pulls:{closed_as}:{outcome}"
