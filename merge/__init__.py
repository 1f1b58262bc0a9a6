"""A three-way merge of files and git trees that understands syntax. No model takes part."""

from pathlib import Path

from merge.errors import MergeError
from merge.results import Conflict, FileMerge, TreeMerge

__all__ = ["Conflict", "FileMerge", "MergeError", "TreeMerge", "merge_file", "merge_trees"]

# The algorithm is imported on first use: most programs that import this package never merge.


def merge_file(base: bytes, ours: bytes, theirs: bytes, path: str) -> FileMerge:
    """Merge the changes from `base` to `ours` and to `theirs`. `path` chooses the language."""
    from merge import files

    return files.merge_file(base, ours, theirs, path)


def merge_trees(repo: Path, base: str, ours: str, theirs: str) -> TreeMerge:
    """Merge three commits or trees. Only new objects are written to `repo`, and none of its hooks run."""
    from merge import trees

    return trees.merge_trees(repo, base, ours, theirs)
