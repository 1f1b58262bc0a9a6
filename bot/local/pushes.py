"""Finds the commits that a push brings, for the pre-push hook and the GitHub Action."""

from contextlib import suppress
from typing import NamedTuple

from agents.errors import InputError
from bot.local.git import UserGit
from bot.local.revisions import USUAL_DEFAULT_BRANCHES, commit_of, default_base, merge_base

NO_CHANGE = "There is no change to verify."


class CommitRange(NamedTuple):
    """The base and head commits of a change."""

    base: str
    head: str

    def changes_files(self, git: UserGit) -> bool:
        """True if the base and head commits have different trees."""
        base_tree, head_tree = git.line("rev-parse", f"{self.base}^{{tree}}", f"{self.head}^{{tree}}").split()
        return base_tree != head_tree


def push_base(git: UserGit, head: str, before: str | None, default: str | None) -> str | None:
    """The commit to compare a pushed head with, given the remote's old tip and its default branch.

    It is the last commit that the push keeps of the old tip. If the branch is new, or has taken in more of
    the default branch by a rebase or a merge, it is where the head leaves the default branch, whose own
    changes are not this push's to prove.
    """
    kept = before and merge_base(git, before, head)
    fork = default and merge_base(git, default, head)
    if kept and fork:
        return kept if merge_base(git, kept, fork) == fork else fork
    return kept or fork or before


def pre_push_commits(git: UserGit) -> CommitRange | None:
    """The commits that pre-commit says are being pushed. None if a first push has nothing to compare with."""
    remote, before = git.env.get("PRE_COMMIT_REMOTE_NAME"), git.env.get("PRE_COMMIT_FROM_REF")
    head = commit_of(
        git, git.env.get("PRE_COMMIT_TO_REF") or git.env.get("PRE_COMMIT_LOCAL_BRANCH") or "HEAD"
    )
    if before:
        base = push_base(git, head, commit_of(git, before), _default_tip(git, remote) if remote else None)
        return CommitRange(base, head) if base else None
    # The hook was run by hand, or no commit is known to be on the remote.
    try:
        return CommitRange(default_base(git, head), head)
    except InputError:
        if remote:
            return None
        raise


def _default_tip(git: UserGit, remote: str) -> str | None:
    """The commit at the tip of a remote's default branch, or None if this clone does not know it.

    Local branches are not used, since one could already hold the commits to verify.
    """
    for name in ("HEAD", *USUAL_DEFAULT_BRANCHES):
        with suppress(InputError):
            return commit_of(git, f"refs/remotes/{remote}/{name}")
    return None
