"""Finds out which files of a folder a command opens."""

import ctypes
import os
import select
import struct
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

_IN_OPEN = 0x20
_IN_Q_OVERFLOW = 0x4000
_EVENT = struct.Struct("iIII")  # watch, mask, cookie, length of the name that follows


@contextmanager
def watch_reads(folder: Path, paths: Collection[str]) -> Iterator[set[str]]:
    """Yield a set that, after the block, holds those of `paths` that were opened, moved or changed in it.

    Where the kernel cannot tell (it has no inotify, or runs out of watches or events), that is all of them.
    """
    read: set[str] = set()
    before = {path: _change_time(folder / path) for path in paths}
    try:
        watcher = _ReadWatcher(folder, paths)
    except OSError:
        read.update(paths)
        yield read
        return
    try:
        yield read
    finally:
        watcher.stop()
    for path, changed in before.items():
        place = folder / path
        # Following a symbolic link raises no event, and nor does making a hard link.
        if (
            watcher.overflowed
            or path in watcher.opened
            or place.is_symlink()
            or _change_time(place) != changed
        ):
            read.add(path)


def _change_time(path: Path) -> int | None:
    """A path's ctime in nanoseconds, without following a link. None if it cannot be read."""
    try:
        return path.lstat().st_ctime_ns
    except OSError:
        return None


class _ReadWatcher:
    """Records which files are opened, with inotify. A thread drains the kernel's short queue."""

    def __init__(self, folder: Path, paths: Collection[str]) -> None:
        """Start watching the folders of these paths. Raises OSError if inotify cannot."""
        if sys.platform != "linux":
            raise OSError("inotify needs Linux")
        self.opened: set[str] = set()
        self.overflowed = False
        self._folders: dict[int, str] = {}
        libc = ctypes.CDLL(None)
        if (descriptor := libc.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK)) < 0:
            raise OSError("no inotify instance is left")
        self._events: int = descriptor
        for parent in {path[: path.rfind("/") + 1] for path in paths}:
            if (watch := libc.inotify_add_watch(descriptor, os.fsencode(folder / parent), _IN_OPEN)) < 0:
                os.close(descriptor)
                raise OSError("no inotify watch is left")
            self._folders[watch] = parent
        self._stopped, self._stop = os.pipe()
        self._thread = threading.Thread(target=self._collect, name="reads", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Read the remaining events, end the thread and close the descriptors."""
        os.write(self._stop, b".")
        self._thread.join()
        for descriptor in (self._events, self._stopped, self._stop):
            os.close(descriptor)

    def _collect(self) -> None:
        """Add each opened path to `opened`, and note any overflow, until stopped."""
        poll = select.poll()
        poll.register(self._events, select.POLLIN)
        poll.register(self._stopped, select.POLLIN)
        while self._events in dict(poll.poll()):
            events, start = os.read(self._events, 2**16), 0
            while start < len(events):
                watch, mask, _, length = _EVENT.unpack_from(events, start)
                start += _EVENT.size + length
                name = os.fsdecode(events[start - length : start].rstrip(b"\0"))
                if mask & _IN_Q_OVERFLOW:
                    self.overflowed = True
                else:
                    self.opened.add(self._folders[watch] + name)
