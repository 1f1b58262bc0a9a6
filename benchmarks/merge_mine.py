"""Lists merge commits, or the files that both of their parents changed, as a table for `benchmarks.merge`.

python -m benchmarks.merge_mine CLONES OWNER/NAME... > more-merges.tsv
"""

import argparse
import csv
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks.merge_clones import BLOBS, COMMITS, borrowing, find_clone
from merge import git
from merge.formats import format_for
from merge.git_lines import merge_lines
from merge.languages import language_for
from merge.locks import lock_command

KINDS = ("code", "changelogs", "data", "whole")


def merge_commits(clone: git.MergeRepository) -> Iterator[list[str]]:
    """Each merge commit that has one merge base, then that base and its two parents."""
    log = git.run(clone.folder, "rev-list", "--min-parents=2", "--max-parents=2", "--parents", "HEAD")
    for line in log.stdout.decode().splitlines():
        commit, *parents = line.split()
        bases = git.run(clone.folder, "merge-base", "--all", *parents, worst=1).stdout.decode().split()
        if len(bases) == 1 and bases[0] not in parents:
            yield [commit, bases[0], *parents]


def language_of(path: str, kind: str) -> str | None:
    """The language or format of a file, if it is of this kind."""
    found = language_for(path) if kind == "code" else not lock_command(path) and format_for(path)
    return found.name if found and (found.name == "changelog") == (kind == "changelogs") else None


def changed_by_both(clone: git.MergeRepository, kind: str) -> Iterator[tuple[str, str, list[git.GitEntry]]]:
    for commit, base, *parents in merge_commits(clone):
        ours, theirs = (clone.changes(base, parent, renames=False) for parent in parents)
        paths = sorted(path for path in ours.keys() & theirs.keys() if language_of(path, kind))
        merged = clone.entries(commit) if paths else {}
        for path in paths:
            entries = [ours[path].old, ours[path].new, theirs[path].new, merged.get(path)]
            if all(entry and entry.is_file for entry in entries) and entries[1] != entries[2]:
                yield commit, path, entries


def mine_files(clone: git.MergeRepository, kind: str, conflicting: bool) -> Iterator[list[str]]:
    for commit, path, entries in changed_by_both(clone, kind):
        texts = [clone.read(entry) for entry in entries[:3]]
        if not any(b"\0" in text for text in texts) and bool(merge_lines(*texts)[1]) == conflicting:
            yield [language_of(path, kind), commit, path, *(entry.id for entry in entries)]


def mine_merges(clone: git.MergeRepository, conflicting: bool) -> Iterator[list[str]]:
    with borrowing(clone) as scratch:
        for commits in merge_commits(clone):
            tried = git.run(scratch.folder, "merge-tree", "--write-tree", *commits[2:], worst=128)
            if tried.returncode == conflicting:
                yield commits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clones", type=Path, help="a folder of clones")
    parser.add_argument("repos", nargs="+", metavar="OWNER/NAME")
    parser.add_argument("--kind", choices=KINDS, default="code", help="which files to list, or whole merges")
    parser.add_argument("--limit", type=int, default=60, help="rows a repository, newest first")
    parser.add_argument("--clean", action="store_true", help="list what git merges, not its conflicts")
    args = parser.parse_args()
    table = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
    whole = args.kind == "whole"
    table.writerow(("repo", *COMMITS) if whole else ("repo", "language", "merge_commit", "path", *BLOBS))
    for repo in args.repos:
        clone = find_clone(args.clones, repo)
        rows = mine_merges(clone, not args.clean) if whole else mine_files(clone, args.kind, not args.clean)
        table.writerows([repo, *row] for row in islice(rows, args.limit))


if __name__ == "__main__":
    main()
