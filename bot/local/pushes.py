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
    """The commit to compare a pushed `head` with, given the branch's old tip and the default branch's tip.

    It is the merge base with `before`. If the branch is new, or has taken in more of the default branch by a
    rebase or a merge, it is the merge base with `default`, whose own changes are not this push's to prove.
    With neither merge base it is `before`, which may be None.
    """
    kept = before and merge_base(git, before, head)
    fork = default and merge_base(git, default, head)
    if kept and fork:
        return kept if merge_base(git, kept, fork) == fork else fork
    return kept or fork or before


def pre_push_commits(git: UserGit) -> CommitRange | None:
    """The base and head of a push, from pre-commit's variables. None if there is no base to compare with.

    With no old tip, the base is where the head left the default branch. If the hook was run by hand and that
    is unknown, it raises InputError.
    """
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
