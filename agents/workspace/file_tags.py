"""Reads from a git tree what the classifier needs to tag its files."""

import posixpath
from collections.abc import Collection

from agents.project.classifier import ATTRIBUTES, FileTag, tags_of
from agents.project.paths import is_vendored
from agents.workspace.git_rules import attributes_of
from agents.workspace.repository import EXECUTABLE, REGULAR, Repository


def classify(repository: Repository, tree: str, paths: Collection[str]) -> dict[str, set[FileTag]]:
    """The tags of each path in a tree or commit. A path that it lacks is judged by name and attributes."""
    entries = repository.entries(tree)
    files = [path for path in paths if path in entries and entries[path].mode in (REGULAR, EXECUTABLE)]
    contents = dict(zip(files, repository.blobs(entries[path].blob for path in files), strict=True))
    attributes = attributes_of(repository, tree, paths, list(ATTRIBUTES))
    return {path: tags_of(path, contents.get(path, b""), attributes.get(path, {})) for path in paths}


def foreign_paths(repository: Repository, base: str, tree: str, paths: Collection[str]) -> set[str]:
    """The changed files that are generated or vendored, and that `base` already treats so.

    A header, an attribute or a vendor folder that only the change adds does not count, or else a change
    could hide its own code.
    """
    before = classify(repository, base, paths)
    marked = [path for path in paths if before[path] & {FileTag.GENERATED, FileTag.VENDORED}]
    after = classify(repository, tree, marked)
    found = {path for path in marked if before[path] & after[path] or path not in repository.entries(tree)}
    if vendored := list(filter(is_vendored, paths)):
        folders = {posixpath.dirname(path) for path in repository.entries(base)}
        found.update(path for path in vendored if posixpath.dirname(path) in folders)
    return found
