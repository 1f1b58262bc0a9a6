"""Writes a set of files to a working copy: all of them, or none.

New contents are first written in full to a staging folder, and then renamed into place, so a file is never
half written. What they replace is kept in that folder until the end, so undoing needs no disk space.
"""

import os
import shutil
import signal
import stat
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from agents.errors import InputError
from agents.text import printable

STAGING_PREFIX = ".remend-apply-"


@dataclass(frozen=True)
class DiskFile:
    """A file as it is on disk. For a link, the content is its target."""

    content: bytes
    permissions: int
    is_link: bool = False

    @classmethod
    def read(cls, place: Path) -> "DiskFile | None":
        """The file or link at `place`. None if nothing is there, or something else such as a folder."""
        try:
            mode = place.lstat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISLNK(mode):
            return cls(os.fsencode(os.readlink(place)), stat.S_IMODE(mode), is_link=True)  # noqa: PTH115 (exact)
        return cls(place.read_bytes(), stat.S_IMODE(mode)) if stat.S_ISREG(mode) else None


@dataclass(frozen=True)
class Write:
    """One change to a path. `old` is None for a new file, and `new` is None for a deletion."""

    path: str
    old: DiskFile | None
    new: DiskFile | None


def perform(root: Path, writes: Sequence[Write]) -> None:
    """Create, replace and delete these files under `root`, all or none, with signals delayed meanwhile.

    On an error it restores the working copy, and raises an InputError with the cause.
    """
    if not writes:
        return
    with _signals_deferred():
        transaction = _Transaction(root)
        try:
            transaction.run(_in_safe_order(writes))
        except OSError as error:
            cause = f"cannot write {printable(transaction.current)}: {error.strerror or error}"
            raise InputError(f"nothing was applied: {cause}") from None


def folders_above(path: str) -> list[str]:
    """The folders that lead to a path, outermost first."""
    return [str(folder) for folder in reversed(PurePosixPath(path).parents[:-1])]


def _in_safe_order(writes: Sequence[Write]) -> list[Write]:
    """Order writes with deletions last, so that a moved file always exists somewhere.

    A deletion that is in a new file's way comes first.
    """
    additions = [write for write in writes if write.new]
    files = {write.path for write in additions}
    folders = {folder for path in files for folder in folders_above(path)}
    first: list[Write] = []
    last: list[Write] = []
    for write in writes:
        if not write.new:
            in_the_way = write.path in folders or files.intersection(folders_above(write.path))
            (first if in_the_way else last).append(write)
    return [*first, *additions, *last]


class _Transaction:
    """Makes a set of file writes through a staging folder, and undoes them all if one fails."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._undo = ExitStack()
        self.current = str(root)
        """What is being written, for the message of an error."""

    def run(self, writes: Sequence[Write]) -> None:
        """Stage every new file, swap them all into place, and remove the folders that deletions emptied.

        On any error it rolls back and re-raises.
        """
        staging = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=self._root))
        try:
            (staging / ".gitignore").write_text("*\n")  # A kill leaves the folder behind.
            for number, write in enumerate(writes):
                self._stage(write, staging / f"new-{number}")
            for number, write in enumerate(writes):
                self._swap(write, staging / f"new-{number}", staging / f"old-{number}")
        except BaseException:
            self._roll_back(staging)
            raise
        shutil.rmtree(staging, ignore_errors=True)
        for write in writes:
            if not write.new:
                self._remove_empty_folders(write.path)

    def _roll_back(self, staging: Path) -> None:
        """Undo the swaps made so far and delete the staging folder. If that fails, raise InputError."""
        try:
            self._undo.close()
        except OSError as error:
            raise InputError(
                f"the patch is partly applied, and cannot be undone: {error.strerror}. "
                f"The files that it replaced are in {staging}"
            ) from None
        shutil.rmtree(staging, ignore_errors=True)

    def _stage(self, write: Write, staged: Path) -> None:
        """Create a write's new file or symlink at `staged`, with its permissions. Deletions are skipped."""
        self.current = write.path
        if not write.new:
            return
        if write.new.is_link:
            staged.symlink_to(os.fsdecode(write.new.content))
            return
        with staged.open("xb") as file:
            file.write(write.new.content)
            file.flush()
            os.fsync(file.fileno())
        if write.old and not write.old.is_link:
            _copy_ownership(self._root / write.path, staged)
        staged.chmod(write.new.permissions)

    def _swap(self, write: Write, staged: Path, backup: Path) -> None:
        """Put a staged file in place, or delete the path, keeping a backup and recording how to undo it.

        Raises OSError if the file has changed since the write was planned.
        """
        self.current, place = write.path, self._root / write.path
        if DiskFile.read(place) != write.old:
            raise OSError("it changed while the patch was being applied")
        if not write.new:
            place.rename(backup)
            self._undo.callback(backup.rename, place)
        elif write.old:
            try:
                os.link(place, backup, follow_symlinks=False)
            except OSError:  # Some file systems have no hard links.
                shutil.copy2(place, backup, follow_symlinks=False)
            staged.replace(place)
            self._undo.callback(backup.replace, place)
        else:
            self._make_room(write.path)
            staged.rename(place)
            self._undo.callback(place.unlink)

    def _make_room(self, path: str) -> None:
        """Create the folders above a new file, and remove an emptied folder that has its name."""
        for folder in (self._root / name for name in folders_above(path)):
            if not folder.is_dir():
                folder.mkdir()
                self._undo.callback(folder.rmdir)
        for name, _, _ in os.walk(self._root / path, topdown=False):
            folder = Path(name)
            permissions = stat.S_IMODE(folder.stat().st_mode)
            folder.rmdir()
            self._undo.callback(folder.chmod, permissions)
            self._undo.callback(folder.mkdir)

    def _remove_empty_folders(self, path: str) -> None:
        """As git does, remove the folders that a deletion emptied, but never the current one."""
        with suppress(OSError):
            for name in reversed(folders_above(path)):
                if (self._root / name).samefile("."):
                    return
                (self._root / name).rmdir()


def _copy_ownership(source: Path, target: Path) -> None:
    """Give `target` the owner and group of `source` where allowed, and its mode and extended attributes.

    The target's modification time is set to now.
    """
    status = source.stat()
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.chown(target, owner, group)
    shutil.copystat(source, target)
    os.utime(target)  # Git and build tools must see that the file changed.


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Delay SIGINT, SIGTERM and SIGHUP until the block ends. Outside the main thread it does nothing."""
    received: list[int] = []
    try:
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                    previous = signal.signal(number, lambda number, _: received.append(number))
                    stack.callback(signal.signal, number, previous)
            yield
    finally:
        if received:
            signal.raise_signal(received[0])
