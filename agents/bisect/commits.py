"""Reads the history that a bisection searches, and chooses the commits to test."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise

from agents.bisect.record import CommitInfo
from agents.text import clip
from agents.workspace.repository import Repository

MAX_MESSAGE = 4_000
MAX_SKIPPED_TRIES = 12
"""The search gives up on a stretch of skipped commits once it has tried this many of them."""

_PULL = re.compile(r"^Merge pull request #(\d{1,9})\b|\(#(\d{1,9})\)$")


def parents_of(repository: Repository, commit: str) -> list[str]:
    return repository.line("rev-parse", f"{commit}^@").split()


def commits_since(repository: Repository, commit: str, excluded: Iterable[str], *options: str) -> list[str]:
    """The commit and its ancestors, newest first, without the ancestors of `excluded`."""
    return repository.line("rev-list", *options, commit, *(f"^{each}" for each in excluded)).split()


def is_ancestor(repository: Repository, older: str, newer: str) -> bool:
    """True if `older` is `newer` or one of its ancestors."""
    return not commits_since(repository, older, [newer], "-1")


def is_shallow(repository: Repository, commit: str) -> bool:
    """True if the clone lacks some of the commit's ancestors."""
    listing = repository.path / "shallow"
    if not listing.exists():
        return False
    # Git shows the oldest commit of a shallow clone as a root, but its header still names a parent.
    for root in commits_since(repository, commit, [], "--max-parents=0"):
        header = repository.line("cat-file", "commit", root).partition("\n\n")[0]
        if "\nparent " in header:
            return True
    return False


def releases(repository: Repository, commit: str) -> list[str]:
    """The commit's ancestors that have a tag with a number in it, newest first."""
    options = ("--date-order", "--decorate-refs=refs/tags/*[0-9]*", "--simplify-by-decoration")
    rows = repository.line("log", *options, "--format=%H %D", commit).splitlines()
    return [row.split()[0] for row in rows if "tag: " in row and not row.startswith(commit)]


def at_growing_distances(commits: Sequence[str], factor: int) -> list[str]:
    """Sample commits ever further apart: with a factor of 2, the 1st, 2nd, 4th, 8th… and the last."""
    chosen, position = [], 1
    while position < len(commits):
        chosen.append(commits[position - 1])
        position *= factor
    return [*chosen, *commits[-1:]]


def middle_of_widest(gaps: Iterable[tuple[int, int]]) -> int | None:
    """The position in the middle of the widest gap between two tested positions, if any has room."""
    start, end = max(gaps, key=lambda gap: gap[1] - gap[0], default=(0, 0))
    return (start + end) // 2 if end - start > 1 else None


def next_position(newer: int, older: int, skipped: Collection[int]) -> int | None:
    """Choose the position to test between two that have a verdict, or None if none is worth testing.

    Skipped commits come in stretches, so the ends of a stretch are found first.
    """
    between = sorted(position for position in skipped if newer < position < older)
    gaps = list(pairwise([newer, *between, older]))
    if (position := middle_of_widest([gaps[0], gaps[-1]])) is not None:
        return position
    return middle_of_widest(gaps) if len(between) < MAX_SKIPPED_TRIES else None


def positions_of(commits: Sequence[str], tested: Mapping[str, object]) -> list[int]:
    """The indexes in `commits` of those that have been tested."""
    return [position for position, commit in enumerate(commits) if commit in tested]


def commit_info(repository: Repository, commit: str, tip: str) -> CommitInfo:
    """Read a commit's author, date and message, and find the pull request that brought it to `tip`."""
    author, date, message = repository.line("log", "-1", "--format=%an%x00%cs%x00%B", commit).split("\0", 2)
    pull = _pull_number(message) or _merged_by(repository, commit, tip)
    return CommitInfo(
        id=commit, author=author[:200], date=date, message=clip(message, MAX_MESSAGE), pull=pull
    )


def _pull_number(message: str) -> int | None:
    """The pull request's number in the subject of a merge or a squashed commit, as GitHub writes it."""
    found = _PULL.search(message.partition("\n")[0].strip())
    return int(found[1] or found[2]) if found else None


def _merged_by(repository: Repository, commit: str, tip: str) -> int | None:
    """The pull request of the earliest merge that brought the commit in from a branch."""
    options = ("--ancestry-path", "--topo-order", "--reverse", "--format=%H %P%x00%s")
    has_commit = {commit}
    rows = repository.line("log", *options, f"{commit}..{tip}").split("\n")
    for row in filter(None, rows):
        ids, _, subject = row.partition("\0")
        descendant, *parents = ids.split()
        brings_commit = len(parents) > 1 and parents[0] not in has_commit
        if brings_commit and (number := _pull_number(subject)):
            return number
        has_commit.add(descendant)
    return None
