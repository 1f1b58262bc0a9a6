"""What a thread remembers, beyond the journals of its runs. A thread is an issue with its pull requests."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field, field_serializer

from agents.evidence.record import Evidence
from agents.journal import Ending, Run, Usage
from bot.config.remend_yml import Config
from bot.github.models import WorkflowRun
from bot.lifecycle import CLOSED, Goal, Lifecycle
from bot.monitoring.run_summaries import GitHubDelivery
from bot.render.publication import BaseConflict, DeliveryState, IncomingRemark
from bot.triggers.requests import RepoRef
from bot.triggers.routes import RoutingResult

MAX_REMEMBERED = 100


class Move(BaseModel):
    """Somebody else took the code from the commit `before` to `after`."""

    before: str
    after: str
    baseline: str | None = None  # The baseline for evidence from then on, if that changed.


class Pin(BaseModel, frozen=True):
    """A pull request's head and base, as the writer of a command saw them."""

    pull: int
    head: str | None  # None if it changed at about that time, and the earlier head is not known.
    base_ref: str
    base_sha: str


class HeadChange(BaseModel, frozen=True):
    """A webhook's report that a pull request was opened or pushed to."""

    pull: int
    before: str
    after: str
    pushed_at: datetime | None  # By GitHub's clock.
    received: float  # By Remend's.


class Destination(BaseModel):
    """The branch that a run's patch goes to, and what others have done to it."""

    base: str
    branch: str = ""  # Remend names its own when it first pushes.
    from_fork: bool = False
    head: str  # The last commit that was seen, or put, there.
    moves: list[Move] = []
    pushes: dict[str, str] = {}  # Remend's own pushes: the new head, by the head that it replaced.
    carried: dict[str, int] = {}  # For each rebase step, how many of the moves its files include.
    rebasing: str | None = None  # The commit of the base that the next push must have as an ancestor.
    conflict: BaseConflict | None = None  # The last one seen between the pull request and its base.


class LiveComment(BaseModel):
    """The comment that a run keeps up to date."""

    number: int | None  # Its issue or pull request. None until a repair of a branch opens one.
    id: int | None = None
    url: str | None = None
    notes: list[str] = []
    ci_state: Literal["waiting", "green", "red"] | None = None
    ci: str = ""  # What CI made of the pushed commit, as a sentence.


class PullText(BaseModel):
    """What Remend last gave its pull request. A title or a draft state that differs is a person's choice."""

    closes: int | None = None
    title: str = ""
    draft: bool = False
    annotated: bool = False
    ticked: list[str] = []  # What the boxes of the template were told is done.


class CiRepair(BaseModel):
    """The failure that a run was last asked to fix."""

    commit: str
    failures: list[str] = []  # The keys of all the failures that the run has been given.
    failed_trees: list[str] = []  # CI has failed on these.
    marker: str | None = None  # Of the check run on `commit` that shows how the run ends.
    suggest: bool = False  # The patch is offered as suggestions, and pushed only on `apply`.


class RunRecord(Lifecycle):
    """A run's lifecycle, with what its jobs need to find their work on GitHub again."""

    config: Config
    destination: Destination
    comment: LiveComment
    text: PullText = PullText()
    ci: CiRepair | None = None
    check_marker: str = ""  # The `external_id` of a verify run's check run.
    closed_as: Literal["merged", "closed"] | None = None  # Format 1 did not tell the two apart.
    story: list[str] = Field(default_factory=list)  # Keys of the comments and links that it has read.
    incoming: list[IncomingRemark] = Field([], exclude=True)  # They are stored in the inbox.

    def take_in(self, keys: list[str], notes: list[str]) -> None:
        """Record the keys of discussion parts that the run has read, and add notes to its live comment."""
        self.story += keys
        self.comment.notes = list(dict.fromkeys(self.comment.notes + notes))[-MAX_REMEMBERED:]

    def delivery(self) -> DeliveryState:
        """Return the run's delivery state for rendering: its pull request, commit, fate and CI status."""
        return DeliveryState(
            commit=self.pushed.commit if self.pushed else None,
            conflict=self.destination.conflict,
            incoming=self.incoming,
            **self.model_dump(include={"pull", "own", "closed_as", "fate", "reason"}),
            **self.comment.model_dump(include={"ci", "ci_state", "notes"}),
        )

    def on_github(self, repo: RepoRef, run: Run) -> GitHubDelivery:
        """Return the run's delivery state with its repository, branch and links, for the dashboard."""
        pushed = [
            end for end in run.all(Ending) if end.patch and self.pushed and end.step == self.pushed.step
        ]
        return GitHubDelivery(
            repository=repo.full_name,
            repository_url=repo.clone_url.removesuffix(".git"),
            comment_url=self.comment.url,
            branch=self.destination.branch,
            pushed_outcome=pushed[-1].outcome if pushed else None,
            state=self.state,
            number=self.comment.number,
            **dict(self.delivery()),
        )


class PullVerdict(BaseModel):
    """The evidence that `verify` or `review` last computed for a pull request."""

    commit: str
    evidence: Evidence
    at: float

    def is_for(self, base: str, head: str) -> bool:
        """Whether this verdict was computed for the change from the commit `base` to `head`."""
        return (self.evidence.baseline, self.commit) == (base, head)


class CiHistory(BaseModel):
    """What a thread remembers of CI failures, so that none is repaired twice."""

    commits: list[str] = []  # The failed commits that were handled, by a repair or by a refusal.
    fingerprints: list[str] = []  # What has been repaired since CI was last green,
    trees: list[str] = []  # and in which trees.
    repairs: dict[str, list[str]] = {}  # Failures of the default branch, by the thread that repairs them.
    pulls: dict[str, list[int]] = {}  # The pull requests of commits whose checks name none.
    reruns: dict[str, list[WorkflowRun]] = {}  # What the latest `rerun` starts again, by its comment.

    def add_repair(self, thread: str, failures: list[str]) -> None:
        """Record that `thread` repairs these failures. Only the latest repairs are kept."""
        self.repairs = dict([*self.repairs.items(), (thread, failures)][-MAX_REMEMBERED:])

    def close(self, commit: str) -> None:
        """Mark a commit as handled, so that its later check events start no repair."""
        self.commits = [*self.commits, commit][-MAX_REMEMBERED:]


class ThreadState(BaseModel):
    """The stored state of a thread: its repository, runs, handled comments and CI history."""

    format: Literal[2] = 2
    installation_id: int
    repo: RepoRef
    runs: list[RunRecord] = []  # The one that worked most recently is last.
    attempts: int = 0  # Automatic work since a person last asked for any.
    failures: int = 0  # The lease's count of failures in a row, when this was stored.
    failing_since: float | None = None  # When GitHub began to fail this thread.
    seen: list[str] = []  # Comments and reviews that a run has been given.
    pins: dict[str, Pin] = {}  # For the commands in the inbox, by their keys.
    readings: dict[str, RoutingResult] = {}  # The routes of waiting and recent comments, by their keys.
    routing_usage: Usage = Usage()  # Of the routing calls that no run has been charged for yet.
    told_to_wait: bool = False  # A writer's "don't push" stands, for every run here and each new one.
    head_changes: list[HeadChange] = []  # The latest ones. Only the repository's own thread has any.
    ci: CiHistory = CiHistory()
    verdicts: dict[int, PullVerdict] = {}  # By pull request.

    @field_serializer("runs")
    def _without_finished_verify_runs(self, runs: list[RunRecord]) -> list[RunRecord]:
        """Leave finished verify runs out when the list of runs is serialised.

        They take no more requests, and every push may add one. Their journals and dashboard rows stay.
        """
        return [record for record in runs if record.active or record.goal != Goal.VERIFY]

    @property
    def agent_runs(self) -> list[RunRecord]:
        """The runs that have agents, and so can take a remark: all but verify runs."""
        return [record for record in self.runs if record.goal != Goal.VERIFY]

    @property
    def pinned(self) -> bool:
        """Whether one of the thread's pull requests is open, which keeps the thread from expiring."""
        return any(record.pull and record.state != CLOSED for record in self.runs)

    def set_hold(self, stands: bool) -> None:
        """Set or clear a writer's "don't push" on the thread and all its runs. `stands` is True to set it."""
        self.told_to_wait = stands
        for record in self.runs:
            record.told_to_wait = stands

    def follow(self, installation_id: int, repo: RepoRef) -> None:
        """Update the installation and repository, after a rename, a transfer or a reinstallation.

        Runs with no pull request yet follow a change of the default branch.
        """
        for record in self.runs:
            if not record.pull and record.destination.base == self.repo.default_branch:
                record.destination.base = repo.default_branch
        self.installation_id, self.repo = installation_id, repo
