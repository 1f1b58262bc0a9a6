"""Reads how a repository's `.gitattributes` files say that a path is merged."""

from collections.abc import Iterable, Mapping

from merge.git import GitEntry, MergeRepository
from merge.results import Driver

# Any other value of the `merge` attribute names a program in git's configuration, which is never run.
_BUILT_IN: dict[str, Driver] = {"union": "union", "binary": "binary", "unset": "binary"}


def is_attributes_file(path: str) -> bool:
    return path.rpartition("/")[2] == ".gitattributes"


def drivers(store: MergeRepository, files: Mapping[str, GitEntry], paths: Iterable[str]) -> dict[str, Driver]:
    """Map each path to the `union` or `binary` merge driver that `.gitattributes` sets for it.

    The `.gitattributes` files are taken from `files`. Paths with any other driver are left out.
    """
    sources = {path: entry for path, entry in files.items() if is_attributes_file(path) and entry.is_file}
    values = store.attribute("merge", sources, paths) if sources else {}
    return {path: _BUILT_IN[value] for path, value in values.items() if value in _BUILT_IN}
