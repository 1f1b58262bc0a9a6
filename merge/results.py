"""What the merge of a file returns."""

from typing import Literal, NamedTuple

Method = Literal["trivial", "line", "syntax", "rename", "move", "conflict", "lock"]
"""`merge_file` and `merge_trees` never return `lock`: it is for a caller that regenerates a lock file."""
Driver = Literal["text", "union", "binary"]
"""Git's built-in ways to merge a file, which the attribute `merge` chooses among."""


class Conflict(NamedTuple):
    """A file that could not be merged, and why."""

    path: str
    reason: str


class FileMerge(NamedTuple):
    """The result of merging one file."""

    content: bytes
    """The merged file. After a conflict it has both sides between markers, or our version if binary."""
    method: Method
    conflicts: tuple[Conflict, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def clean(self) -> bool:
        """True if the file merged without conflicts."""
        return not self.conflicts
