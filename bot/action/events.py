"""Finds the change that a workflow's event is about, and fetches its commits."""

from typing import Annotated

from pydantic import AliasPath, BaseModel, Field, ValidationError

from agents.errors import InputError
from bot.action.history import fetch_commit, fetch_to_merge_base, parents, remote_tip
from bot.local.git import UserGit
from bot.local.pushes import CommitRange, push_base
from bot.local.revisions import commit_of, merge_base

CommitId = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]


class PullRequestEvent(BaseModel):
    """The base and head commits in a `pull_request` event's payload."""

    base: CommitId = Field(validation_alias=AliasPath("pull_request", "base", "sha"))
    head: CommitId = Field(validation_alias=AliasPath("pull_request", "head", "sha"))

    def commits(self, git: UserGit) -> CommitRange | None:
        """Fetch and return the two commits to compare for a pull request.

        If GitHub's test merge is checked out, they are its first parent and the merge. Otherwise they are the
        merge base and the head.
        """
        checked_out = commit_of(git)
        merged = parents(git, checked_out)
        if merged[1:] == [self.head]:  # The event's base can be older than the one that was merged.
            fetch_commit(git, merged[0])
            return CommitRange(merged[0], checked_out)
        fetch_to_merge_base(git, self.base, self.head)
        return CommitRange(merge_base(git, self.base, self.head) or self.base, self.head)


class MergeGroupEvent(BaseModel):
    """The base and head commits in a merge queue's `merge_group` event."""

    base: CommitId = Field(validation_alias=AliasPath("merge_group", "base_sha"))
    head: CommitId = Field(validation_alias=AliasPath("merge_group", "head_sha"))

    def commits(self, git: UserGit) -> CommitRange | None:
        """Fetch and return the merge group's base and head commits."""
        fetch_commit(git, self.base)
        fetch_commit(git, self.head)
        return CommitRange(self.base, self.head)


class PushEvent(BaseModel):
    """The branch, and its old and new tips, in a `push` event's payload."""

    ref: str
    before: CommitId
    """All zeros for a new branch."""
    after: CommitId
    """All zeros for a deleted branch."""
    default_branch: str = Field(validation_alias=AliasPath("repository", "default_branch"))

    def commits(self, git: UserGit) -> CommitRange | None:
        """Fetch and return the pushed head and the commit to compare it with, as `push_base` chooses it.

        Returns None for a deleted branch, or a first push with nothing to compare with.
        """
        if not self.after.strip("0"):
            return None
        fetch_commit(git, self.after)
        head = commit_of(git, self.after)  # For a tag, the event names the tag's own object.
        default = None
        if self.ref != f"refs/heads/{self.default_branch}":
            default = remote_tip(git, self.default_branch)
        if default:
            fetch_to_merge_base(git, default, head)
        before = self.before if self.before.strip("0") else None
        if before:
            try:
                fetch_to_merge_base(git, before, head)
            except InputError:  # After a force push, the old commit may be gone.
                if not (default and merge_base(git, default, head)):
                    raise
                before = None
        base = push_base(git, head, before, default)
        return CommitRange(base, head) if base else None


EVENTS: dict[str, type[PullRequestEvent | MergeGroupEvent | PushEvent]] = {
    "pull_request": PullRequestEvent,
    "merge_group": MergeGroupEvent,
    "push": PushEvent,
}


def event_commits(git: UserGit, name: str, payload: bytes) -> CommitRange | None:
    """Parse a workflow's event, then fetch and return the base and head commits to verify.

    Returns None if there are not two, as for a deleted branch or a first push. Raises InputError for an
    unsupported or malformed event.
    """
    if name not in EVENTS:
        raise InputError(f"the event {name!r} has no change to verify: use {', '.join(EVENTS)}")
    try:
        event = EVENTS[name].model_validate_json(payload)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"])) or "payload"
        raise InputError(f"cannot read the {name} event's {field}: {problem['msg']}") from None
    return event.commits(git)
