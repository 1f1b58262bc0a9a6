"""Works out the writes that take a working copy from one tree to another, without making any."""

import os
import stat
import tempfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from agents.errors import InputError
from agents.text import printable
from agents.workspace.repository import EXECUTABLE, SUBMODULE
from bot.local.clone import LocalClone
from bot.local.git import nul_separated
from bot.local.local_lines import keep_local_lines, with_lf
from bot.local.writes import DiskFile, Write, folders_above
from merge.git import MergeRepository
from merge.results import Conflict


@dataclass(frozen=True)
class WritePlan:
    """The file writes that apply a change, or the conflicts that prevent it."""

    writes: tuple[Write, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    """What is in the way. A plan with conflicts has no writes."""


class _PathBlocked(Exception):
    """Writing a path would lose something of the user's. The message is the conflict's reason."""


def plan_writes(clone: LocalClone, before: str, after: str, unsaved: Mapping[str, DiskFile]) -> WritePlan:
    """Plan the writes that turn the working copy, which git reads as the tree `before`, into `after`.

    If any write would lose something of the user's, the plan has only conflicts. A read-only file raises
    InputError. The `unsaved` files take the place of those on disk, and `before` has them too.
    """
    planner = _Planner(clone, before, after, unsaved)
    writes, conflicts = [], []
    for path in planner.paths:
        try:
            writes.append(planner.write(path))
        except _PathBlocked as reason:
            conflicts.append(Conflict(path, str(reason)))
    if conflicts:
        return WritePlan(conflicts=tuple(conflicts))
    for write in writes:
        if write.old and not write.old.permissions & stat.S_IWUSR:
            raise InputError(f"nothing was applied: {printable(write.path)} is read-only")
    return WritePlan(tuple(writes))


class _Planner:
    """Works out the write for each path that differs between two trees."""

    def __init__(self, clone: LocalClone, before: str, after: str, unsaved: Mapping[str, DiskFile]) -> None:
        """Compare the two trees, and check out both versions of each changed file."""
        self._clone = clone
        self._unsaved = unsaved
        changes = MergeRepository(clone.repository.path).changes(before, after)
        self._old = {path: change.old for path, change in changes.items() if change.old}
        self._new = {change.path: change.new for change in changes.values() if change.new}
        self._moved_from = {change.path: path for path, change in changes.items() if change.path != path}
        self._moved = set(self._moved_from.values())
        self._deleted = self._old.keys() - self._new.keys()
        self._old_checkout = _checked_out(clone, before, self._old)
        self._new_checkout = _checked_out(clone, after, self._new)
        self.paths = sorted({*self._old, *self._new})

    def write(self, path: str) -> Write:
        """Plan the creation, edit or deletion of one path. Raises `_PathBlocked` if that is unsafe."""
        if any(path in tree and tree[path].mode == SUBMODULE for tree in (self._old, self._new)):
            raise _PathBlocked("it is a submodule, which Remend does not change")
        if path not in self._old:
            self._require_room(path)
            source = self._moved_from.get(path)
            return Write(path, None, self._edited(source, path) if source else self._new_checkout[path])
        if path in self._new:
            return Write(path, self._on_disk(path), self._edited(path, path))
        if path not in self._moved:
            self._require_nothing_local(path)
        return Write(path, self._on_disk(path), None)

    def _on_disk(self, path: str) -> DiskFile:
        """A file's current state, with any unsaved edits. Raises `_PathBlocked` if it is not checked out."""
        if path in self._unsaved:
            return self._unsaved[path]
        if not self._file_above(path) and (file := DiskFile.read(self._clone.root / path)):
            return file
        raise _PathBlocked("it is not checked out, as in a sparse checkout")

    def _edited(self, source: str, path: str) -> DiskFile:
        """The patched file for `path`, keeping the permissions and local-only lines of `source` on disk.

        `source` is the same path, or the one that the file moved from. The patch's change to the executable
        bit is applied, and a symlink is taken as it is. Raises `_PathBlocked` if local content would be lost.
        """
        current, wanted = self._on_disk(source), self._new_checkout[path]
        if current.is_link or wanted.is_link:
            self._require_nothing_local(source)
            return wanted
        permissions = current.permissions
        if self._old[source].mode != self._new[path].mode:
            if self._new[path].mode == EXECUTABLE:
                permissions |= (permissions & 0o444) >> 2  # Whoever may read it may also execute it.
            else:
                permissions &= ~0o111
        return replace(wanted, content=self._content(source, path, current.content), permissions=permissions)

    def _content(self, source: str, path: str, on_disk: bytes) -> bytes:
        """The bytes to write for an edited file, keeping local content that git's filters hide.

        Raises `_PathBlocked` if the patch changes the lines that hold such content.
        """
        before, after = self._old_checkout[source].content, self._new_checkout[path].content
        if on_disk == before:
            return after
        repository, blob = self._clone.repository, self._new[path].id
        if on_disk == repository.blob(self._old[source].id):  # It was never converted, so it stays so.
            return repository.blob(blob)
        content = keep_local_lines(before, after, on_disk)
        if (
            content is None
            or self._clone.git.line("hash-object", f"--path={path}", "--stdin", stdin=content) != blob
        ):
            raise _PathBlocked("the patch changes lines that hold local content, which git does not store")
        return content

    def _require_nothing_local(self, path: str) -> None:
        """Raise `_PathBlocked` if a file to be removed holds content that git could not bring back."""
        content = with_lf(self._on_disk(path).content)
        if content == with_lf(self._old_checkout[path].content):
            return
        if content != with_lf(self._clone.repository.blob(self._old[path].id)):
            raise _PathBlocked("the patch removes it, and it holds local content, which git does not store")

    def _require_room(self, path: str) -> None:
        """Raise `_PathBlocked` if something that the patch does not delete is in the way of a new file."""
        if above := self._file_above(path):
            if above not in self._deleted:
                raise _PathBlocked(
                    f"the patch needs a folder at {printable(above)}, where you have a file or link"
                )
        elif os.path.lexists(self._clone.root / path):
            for mine in _contents(self._clone.root, path):
                if mine not in self._deleted:
                    raise _PathBlocked(
                        f"the patch adds a file here, which would replace your {printable(mine)}"
                    )

    def _file_above(self, path: str) -> str | None:
        """The file or link that stands where `path` needs a folder, if there is one."""
        for name in folders_above(path):
            place = self._clone.root / name
            if place.is_symlink() or (place.exists() and not place.is_dir()):
                return name
        return None


def _contents(root: Path, path: str) -> Iterator[str]:
    """The files, links and empty folders at or under a path. No file is opened, and no link is followed."""
    place = root / path
    children = sorted(place.iterdir()) if place.is_dir() and not place.is_symlink() else []
    if not children:
        yield path
    for child in children:
        yield from _contents(root, f"{path}/{child.name}")


def _checked_out(clone: LocalClone, tree: str, paths: Collection[str]) -> dict[str, DiskFile]:
    """Check these paths of `tree` out to a temporary folder with the user's git filters, and read them."""
    with tempfile.TemporaryDirectory(dir=clone.repository.path) as name:
        folder = Path(name)
        git = clone.git.with_env(
            GIT_INDEX_FILE=folder / "index", GIT_OBJECT_DIRECTORY=clone.repository.path / "objects"
        )
        whole = ("-c", "core.sparseCheckout=false", "-c", "submodule.recurse=false")
        git.run(*whole, "read-tree", tree)
        git.run(
            *whole, "checkout-index", f"--prefix={folder}/files/", "-z", "--stdin", stdin=nul_separated(paths)
        )
        files = {}
        for path in paths:
            if file := DiskFile.read(folder / "files" / path):
                files[path] = file
        return files
