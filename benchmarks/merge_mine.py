"""Lists the files that both parents of a merge commit changed, as a table for `benchmarks.merge`.

python -m benchmarks.merge_mine CLONES OWNER/NAME... > more-merges.tsv
"""

import argparse
import csv
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from merge import git
from merge.languages import language_for
from merge.lines import merge_lines

BLOBS = ("base_blob", "ours_blob", "theirs_blob", "merged_blob")
COLUMNS = ("repo", "language", "merge_commit", "path", *BLOBS)


def find_clone(clones: Path, repo: str) -> git.Repository:
    owner, _, name = repo.rpartition("/")
    for folder in (f"{owner}+{name}/repo", f"{owner}+{name}", repo, name, f"{name}.git"):
        if (clones / folder).is_dir():
            return git.Repository(clones / folder)
    raise SystemExit(f"no clone of {repo} in {clones}")


def changed_by_both(clone: git.Repository) -> Iterator[tuple[str, str, list[git.Entry]]]:
    log = git.run(clone.folder, "rev-list", "--min-parents=2", "--max-parents=2", "--parents", "HEAD")
    for line in log.stdout.decode().splitlines():
        commit, *parents = line.split()
        bases = git.run(clone.folder, "merge-base", "--all", *parents, worst=1).stdout.decode().split()
        if len(bases) != 1 or bases[0] in parents:
            continue
        ours, theirs = (clone.changes(bases[0], parent, renames=False) for parent in parents)
        paths = sorted(path for path in ours.keys() & theirs.keys() if language_for(path))
        merged = clone.entries(commit) if paths else {}
        for path in paths:
            entries = [ours[path].old, ours[path].new, theirs[path].new, merged.get(path)]
            if all(entry and entry.is_file for entry in entries) and entries[1] != entries[2]:
                yield commit, path, entries


def mine(clone: git.Repository, repo: str, conflicting: bool) -> Iterator[list[str]]:
    for commit, path, entries in changed_by_both(clone):
        texts = [clone.read(entry) for entry in entries[:3]]
        if not any(b"\0" in text for text in texts) and bool(merge_lines(*texts)[1]) == conflicting:
            yield [repo, language_for(path).name, commit, path, *(entry.id for entry in entries)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clones", type=Path, help="a folder of clones")
    parser.add_argument("repos", nargs="+", metavar="OWNER/NAME")
    parser.add_argument("--limit", type=int, default=60, help="files a repository, newest first")
    parser.add_argument("--clean", action="store_true", help="list files that git merges, not its conflicts")
    args = parser.parse_args()
    table = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
    table.writerow(COLUMNS)
    for repo in args.repos:
        table.writerows(islice(mine(find_clone(args.clones, repo), repo, not args.clean), args.limit))


if __name__ == "__main__":
    main()
