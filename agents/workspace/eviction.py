"""Keeps a folder of caches or clones under a size, across threads and processes."""

import fcntl
import os
import shutil
import stat
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agents.errors import Cancelled

LOCKS = ".in-use"
DOOMED = ".evicted-"
MAX_SIZE_AGE_SECONDS = 24 * 3600


@contextmanager
def in_use(entry: Path) -> Iterator[None]:
    """Hold a shared lock that keeps `entry` from eviction, and mark it as recently used.

    It need not exist yet, so enter this before looking for it.
    """
    with _locked(entry, fcntl.LOCK_SH) as lock:
        os.utime(lock)
        try:
            yield
        finally:
            with suppress(OSError):
                os.utime(lock)


@contextmanager
def exclusive(path: Path, cancel: threading.Event | None) -> Iterator[None]:
    """Hold an exclusive lock on the file `path`, waiting for it. Raises Cancelled if `cancel` is set."""
    with path.open("w") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if cancel and cancel.is_set():
                    raise Cancelled from None
                time.sleep(0.05)
        yield


def evict(folder: Path, max_bytes: int, hurry: threading.Event | None = None) -> list[Path]:
    """Remove subfolders, least recently used first, until the rest fit. Returns those removed.

    Hidden ones, and those that `in_use` holds, are never removed. Once `hurry` is set, a size that was
    saved in the last day is used without measuring again.
    """
    for leftover in folder.glob(f"{DOOMED}*"):
        remove(leftover)
    entries = [path for path in folder.glob("[!.]*") if path.is_dir() and not path.is_symlink()]
    sizes = {entry: _size(entry, hurry) for entry in entries}
    total, removed = sum(sizes.values()), []
    for entry in sorted(entries, key=_last_used):
        if total <= max_bytes:
            break
        doomed = folder / f"{DOOMED}{uuid.uuid4().hex}"
        with suppress(BlockingIOError, FileNotFoundError):
            with _locked(entry, fcntl.LOCK_EX | fcntl.LOCK_NB) as lock:
                entry.rename(doomed)  # so that nobody ever finds half an entry
                lock.unlink()
                _size_file(entry).unlink(missing_ok=True)
            remove(doomed)
            total -= sizes[entry]
            removed.append(entry)
    return removed


def remove(folder: Path) -> None:
    """Delete a folder with its contents, even read-only ones such as Go's module cache. Ignores errors."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():
        with suppress(OSError):
            folder.chmod(0o700)
            for parent, names, _ in os.walk(folder):
                for child in (Path(parent, name) for name in names):
                    if not child.is_symlink():
                        child.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def file_sizes(folder: Path) -> Iterator[int]:
    """Yield the disk space of each entry under `folder`. Links are not followed; hard links count once."""
    pending, seen = [str(folder)], set()
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                try:
                    status = entry.stat(follow_symlinks=False)
                except OSError:
                    continue
                if stat.S_ISDIR(status.st_mode):
                    pending.append(entry.path)
                elif status.st_nlink > 1:
                    if status.st_ino in seen:
                        continue
                    seen.add(status.st_ino)
                yield max(status.st_blocks, 1) * 512


def _size(entry: Path, hurry: threading.Event | None) -> int:
    """The bytes that a cache entry takes, from a saved figure unless it has been used since.

    Walking a cache can take a minute, so `hurry` ends that early if the saved figure is recent.
    """
    record, used = _size_file(entry), _last_used(entry)
    recent = None
    with suppress(OSError, ValueError):
        measured, size = record.read_text().split()
        if float(measured) == used:
            return int(size)
        if time.time() - record.stat().st_mtime < MAX_SIZE_AGE_SECONDS:
            recent = int(size)
    total = 0
    for file_size in file_sizes(entry):
        if recent is not None and hurry and hurry.is_set():
            return recent
        total += file_size
    with suppress(OSError):
        record.write_text(f"{used!r} {total}")
    return total


def _size_file(entry: Path) -> Path:
    """The path of the file in which an entry's measured size is saved."""
    return entry.parent / LOCKS / f".{entry.name}.size"


def _lock_file(entry: Path) -> Path:
    """The path of an entry's lock file, whose modification time is the entry's last use."""
    return entry.parent / LOCKS / entry.name


def _last_used(entry: Path) -> float:
    """When an entry was last used: the mtime of its lock file, or else its own. 0 if both are gone."""
    for path in (_lock_file(entry), entry):
        with suppress(FileNotFoundError):
            return path.stat().st_mtime
    return 0


@contextmanager
def _locked(entry: Path, kind: int) -> Iterator[Path]:
    """Hold an `flock` of this kind on an entry's lock file, and yield that file's path."""
    path = _lock_file(entry)
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with path.open("a") as file:
            fcntl.flock(file, kind)
            if os.fstat(file.fileno()).st_nlink:  # else an eviction removed the lock while we waited
                yield path
                return
