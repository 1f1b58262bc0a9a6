"""Merges three versions of one file."""

from merge.lines import merge_lines
from merge.results import Conflict, FileMerge


def merge_file(base: bytes, ours: bytes, theirs: bytes, path: str) -> FileMerge:
    """Merge the changes from `base` to `ours` and to `theirs`. `path` chooses the language."""
    if base in (ours, theirs) or ours == theirs:
        return FileMerge(theirs if ours == base else ours, "trivial")
    if any(b"\0" in each for each in (base, ours, theirs)):
        return FileMerge(ours, "conflict", (Conflict(path, "both sides changed a binary file"),))
    content, conflicts = merge_lines(base, ours, theirs)
    if conflicts:
        return FileMerge(content, "conflict", (Conflict(path, "both sides changed the same lines"),))
    return FileMerge(content, "line")
