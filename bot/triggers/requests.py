"""What a webhook can ask of Remend. Requests wait in an inbox, so each one survives JSON."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, Field, TypeAdapter

from bot.triggers.commands import Command


class RepoRef(BaseModel, frozen=True):
    """The repository that a request is for."""

    id: int | None = None  # A request that was stored in format 1 has none.
    full_name: str = Field(pattern=r"^[^/\s#]+/[^/\s#]+$")
    clone_url: str
    default_branch: str
    private: bool = False

    @property
    def owner(self) -> str:
        """The login of the user or organisation that owns the repository."""
        return self.full_name.partition("/")[0]

    def label(self, thread: str) -> str:
        """Turn a thread's store key into a readable name for the log, such as `owner/repo#12`."""
        return self.full_name + "".join(thread.partition("#")[1:])


class Sender(BaseModel, frozen=True):
    """The account that caused an event. It does not tell their rights: see `Repo.can_write`."""

    login: str = "ghost"
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        """Whether the account is a bot, by its type or a login that ends in `[bot]`."""
        return self.type == "Bot" or self.login.endswith("[bot]")


class _InRepo(BaseModel, frozen=True):
    """The base of all requests. By default a request goes to its repository's inbox."""

    version: Literal[1] = 1
    installation_id: int
    repo: RepoRef
    sender: Sender

    @property
    def thread(self) -> str:
        """The key of the repository's inbox, where this request goes: its id, or else its name.

        An id outlasts a rename or a transfer.
        """
        return str(self.repo.id or self.repo.full_name)


class _InThread(_InRepo, frozen=True):
    """The base of requests that go to the inbox of one issue or pull request."""

    number: int

    @property
    def thread(self) -> str:
        """The key of the issue's or pull request's inbox: `<repository key>#<number>`."""
        return f"{super().thread}#{self.number}"


class Message(_InThread, frozen=True):
    """Something a person said, frozen as it then stood and with hidden text removed."""

    kind: Literal["message"] = "message"
    source: Literal["issue", "label", "comment", "review", "review_comment", "push"]
    """With `push` nobody wrote it: the repository's configuration asks for the command on each push."""
    command: Command
    mentioned: bool
    """Whether it is addressed to the App, by a mention, `/remend` or the label."""
    on_pull: bool = False
    open: bool = True
    title: str = ""
    """Of the issue or pull request, as are `body` and `author`."""
    body: str = ""
    author: str = "ghost"
    comment_id: int | None = None
    review_id: int | None = None
    in_reply_to: int | None = None
    path: str | None = None
    line: int | None = None
    written_at: datetime | None = None
    """When the comment was posted, by GitHub's clock."""
    head: str = ""
    """The pull request's head at the time, if the event names it. That of a plain comment does not."""

    @property
    def key(self) -> str | None:
        """The identifier of the comment or review, such as `comment:123`. None for other sources."""
        number = self.review_id if self.source == "review" else self.comment_id
        return f"{self.source}:{number}" if number else None

    @property
    def subject(self) -> str:
        """The title and body of the issue or pull request, as one text."""
        return f"{self.title}\n\n{self.body}".strip()

    @property
    def reply_to(self) -> int | None:
        """The id of the review thread's first comment, to reply under. None outside review comments."""
        return (self.in_reply_to or self.comment_id) if self.source == "review_comment" else None


class PullChange(_InThread, frozen=True):
    """A pull request was closed, merged or reopened."""

    kind: Literal["pull"] = "pull"
    state: Literal["closed", "merged", "reopened"]


class Push(_InRepo, frozen=True):
    """A branch moved. Remend's own pushes count too."""

    kind: Literal["push"] = "push"
    branch: str


class PullPush(_InRepo, frozen=True):
    """A pull request was opened, or has a new head. For a fork's branch, no other event tells of that."""

    kind: Literal["pull_push"] = "pull_push"
    pull: int
    author: str
    head: str
    before: str = ""
    """The head that the push replaced. Empty when the pull request was opened."""
    pushed_at: datetime | None = None
    """By GitHub's clock."""


class CheckEvent(_InRepo, frozen=True):
    """A check on a commit finished. One commit sends many of these."""

    kind: Literal["check"] = "check"
    head_sha: str
    conclusion: str
    branch: str | None = None
    pulls: tuple[int, ...] = ()
    """Empty for a fork's commit and for a status, even when a pull request exists."""

    @property
    def failed(self) -> bool:
        """A cancelled job is not a failure: it is usually the sibling of one."""
        return self.conclusion in {"failure", "error", "timed_out", "startup_failure"}


class ButtonPress(_InRepo, frozen=True):
    """Someone pressed a button on one of Remend's check runs."""

    kind: Literal["button"] = "button"
    identifier: str
    external_id: str
    head_sha: str
    pulls: tuple[int, ...] = ()


class CheckRerun(_InRepo, frozen=True):
    """Someone pressed Re-run on one of Remend's check runs, or on its check suite."""

    kind: Literal["check_rerun"] = "check_rerun"
    head_sha: str
    check: str | None = None
    """The check run's name. None for the whole suite."""
    pulls: tuple[int, ...] = ()
    retargeted: bool = False
    """Nobody pressed anything: the pull request has another base, which makes its verdict stale."""


class MergeGroup(_InRepo, frozen=True):
    """A merge queue made a commit, and waits for its required checks."""

    kind: Literal["merge_group"] = "merge_group"
    head_sha: str
    base_sha: str
    """The commit that it builds on, which includes the pull requests ahead of this one in the queue."""
    branch: str
    pull: int | None = None


class RepairBegun(_InRepo, frozen=True):
    """Remend's note to the default branch's watcher: a person has asked another thread for this repair."""

    kind: Literal["claimed"] = "claimed"
    repairer: str = Field(validation_alias=AliasChoices("repairer", "claimant"))  # The latter in format 1.
    failures: tuple[str, ...]


Request = (
    Message | PullChange | PullPush | Push | CheckEvent | ButtonPress | CheckRerun | MergeGroup | RepairBegun
)
REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="kind")])
