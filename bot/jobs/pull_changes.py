"""The change that a pull request made to its base, or would make, and who wrote it."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from agents.workspace.git import GitError
from agents.workspace.repository import Repository
from bot.github import Clone
from bot.github.pulls import PinnedPull, Pulls

MAX_COMMITS = 250
"""How many of a pull request's latest commits are compared with its base."""
REBASE_SECONDS = 300
"""The commits of one rebase are all made within this time."""
CO_AUTHOR = re.compile(r"^co-authored-by:[ \t]*([^<>\n]+ <[^<>\s]+>)[ \t\r]*$", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class PullChangeset:
    """The change is the difference between the commits `start` and `end`."""

    start: str
    end: str
    commits: list[str]  # The ones to cite, oldest first.
    authors: list[str]  # Each as `Name <address>`.


@dataclass(frozen=True)
class _PullCommit:
    sha: str
    parents: list[str]
    author: str
    committer: str
    committed_at: int
    message: str


def changeset_of(clone: Clone, pulls: Pulls, pull: PinnedPull) -> PullChangeset:
    """Return a pull request's change, with its commits and authors.

    That is what its merge changed on the base, or, for an open one, what its commits add to the base.
    """
    repository, head = clone.repository, clone.fetch_head(pull)
    if not pull.merged_at:
        return _unmerged(repository, clone.fetch_branch(pull.base.ref), head)
    if pull.merge_commit_sha in ("", head):  # Its commits were pushed to the base as they are.
        return _unmerged(repository, clone.fetch_commit(pull.base.sha), head)
    (merge,) = _log(repository, "-1", clone.fetch_commit(pull.merge_commit_sha))
    if len(merge.parents) == 1:
        landed = _squashed_or_rebased(clone, pulls, pull, merge)
    elif merge.parents[1:] == [head]:
        landed = [merge]
    else:  # The merge is that of a larger change, which included these commits.
        return _unmerged(repository, merge.parents[0], head)
    start = landed[0].parents[0]
    written = _own_commits(repository, start, head)
    if len(_authors(written)) > 1:  # Some may have written only the pull request below this one in a stack.
        written = _own_commits(repository, _last_shared(repository, start, head), head)
    authors = _authors([*written, *landed] if len(merge.parents) == 1 else written)
    return PullChangeset(start, merge.sha, [commit.sha for commit in landed], authors)


def _unmerged(repository: Repository, base: str, head: str) -> PullChangeset:
    """Return the change that `head` adds to `base`, with its commits and authors."""
    start = _last_shared(repository, base, head)
    commits = _own_commits(repository, start, head)
    return PullChangeset(start, head, [commit.sha for commit in commits], _authors(commits))


def _squashed_or_rebased(
    clone: Clone, pulls: Pulls, pull: PinnedPull, last: _PullCommit
) -> list[_PullCommit]:
    """Return the commits that a squash or rebase merge added to the base, oldest first.

    GitHub names only the `last`. Those before it count if their messages are the pull request's and they have
    its committer and about its time, unless another pull request merged them.
    """
    repository = clone.repository
    messages = Counter(commit.message for commit in _own_commits(repository, last.sha, pull.head.sha))
    since_base = f"{clone.fetch_commit(pull.base.sha)}..{last.sha}"
    copies: list[_PullCommit] = []
    for commit in _log(repository, "--first-parent", f"-{messages.total()}", since_base):
        is_near = abs(last.committed_at - commit.committed_at) <= REBASE_SECONDS
        is_same_merge = is_near and commit.committer == last.committer and len(commit.parents) == 1
        if not (is_same_merge and messages[commit.message]):
            break
        messages[commit.message] -= 1
        copies.insert(0, commit)
    # The pull request below this one in a stack may have been rebased a moment earlier.
    while len(copies) > 1 and (mergers := pulls.that_merged(copies[0].sha)) and pull.number not in mergers:
        del copies[0]
    return copies or [last]


def _last_shared(repository: Repository, base: str, head: str) -> str:
    """The latest ancestor of `head` whose changes `base` has.

    That is their merge base, unless `head` is stacked on commits that were squashed or rebased into `base`.
    """
    fork_point = repository.merge_base(base, head)
    if set(repository.changed_paths(fork_point, base)).isdisjoint(repository.changed_paths(fork_point, head)):
        return fork_point
    base_tree = repository.tree_of(base)
    for commit in _log(repository, f"-{MAX_COMMITS}", "--ancestry-path", f"{fork_point}..{head}")[1:]:
        with suppress(GitError):  # A conflict: the base does not have this commit's changes.
            if repository.line("merge-tree", "--write-tree", base, commit.sha) == base_tree:
                return commit.sha
    return fork_point


def _own_commits(repository: Repository, start: str, head: str) -> list[_PullCommit]:
    """List the commits in `start..head`, oldest first, without merge commits."""
    return _log(repository, "--reverse", "--no-merges", f"{start}..{head}")


def _authors(commits: Iterable[_PullCommit]) -> list[str]:
    """List the commits' authors and co-authors as `Name <address>`, each address once."""
    by_address: dict[str, str] = {}
    for commit in commits:
        for person in (commit.author, *CO_AUTHOR.findall(commit.message)):
            by_address.setdefault(person.rpartition("<")[2].lower(), person)
    return list(by_address.values())


def _log(repository: Repository, *arguments: str) -> list[_PullCommit]:
    """Run `git log` in topological order with the given arguments, and parse its commits."""
    output = repository.git(
        "log", "-z", "--topo-order", "--format=%H%n%P%n%an <%ae>%n%cn <%ce>%n%ct%n%B", *arguments
    )
    commits = []
    for entry in output.decode(errors="replace").split("\0")[:-1]:
        sha, parents, author, committer, committed_at, message = entry.split("\n", 5)
        commits.append(
            _PullCommit(sha, parents.split(), author, committer, int(committed_at), message.strip())
        )
    return commits
