"""A three-way merge of files and git trees that understands syntax. No model takes part."""

from merge.errors import MergeError
from merge.files import merge_file
from merge.results import Conflict, FileMerge, TreeMerge
from merge.trees import merge_trees

__all__ = ["Conflict", "FileMerge", "MergeError", "TreeMerge", "merge_file", "merge_trees"]
