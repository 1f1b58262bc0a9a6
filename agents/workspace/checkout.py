"""A tree on disk, for commands to run in.

Untrusted code may leave anything in the folder. So git's index lies outside it, git is never let into a
repository that it finds there, and files are read back without following links.
"""

import json
import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from agents.errors import InputError
from agents.workspace.eviction import remove
from agents.workspace.files import MAX_FILE_BYTES
from agents.workspace.history import History
from agents.workspace.repository import EXECUTABLE, LINK, REGULAR, Changes, File, Repository
from agents.workspace.submodules import on_disk

AUTHOR = ("Remend", "remend@localhost")
FOLDER_MODE = 0o755


class _Seal(NamedTuple):
    """A record of what the last reset left in a checkout, for finding what has changed since."""

    tree: str
    inodes: dict[str, int]
    """The inode of each folder. Renaming a folder moves its contents without changing their times."""
    time_ns: int
    """A file or folder that changed after this is not to be trusted."""


class Checkout:
    """A reusable folder into which git trees are written, and from which changes are read safely."""

    tree: str
    written: str  # that tree as it is on disk, with its submodules' files
    history: History | None = None  # what its `.git` reads, which commands must be shown too

    def __init__(self, repository: Repository, folder: Path) -> None:
        """Use a new or used folder, whose state is kept in files beside it. Call `reset` first."""
        self.repository = repository
        self.folder = folder
        self.index = folder.with_suffix(".index")
        self._oldest = folder.with_suffix(".written")  # no file is older than this
        self._sealed = folder.with_suffix(".sealed")  # holds the `_Seal` of the last reset
        self._env = {"GIT_INDEX_FILE": str(self.index), "GIT_WORK_TREE": str(folder)}
        self._unchanged: str | None = None  # the tree that was last found untouched

    def reset(self, tree: str) -> None:
        """Make the folder hold the files of `tree` and nothing else, reusing those that are untouched."""
        seal = self._read_seal()
        # So that after a crash from here on, the next reset starts from nothing.
        self._sealed.unlink(missing_ok=True)
        if seal:
            self._sweep(seal, on_disk(self.repository, tree))
        else:
            remove(self.folder)
            self.folder.mkdir(parents=True)
            self.index.unlink(missing_ok=True)
            self._oldest.touch()
        Path(f"{self.index}.lock").unlink(missing_ok=True)
        self._unchanged = None
        self.move_to(tree)
        folders = folders_of(self.repository, self.written)
        inodes = {path: os.lstat(f"{self.folder}/{path}").st_ino for path in folders}
        self._sealed.write_text(json.dumps([self.written, inodes]))

    def _read_seal(self) -> _Seal | None:
        """The record of the last reset. None if that did not finish, or its tree or folder is gone."""
        with suppress(FileNotFoundError, ValueError, InputError):
            tree, inodes = json.loads(self._sealed.read_bytes())
            if self.folder.exists():
                return _Seal(self.repository.tree_of(tree), inodes, self._sealed.stat().st_ctime_ns)
        return None

    def _sweep(self, seal: _Seal, wanted: str) -> None:
        """Delete what was added or touched since the last reset, or is not in the tree `wanted`.

        No program can set a ctime back, and a folder's ctime changes whenever it gains or loses an entry. So
        only those folders are searched for additions.
        """
        layout, pending = _layout(self.repository, seal.tree), ["."]
        files, folders = self.repository.entries(wanted), folders_of(self.repository, wanted)
        self._delete_additions(".", layout)
        root = os.open(self.folder, os.O_RDONLY)
        try:
            while pending:
                for path in layout[pending.pop()]:
                    try:
                        status = os.lstat(path, dir_fd=root)
                    except FileNotFoundError:
                        continue
                    is_touched = status.st_ctime_ns >= seal.time_ns
                    if path not in layout:
                        if is_touched or path not in files:
                            _delete(self.folder / path)
                    elif (
                        path in folders
                        and stat.S_ISDIR(status.st_mode)
                        and status.st_ino == seal.inodes[path]
                    ):
                        pending.append(path)
                        if is_touched:
                            self._delete_additions(path, layout)
                    else:
                        _delete(self.folder / path)
        finally:
            os.close(root)

    def _delete_additions(self, folder: str, layout: Mapping[str, list[str]]) -> None:
        """Restore a folder's permissions, and delete its entries that `layout` does not list."""
        (self.folder / folder).chmod(FOLDER_MODE)
        known = {path.rpartition("/")[2] for path in layout[folder]}
        for place in (self.folder / folder).iterdir():
            if place.name not in known:
                _delete(place)

    def move_to(self, tree: str) -> None:
        """Make the tracked files those of `tree`. Only those that differ are written."""
        if tree != self._unchanged:
            self.written = on_disk(self.repository, tree)
            self.repository.git("read-tree", "--reset", "-u", self.written, env=self._env)
        self.tree, self._unchanged = tree, None

    def make_newer_than(self, time_ns: int) -> None:
        """Write every tracked file again if any may be older than this time.

        Otherwise a build tool would trust what it built at that time.
        """
        if self._oldest.stat().st_mtime_ns < time_ns:
            self.index.unlink()
            self._unchanged = None
            self.move_to(self.tree)
            os.utime(self._oldest, ns=(time_ns, time_ns))

    def touched(self) -> list[str]:
        """The tracked files that may have changed since they were written."""
        # `git add` would run git inside a nested repository, under that repository's config.
        names = self.repository.git("diff-files", "-z", "--name-only", "--ignore-submodules", env=self._env)
        self._unchanged = None if names else self.tree
        own = self.repository.entries(self.tree)  # and not a submodule's
        return [path for path in map(os.fsdecode, names.split(b"\0")[:-1]) if path in own]

    def read(self, paths: Iterable[str], limit: int = MAX_FILE_BYTES) -> Changes:
        """Read these files from disk without following links. One that is gone maps to None.

        Files that are unreadable or over `limit` bytes are left out.
        """
        changes: Changes = {}
        for path in paths:
            place = self.folder / path
            if not self.contains(place.parent) or not os.path.lexists(place):
                changes[path] = None
            elif stat.S_ISLNK((info := place.lstat()).st_mode):
                changes[path] = File(mode=LINK, content=os.fsencode(place.readlink()))
            elif not stat.S_ISREG(info.st_mode):
                changes[path] = None
            elif info.st_size <= limit and os.access(place, os.R_OK):
                mode = EXECUTABLE if info.st_mode & stat.S_IXUSR else REGULAR
                changes[path] = File(mode=mode, content=place.read_bytes())
        return changes

    def contains(self, place: Path) -> bool:
        """True if the path from the checkout's root to `place` has no symbolic link in it."""
        return Path(os.path.realpath(place)) == self.folder.resolve() / place.relative_to(self.folder)


def _delete(place: Path) -> None:
    """Delete a file, a link or a whole folder, without following a link."""
    if place.is_dir() and not place.is_symlink():
        remove(place)
    else:
        place.unlink()


@lru_cache(maxsize=16)
def _layout(repository: Repository, tree: str) -> dict[str, list[str]]:
    """For each folder of a tree, the paths of the files and folders directly in it. The root is `.`."""
    folders = folders_of(repository, tree) - {""}
    layout: dict[str, list[str]] = {folder: [] for folder in (".", *folders)}
    for path in (*folders, *repository.entries(tree)):
        layout[path.rpartition("/")[0] or "."].append(path)
    return layout


@lru_cache(maxsize=16)
def folders_of(repository: Repository, tree: str) -> frozenset[str]:
    """Every folder in a tree, the root as "". Pass an id, since the answer is cached."""
    folders = {""}
    for path in repository.entries(tree):
        while (path := path.rpartition("/")[0]) not in folders:
            folders.add(path)
    return frozenset(folders)
