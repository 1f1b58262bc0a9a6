"""Finds commits by name. Branches and tags exist only in the user's clone, so they are resolved there."""

from contextlib import suppress

from agents.errors import InputError
from bot.local.git import UserGit

USUAL_DEFAULT_BRANCHES = ("main", "master", "trunk", "develop")
FETCH_ADVICE = "fetch it (with actions/checkout, set `fetch-depth: 0`), or give --base"


def commit_of(git: UserGit, revision: str = "HEAD") -> str:
    """Resolve a revision to a commit id, or raise InputError. A branch may exist only on a remote."""
    if commit := _find(git, revision):
        return commit
    if revision != "HEAD" and (commit := _on_remote(git, revision)):
        return commit
    raise InputError(f"{git.folder} has no commit {revision!r}")


def merge_base(git: UserGit, one: str, other: str) -> str | None:
    """The merge base of two commits, or None if git finds none."""
    with suppress(InputError):
        return git.line("merge-base", one, other)
    return None


def default_base(git: UserGit, tip: str) -> str:
    """The merge base of `tip` and the default branch, or in GitHub Actions the pull request's base branch.

    Raises InputError if that branch is unknown or shares no history with `tip`.
    """
    if base := merge_base(git, _default_branch(git, tip), tip):
        return base
    raise InputError(f"the change shares no history with the default branch in this clone: {FETCH_ADVICE}")


def _default_branch(git: UserGit, tip: str) -> str:
    """The commit at the tip of the default branch, or of the pull request's base in GitHub Actions.

    Raises InputError if that is unknown: using HEAD instead would leave the committed changes untested.
    """
    if target := git.env.get("GITHUB_BASE_REF"):
        if commit := _branch(git, target):
            return commit
        raise InputError(f"this clone lacks the pull request's base branch {target!r}: {FETCH_ADVICE}")
    if commit := _on_remote(git, "HEAD"):
        return commit
    # A shallow clone often has only the branch under test, whose name then says nothing.
    is_shallow = git.path("shallow").exists()
    for name in USUAL_DEFAULT_BRANCHES:
        if (commit := _branch(git, name)) and not (is_shallow and commit == tip):
            return commit
    branches = git.line("for-each-ref", "--format=%(objectname)", "refs/heads").split()
    if len(branches) == 1 and not is_shallow and not _remotes(git):
        return branches[0]
    raise InputError(f"cannot find the default branch in this clone: {FETCH_ADVICE}")


def _branch(git: UserGit, name: str) -> str | None:
    """The commit at a branch's tip, preferring a remote's copy to the local one. None if there is neither."""
    return _on_remote(git, name) or _find(git, f"refs/heads/{name}")


def _on_remote(git: UserGit, revision: str) -> str | None:
    """Resolve a branch on `origin`, or else on the other remotes if they agree. None if that fails."""
    if commit := _find(git, f"refs/remotes/origin/{revision}"):
        return commit
    others = [remote for remote in _remotes(git) if remote != "origin"]
    commits = {_find(git, f"refs/remotes/{remote}/{revision}") for remote in others} - {None}
    return commits.pop() if len(commits) == 1 else None


def _remotes(git: UserGit) -> list[str]:
    """The names of the clone's remotes."""
    keys = [key for key in git.config if key.startswith("remote.") and key.endswith(".url")]
    return [key.removeprefix("remote.").removesuffix(".url") for key in keys]


def _find(git: UserGit, revision: str) -> str | None:
    """Resolve a revision to a commit id, or None if it names no commit."""
    with suppress(InputError):
        return git.line("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    return None
