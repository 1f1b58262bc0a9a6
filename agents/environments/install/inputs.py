"""What an install read of a tree, and which files of another tree would make it come out differently.

The files that it opened are recorded. Those that it looked for in vain cannot be, so a new file counts
unless there is a reason to think that the install would pass it by.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from agents.environments.install.plans import InstallPlan
from agents.environments.tree_folder import Folder, ancestors
from agents.project.paths import is_test
from agents.workspace.repository import SUBMODULE
from merge.languages import language_for

MAX_SHOWN = 100


@dataclass(frozen=True)
class InstallInputs:
    """The files of a tree that an install opened, and those that it could see but did not open."""

    versions: dict[str, str]  # the mode and blob of each file that the install opened
    unread: list[str]  # the other files that it could see

    @classmethod
    def of(cls, top: Folder, read: Collection[str]) -> "InstallInputs":
        """Split a tree's files into those that an install `read`, with their versions, and the rest.

        A submodule's files are not watched, so each submodule counts as read.
        """
        versions = {
            path: _version(top, path) for path in top.files if path in read or _is_submodule(top, path)
        }
        return cls(versions, [path for path in top.files if path not in versions])

    def edited(self, top: Folder) -> list[str]:
        """The files that the install opened, and that this tree has changed or deleted."""
        return [path for path, version in self.versions.items() if _version(top, path) != version]

    def added_or_deleted(self, top: Folder) -> list[str]:
        """The paths that this tree has added or deleted, compared with the tree that the install saw."""
        return sorted({*self.versions, *self.unread}.symmetric_difference(top.files))

    def outdated(self, plan: InstallPlan, top: Folder) -> dict[str, str]:
        """Map each file whose change in this tree invalidates the cached install to its new version.

        Those are files that the install read and depends on, and added or deleted ones that it may have
        looked for.
        """
        if not plan.sees_files:
            return {}
        paths = [path for path in self.edited(top) if not plan.unaffected_by(path)]
        lookups = _Lookups(plan, top, self.versions, self.unread)
        for path in self.added_or_deleted(top):
            if not plan.unaffected_by(path) and lookups.may_include(path):
                paths.append(path)
        return {path: _version(top, path) for path in paths}


@dataclass
class _Lookups:
    """Estimates which files an install may have looked for, since only opened files are recorded."""

    plan: InstallPlan
    top: Folder
    read: Collection[str]
    unread: Collection[str]

    def may_include(self, path: str) -> bool:
        """True if the install may have looked for this path, so that adding or deleting it matters."""
        folder, name = posixpath.split(path)
        if self._read_all_like(path):
            return True
        needs_naming = is_source(path) or path.endswith((".md", ".rst"))  # no tool takes settings from these
        if self.plan.runs_scripts:
            if not needs_naming:
                return True
            patterns = (f"*{posixpath.splitext(name)[1]}", f"{posixpath.basename(folder)}/*")
            return name in self._text or any(pattern in self._scripts for pattern in patterns)
        if needs_naming and not name.startswith("."):
            return name in self._text and not is_test(path)
        # A package manager looks for its settings beside its manifests, or in a hidden folder there.
        above_hidden = re.split(r"(?:^|/)\.(?!github\b)", folder)[0]
        return above_hidden in self._folders or name in self._text

    def _read_all_like(self, path: str) -> bool:
        """True if the install read all the files with this extension in the path's nearest known folder.

        That is the nearest folder below the root that had any files. It must have had one with the extension.
        """
        suffix = posixpath.splitext(path)[1]
        if suffix not in self._read_suffixes[path.partition("/")[0]]:  # saves a pass over all files
            return False
        for folder in ancestors(posixpath.dirname(path))[:-1]:  # the root always has a manifest that is read
            read, unread = self._read_suffixes[folder], self._unread_suffixes[folder]
            if read or unread:
                return suffix in read and suffix not in unread
        return False

    @cached_property
    def _read_suffixes(self) -> dict[str, set[str]]:
        """By folder, the extensions of the files at or below it that the install opened."""
        return _suffixes_by_folder(self.read)

    @cached_property
    def _unread_suffixes(self) -> dict[str, set[str]]:
        """By folder, the extensions of the files at or below it that the install did not open."""
        return _suffixes_by_folder(self.unread)

    @cached_property
    def _folders(self) -> set[str]:
        """The folders of the files that the install opened and depends on."""
        return {posixpath.dirname(path) for path in self.read if not self.plan.unaffected_by(path)}

    @cached_property
    def _text(self) -> str:
        """The install's script, joined with the text of the files that it opened and depends on."""
        paths = [path for path in self.read if not self.plan.unaffected_by(path)]
        return "\n".join([self.plan.script, *self.top.texts(paths)])

    @cached_property
    def _scripts(self) -> str:
        """The install's script, joined with the text of the files that it opened, except manifests.

        The file patterns in a manifest are for linters and test runners.
        """
        paths = [path for path in self.read if not self.plan.site.is_manifest(path)]
        return "\n".join([self.plan.script, *self.top.texts(paths)])


def shown_with_network(top: Folder, changed: Iterable[str], read: Iterable[str]) -> tuple[str, ...]:
    """The paths that a changed tree's install may see when it has the network, besides manifests.

    They are its `changed` inputs, and the non-source files that it `read` on the baseline, so that an edit
    cannot choose what else is exposed. Past `MAX_SHOWN` of the latter, none of them is included: an install
    that reads many files is building.
    """
    shown = [path for path in changed if top.has(path) and not _is_submodule(top, path)]
    others = [path for path in read if _is_data(top, path)]
    if len(others) <= MAX_SHOWN:
        shown += others
    return tuple(sorted(set(shown)))


def _is_data(top: Folder, path: str) -> bool:
    """True if the path is a file of the tree that is neither source code nor a submodule."""
    return top.has(path) and not (is_source(path) or _is_submodule(top, path))


def _is_submodule(top: Folder, path: str) -> bool:
    return top.repository.entries(top.tree)[path].mode == SUBMODULE


def is_source(path: str) -> bool:
    """True if the file's name shows it to be in a programming language that Remend knows."""
    return language_for(path) is not None


def _suffixes_by_folder(paths: Iterable[str]) -> dict[str, set[str]]:
    """For each folder, the extensions of those of the paths that lie in it or below it."""
    suffixes = defaultdict(set)
    for parent, suffix in {(posixpath.dirname(path), posixpath.splitext(path)[1]) for path in paths}:
        for folder in ancestors(parent):
            suffixes[folder].add(suffix)
    return suffixes


def _version(top: Folder, path: str) -> str:
    """A file's git mode and blob id as one string, or "" if the tree lacks the file."""
    entry = top.repository.entries(top.tree).get(path)
    return f"{entry.mode} {entry.blob}" if entry else ""
