"""What a merge returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Method = Literal["trivial", "line", "syntax", "rename", "move", "conflict", "lock"]
"""`merge_file` and `merge_trees` never give `lock`: it is for a host that settles a lock file's conflict."""


@dataclass(frozen=True)
class Conflict:
    path: str
    reason: str


@dataclass(frozen=True)
class FileMerge:
    content: bytes
    """The merged file. After a conflict it keeps both sides between markers; a binary file stays ours."""
    method: Method
    conflicts: tuple[Conflict, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def clean(self) -> bool:
        return not self.conflicts


@dataclass(frozen=True)
class TreeMerge:
    tree: str
    """The id of the merged tree, which exists after a conflict too."""
    conflicts: tuple[Conflict, ...] = ()
    methods: Mapping[str, Method] = field(default_factory=dict)
    """How each file that both sides changed was merged, by its path in `tree`."""
    notes: tuple[str, ...] = ()

    @property
    def clean(self) -> bool:
        return not self.conflicts
