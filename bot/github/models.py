"""The fields of GitHub's answers that Remend uses. All but the identifying ones may be missing or null."""

from datetime import datetime
from typing import Any, TypeVar

from pydantic import AliasPath, BaseModel, ConfigDict, Field, model_validator

T = TypeVar("T")

FAILED = frozenset({"failure", "timed_out", "startup_failure"})


class Listing(list[T]):
    """The rows of a paged answer. `cut` says that GitHub has more than were read."""

    cut: bool = False


class GitHubModel(BaseModel):
    """The base of the immutable models of GitHub's responses."""

    model_config = ConfigDict(frozen=True, populate_by_name=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_default(cls, data: Any) -> Any:
        """Drop the null fields of a response, so that they take their defaults."""
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return data


class User(GitHubModel):
    login: str = "ghost"
    id: int = 0
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        """Whether the account is a bot, by its type or a login that ends in `[bot]`."""
        return self.type == "Bot" or self.login.endswith("[bot]")


class App(GitHubModel):
    id: int = 0
    slug: str = ""
    name: str = ""
    html_url: str = ""
    owner: User = Field(default_factory=User)
    permissions: dict[str, str] = {}
    events: list[str] = []


class Registration(App):
    """A new App, with the credentials that GitHub shows only once."""

    pem: str = Field(repr=False)
    webhook_secret: str = Field("", repr=False)


class Installation(GitHubModel):
    id: int
    account: User = Field(default_factory=User)
    permissions: dict[str, str] = {}
    html_url: str = ""
    suspended_at: datetime | None = None


class Token(GitHubModel):
    token: str = Field(repr=False)
    expires_at: datetime | None = None


class HookConfig(GitHubModel):
    url: str = ""


class WebhookDelivery(GitHubModel):
    id: int
    guid: str
    event: str = ""
    status: str = ""  # in words, such as "timed out"
    status_code: int = 0
    delivered_at: datetime | None = None


class RepositoryInfo(GitHubModel):
    id: int = 0
    full_name: str = ""
    clone_url: str = ""
    default_branch: str = "main"
    private: bool = False
    pushed_at: datetime | None = None  # of the latest push to any of its branches
    visibility: str = "public"  # Or private, or internal. An old Enterprise Server leaves it out.

    @property
    def is_public(self) -> bool:
        """True only if GitHub said so: an answer without `private` does not count."""
        return "private" in self.model_fields_set and not self.private and self.visibility == "public"


class Access(GitHubModel):
    """A user's permission level on a repository."""

    permission: str = "none"


class Post(GitHubModel):
    """Something that a person or an App wrote."""

    id: int = 0
    body: str = ""
    user: User = Field(default_factory=User)
    html_url: str = ""
    created_at: datetime | None = None
    updated_at: datetime | None = None
    body_html: str = ""  # only if it was asked for


class Comment(Post):
    id: int


class Issue(Post):
    title: str = ""
    state: str = "open"
    pull_request: dict[str, Any] | None = None


class Branch(GitHubModel):
    """The head or the base of a pull request."""

    ref: str
    sha: str = ""
    repo: RepositoryInfo | None = None  # None once a fork is deleted


class Pull(Post):
    number: int
    head: Branch
    base: Branch
    node_id: str = ""
    title: str = ""
    state: str = "open"
    draft: bool = False
    merged_at: datetime | None = None
    maintainer_can_modify: bool = False  # absent from lists
    merge_commit_sha: str = ""  # once merged: the merge, the squashed commit, or the last rebased one

    @property
    def from_fork(self) -> bool:
        """Whether the head branch is in another repository than the base, or in a deleted one."""
        head, base = self.head.repo, self.base.repo
        return head is None or (base is not None and head.full_name != base.full_name)


class ChangedFile(GitHubModel):
    filename: str
    patch: str | None = None  # None for binary and very large changes


class PullReview(Post):
    state: str = "COMMENTED"  # or APPROVED, CHANGES_REQUESTED, DISMISSED, PENDING


class ReviewComment(Comment):
    path: str = ""
    line: int | None = None  # None once the code under it has changed
    in_reply_to_id: int | None = None
    pull_request_review_id: int | None = None

    @property
    def thread(self) -> int:
        """The id of the thread's first comment."""
        return self.in_reply_to_id or self.id


class NewReviewComment(GitHubModel):
    """A review comment to post, on lines of the new side of the diff."""

    path: str
    line: int
    body: str
    start_line: int | None = None


class CiResult(GitHubModel):
    """The fields that check runs, workflow runs and jobs share."""

    id: int
    name: str = ""
    status: str = "completed"
    conclusion: str | None = None

    @property
    def failed(self) -> bool:
        """Whether it failed, timed out or could not start. A cancellation is not a failure."""
        return self.conclusion in FAILED


class CheckOutput(GitHubModel):
    title: str = ""
    summary: str = ""
    text: str = ""
    annotations_count: int | None = None


class CheckRun(CiResult):
    app: App = Field(default_factory=App)
    external_id: str = ""
    check_suite_id: int = Field(0, validation_alias=AliasPath("check_suite", "id"))
    output: CheckOutput = Field(default_factory=CheckOutput)


class Button(GitHubModel):
    """An action button on a check run."""

    label: str = Field(max_length=20)
    identifier: str = Field(max_length=20)
    description: str = Field(max_length=40)


class Annotation(GitHubModel):
    path: str = ""
    start_line: int | None = None
    end_line: int | None = None
    annotation_level: str = "failure"
    title: str = ""
    message: str = ""
    raw_details: str = ""


class CommitStatus(GitHubModel):
    name: str = Field("default", validation_alias="context")
    state: str
    description: str = ""

    @property
    def failed(self) -> bool:
        """Whether the status is `failure` or `error`."""
        return self.state in ("failure", "error")


class WorkflowRun(CiResult):
    check_suite_id: int = 0
    event: str = ""
    path: str = ""
    run_attempt: int = 1
    actor: User = Field(default_factory=User)


class Job(CiResult):
    run_id: int = 0
    run_attempt: int = 1


class Artifact(GitHubModel):
    id: int
    name: str = ""
    size_in_bytes: int = 0


class Alert(GitHubModel):
    """A code-scanning alert, where it was last seen."""

    tool: str = Field("", validation_alias=AliasPath("tool", "name"))
    rule_id: str | None = Field(None, validation_alias=AliasPath("rule", "id"))
    message: str = Field("", validation_alias=AliasPath("most_recent_instance", "message", "text"))
    path: str = Field("", validation_alias=AliasPath("most_recent_instance", "location", "path"))
    start_line: int | None = Field(
        None, validation_alias=AliasPath("most_recent_instance", "location", "start_line")
    )


class Rule(GitHubModel):
    """A rule that applies to a branch, with the ruleset that it comes from."""

    type: str
    ruleset_id: int | None = None


class Ruleset(GitHubModel):
    name: str


class GitObject(GitHubModel):
    """A blob, tree or commit that was created through the Git Data API."""

    sha: str
    verified: bool | None = Field(None, validation_alias=AliasPath("verification", "verified"))
