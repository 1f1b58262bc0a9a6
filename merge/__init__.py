"""A three-way merge of files and git trees that understands syntax. No model takes part.

As git's merge driver, this package starts once for each file. So the modules that merge code import
neither `dataclasses`, `pathlib` nor `subprocess`, and everything else is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from merge.errors import MergeError
from merge.results import Conflict, FileMerge

if TYPE_CHECKING:
    from merge.files import merge_file
    from merge.trees import TreeMerge, merge_trees

__all__ = ["Conflict", "FileMerge", "MergeError", "TreeMerge", "merge_file", "merge_trees"]

_MODULES = {"merge_file": "merge.files", "merge_trees": "merge.trees", "TreeMerge": "merge.trees"}


def __getattr__(name: str) -> object:
    """Import `merge_file`, `merge_trees` or `TreeMerge` on first use."""
    if name not in _MODULES:
        raise AttributeError(f"module 'merge' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
