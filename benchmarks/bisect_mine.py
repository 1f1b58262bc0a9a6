"""Lists the fixes whose message names the commit that caused the bug, as candidates for benchmarks.bisect.

    python -m benchmarks.bisect_mine --clones DIR OWNER/NAME ... > benchmarks/regressions.tsv

A fix is a candidate if it is no merge, is from 2018 or later, changes both test code and product code, and
its message says "regress", "introduced", "broke" or "caused" and refers to exactly one of its ancestors, by
commit id or by pull request. Messages that say it outright ("introduced in #123") come first. Within
each group, the rows take one repository after another, newest fix first. Nothing runs.
"""

import argparse
import re
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

from agents.errors import InputError
from agents.project.paths import FileKind, is_test, kind_of
from benchmarks.fixes import clone_of
from bot.local.git import UserGit
from merge.languages import language_for

BLAME = re.compile(r"\b(?:regress|introduced|broke|caused)", re.IGNORECASE)
OUTRIGHT = re.compile(
    rf"{BLAME.pattern}[^.]{{0,50}}\b(?:in|by|from|since)\s[^.\n]{{0,25}}?(?:#\d|https:|[0-9a-f]{{7}})", re.I
)
REFERENCE = re.compile(r"(?:#|/pull/)(?P<pull>\d+)|\b(?P<commit>[0-9a-f]{7,40})\b")


class Candidate(NamedTuple):
    repo: str
    fix: str
    culprit: str
    is_outright: bool


def blamed_commit(git: UserGit, fix: str, reference: re.Match[str]) -> str | None:
    """The ancestor that a message means. For a pull request, the commit that merged or squashed it."""
    if reference["commit"]:
        try:
            commit = git.line("rev-parse", "--verify", f"{reference['commit']}^{{commit}}")
            return commit if git.line("merge-base", commit, f"{fix}^") == commit else None
        except InputError:
            return None
    subject = re.compile(rf"^\w+ Merge pull request #{reference['pull']} |\(#{reference['pull']}\)$")
    rows = git.line("log", "--format=%H %s", f"--grep=#{reference['pull']}", f"{fix}^").splitlines()
    found = [row.split()[0] for row in rows if subject.search(row)]
    return found[0] if len(found) == 1 else None


def candidates(repo: str, git: UserGit) -> list[Candidate]:
    found = []
    for row in git.rows("log", "-z", "--no-merges", "--since=2018-01-01T00:00Z", "--format=%H %B"):
        fix, _, message = row.partition(" ")
        if not BLAME.search(message):
            continue
        paths = git.rows("diff-tree", "-r", "-z", "--name-only", "--no-commit-id", fix)
        has_tests = any(is_test(path) and language_for(path) for path in paths)
        if has_tests and any(kind_of(path) == FileKind.SOURCE for path in paths):
            blamed = {blamed_commit(git, fix, reference) for reference in REFERENCE.finditer(message)}
            if len(culprits := list(filter(None, blamed))) == 1:
                found.append(Candidate(repo, fix, culprits[0], bool(OUTRIGHT.search(message))))
    return found


def bare_or_plain(clone: Path) -> Path:
    """A clone's folder, where a mirror keeps its git folder in `repo`."""
    return (clone / "repo" if (clone / "repo/objects").is_dir() else clone).resolve()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repos", nargs="+", metavar="OWNER/NAME")
    parser.add_argument("--clones", type=Path, required=True)
    args = parser.parse_args()
    by_repo = []
    for repo in args.repos:
        by_repo.append(candidates(repo, UserGit(bare_or_plain(clone_of({"repo": repo}, args.clones)))))
    print("repo\tfix\tculprit")
    rows = filter(None, chain.from_iterable(zip_longest(*by_repo)))
    for row in sorted(rows, key=lambda row: not row.is_outright):
        print(row.repo, row.fix, row.culprit, sep="\t")


if __name__ == "__main__":
    main()
