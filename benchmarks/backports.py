"""Carries real backports on which `git cherry-pick` conflicts, and compares each with what people committed.

python -m benchmarks.backports CLONES OWNER/NAME...
"""

import argparse
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.merge import agrees
from benchmarks.merge_clones import borrowing, find_clone
from merge import git, merge_trees

PICKED = re.compile(r"\(cherry picked from commit ([0-9a-f]{40})\)")
VERDICTS = ("as people did", "otherwise", "in conflict")
IDENTITY = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com")


class Backport(NamedTuple):
    commit: str
    original: str

    @property
    def trees(self) -> tuple[str, str, str]:
        """As `backport` gives them to the merge: the change's base, its head, and the other branch."""
        return f"{self.original}^", self.original, f"{self.commit}^"


def backports(clone: git.MergeRepository) -> Iterator[Backport]:
    """Newest first, one for each original. Neither is a merge, and the branch lacks the original."""
    options = (
        "--branches",
        "--tags",
        "--no-merges",
        "-z",
        "--format=%H %B",
        "--grep=cherry picked from commit",
    )
    seen = set()
    for entry in git.run(clone.folder, "log", *options).stdout.decode(errors="replace").split("\0"):
        commit, originals = entry[:40], set(PICKED.findall(entry))
        if len(originals) == 1 and (original := originals.pop()) not in seen:
            seen.add(original)
            parents = git.run(clone.folder, "rev-parse", f"{original}^@", worst=128)
            has_it = git.run(clone.folder, "merge-base", "--is-ancestor", original, commit, worst=128)
            if not parents.returncode and len(parents.stdout.split()) == 1 and has_it.returncode == 1:
                yield Backport(commit, original)


def git_conflicts(scratch: git.MergeRepository, backport: Backport) -> list[str] | None:
    """The files in which `git cherry-pick` stops. It is the merge of two commits on the change's base."""
    base, change, branch = backport.trees
    grafted = git.run(
        scratch.folder, *IDENTITY, "commit-tree", f"{branch}^{{tree}}", "-p", base, "-m", "graft"
    )
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    merged = git.run(
        scratch.folder, "merge-tree", *options, grafted.stdout.decode().strip(), change, worst=128
    )
    return merged.stdout.decode(errors="replace").split("\0")[1:-1] if merged.returncode <= 1 else None


def carry(scratch: git.MergeRepository, backport: Backport) -> tuple[str, list[str]]:
    """The verdict, and the files that are in conflict or that differ from people's."""
    merged = merge_trees(scratch.folder, *backport.trees)
    if not merged.clean:
        return "in conflict", [conflict.path for conflict in merged.conflicts]
    branch = scratch.entries(scratch.tree(backport.trees[2]))
    differing = [
        path
        for path, change in scratch.changes(merged.tree, backport.commit, renames=False).items()
        if not (change.old and change.new and change.old.is_file and change.new.is_file)
        or not agrees(
            scratch.read(change.old),
            scratch.read(change.new),
            scratch.read(branch[path]) if path in branch else b"",
            path,
        )
    ]
    return "otherwise" if differing else "as people did", differing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clones", type=Path, help="a folder of clones, with their release branches")
    parser.add_argument("repos", nargs="+", metavar="OWNER/NAME")
    parser.add_argument("--limit", type=int, default=30, help="backports a repository, newest first")
    parser.add_argument("--clean", action="store_true", help="take those that git carries, not its conflicts")
    args = parser.parse_args()
    counts: dict[str, Counter[str]] = {}
    for repo in args.repos:
        clone, counts[repo] = find_clone(args.clones, repo), Counter()
        with borrowing(clone) as scratch:
            tried = ((each, git_conflicts(scratch, each)) for each in backports(clone))
            wanted = (each for each, paths in tried if paths is not None and bool(paths) != args.clean)
            for backport in islice(wanted, args.limit):
                verdict, paths = carry(scratch, backport)
                counts[repo][verdict] += 1
                print(repo, backport.commit[:12], verdict, " ".join(paths[:5]), sep="\t", flush=True)
    print(f"\n{'':28}", *(f"{each:>14}" for each in VERDICTS))
    for name, count in [*counts.items(), ("all", sum(counts.values(), Counter()))]:
        print(f"{name:28}", *(f"{count[each]:14}" for each in VERDICTS))


if __name__ == "__main__":
    main()
