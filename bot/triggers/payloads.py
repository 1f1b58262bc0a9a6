"""The few fields of GitHub's payloads that Remend reads. All others are ignored."""

from datetime import datetime
from typing import Annotated

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from bot.triggers.requests import RepoRef, Sender

# GitHub's own limit on a comment is 262,144 bytes.
Body = Annotated[str, Field(max_length=262_144)] | None
Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{7,64}$")]


class Event(BaseModel):
    """The fields that every webhook payload has."""

    installation_id: int = Field(validation_alias=AliasPath("installation", "id"))
    repository: RepoRef
    sender: Sender | None = None


class PostPayload(BaseModel):
    """Something that a user wrote: an issue, a comment or a review."""

    body: Body = None
    user: Sender | None = None


class IssuePayload(PostPayload):
    """An issue or a pull request."""

    number: int
    title: str = ""
    state: str = "open"
    created_at: str | None = None
    updated_at: str | None = None
    pull_request: object = None


class CommentPayload(PostPayload):
    id: int
    created_at: datetime | None = None
    pull_request_review_id: int | None = None
    in_reply_to_id: int | None = None
    path: str | None = None
    line: int | None = None
    original_line: int | None = None


class ReviewPayload(PostPayload):
    id: int
    state: str


class ConversationEvent(Event):
    """Any event on an issue or a pull request."""

    issue: IssuePayload = Field(validation_alias=AliasChoices("issue", "pull_request"))
    pull_request: object = None
    head: Sha | None = Field(None, validation_alias=AliasPath("pull_request", "head", "sha"))


class LabelledEvent(ConversationEvent):
    label: str = Field("", validation_alias=AliasPath("label", "name"))


class CommentedEvent(ConversationEvent):
    comment: CommentPayload


class ReviewedEvent(ConversationEvent):
    review: ReviewPayload


class PullChangedEvent(ConversationEvent):
    merged: bool | None = Field(None, validation_alias=AliasPath("pull_request", "merged"))


class PullPushedEvent(ConversationEvent):
    head: Sha = Field(validation_alias=AliasPath("pull_request", "head", "sha"))
    before: Sha | None = None
    pushed_at: datetime | None = Field(None, validation_alias=AliasPath("pull_request", "updated_at"))


class PullEditedEvent(ConversationEvent):
    old_base: object = Field(None, validation_alias=AliasPath("changes", "base"))


class PushedEvent(Event):
    ref: str
    after: Sha


class NumberedPayload(BaseModel):
    """A pull request, as the event of a check lists it."""

    number: int
    base_url: str | None = Field(None, validation_alias=AliasPath("base", "repo", "url"))


class CheckPayload(BaseModel):
    """A check run, a check suite or a workflow run."""

    head_sha: Sha
    name: str | None = None
    conclusion: str | None = None
    external_id: str | None = None
    app: str | None = Field(None, validation_alias=AliasPath("app", "slug"))
    branch: str | None = Field(
        None, validation_alias=AliasChoices("head_branch", AliasPath("check_suite", "head_branch"))
    )
    head_repo: str | None = Field(None, validation_alias=AliasPath("head_repository", "full_name"))
    pull_requests: list[NumberedPayload | None] | None = None


class CheckFinishedEvent(Event):
    check: CheckPayload = Field(validation_alias=AliasChoices("check_run", "check_suite", "workflow_run"))


class ButtonPressedEvent(CheckFinishedEvent):
    identifier: str = Field(validation_alias=AliasPath("requested_action", "identifier"))


class QueuedCommit(BaseModel):
    """The commit that a merge queue wants checked, and the one that it builds on."""

    head_sha: Sha
    head_ref: str
    base_sha: Sha
    base_ref: str


class MergeQueuedEvent(Event):
    merge_group: QueuedCommit


class StatusEvent(Event):
    sha: Sha
    state: str
