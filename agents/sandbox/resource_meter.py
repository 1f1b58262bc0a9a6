"""Measures a running command from outside, so that limits hold for root and without cgroups."""

import os
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, starmap
from pathlib import Path

from agents.sandbox.options import SandboxLimits, in_units
from agents.workspace.eviction import file_sizes

PAGE = os.sysconf("SC_PAGE_SIZE")
SECONDS_BETWEEN_WALKS = 15
SECONDS_BETWEEN_PS = 0.5
SECONDS_OF_WALKING = 0.02  # in one look, so that a large folder never delays the other limits


class ResourceMeter:
    """Checks a running command's processes, memory and disk use against its limits."""

    def __init__(
        self,
        limits: SandboxLimits,
        proc: Path,
        in_memory: Sequence[Path],
        on_disk: Sequence[Path],
        session: int | None = None,
    ) -> None:
        """`proc` lists the command's processes. Where it lists others too, `session` tells them apart.

        On a system with no such folder, such as macOS, `ps` lists the session's processes.
        """
        self._limits = limits
        self._proc = proc
        self._uses_ps = session is not None and not (proc / "self").exists()
        self.seconds_between_looks = SECONDS_BETWEEN_PS if self._uses_ps else 0
        self._in_memory = in_memory
        self._on_disk = on_disk
        self._session = session
        self._walk: Iterator[int] | None = None
        self._walked = self._disk = 0
        self._walked_at = time.monotonic()
        self._filled = _filled(on_disk)

    def exceeded(self) -> str | None:
        """A phrase that names the process, disk or memory limit that the command is over now, or None."""
        limits, tasks, resident = self._limits, 0, {}
        for folder, threads, size in self.processes():
            tasks += threads
            resident[folder] = size
            if tasks > limits.processes:
                return f"the limit of {limits.processes} processes and threads"
        files = _filled(self._in_memory)
        if files + self._disk_used(list(resident)) > limits.disk_bytes:
            return f"the disk limit of {in_units(limits.disk_bytes)}"
        room = limits.memory_bytes - files
        # Resident sizes count a shared page once for each process. The exact figure is slower to get.
        if sum(resident.values()) > room and (self._uses_ps or sum(starmap(_share, resident.items())) > room):
            return f"the memory limit of {in_units(limits.memory_bytes)}"
        return None

    def processes(self) -> Iterator[tuple[Path, int, int]]:
        """Yield the /proc folder, thread count and resident bytes of each of the command's processes."""
        return self._from_ps() if self._uses_ps else self._from_proc()

    def _from_ps(self) -> Iterator[tuple[Path, int, int]]:
        """Yield the session's processes as `ps` lists them, each counted as one thread.

        A portable `ps` does not give the number of threads.
        """
        command = ["/bin/ps", "-A", "-o", "pid=", "-o", "rss="]
        for line in subprocess.run(command, capture_output=True, text=True).stdout.splitlines():
            with suppress(OSError, ValueError):
                pid, kilobytes = line.split()
                if os.getsid(int(pid)) == self._session:
                    yield self._proc / pid, 1, int(kilobytes) * 1024

    def _from_proc(self) -> Iterator[tuple[Path, int, int]]:
        """Yield the folder, threads and resident bytes of the command's processes, from /proc."""
        for folder in self._proc.glob("[0-9]*"):
            with suppress(OSError, IndexError):
                fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
                if self._session in (None, int(fields[3])):
                    yield folder, int(fields[17]), int(fields[21]) * PAGE

    def _disk_used(self, processes: list[Path]) -> int:
        """Estimate the bytes that the command's folders and deleted open files take on disk.

        Walking the folders is slow, so it is done a little in each call, and starts only when their file
        system has grown, and now and then.
        """
        now = time.monotonic()
        if self._walk is None:
            filled = _filled(self._on_disk)
            grown = filled - self._filled > self._limits.disk_bytes / 16
            self._filled = min(self._filled, filled)
            if not grown and now - self._walked_at < SECONDS_BETWEEN_WALKS:
                return self._disk
            self._walk = chain(_unlinked_sizes(processes), *map(file_sizes, self._on_disk))
            self._walked, self._filled = 0, filled
        for size in self._walk:
            self._walked += size
            if time.monotonic() - now > SECONDS_OF_WALKING:
                return max(self._disk, self._walked)
        self._walk, self._walked_at, self._disk = None, now, self._walked
        return self._disk


def _filled(folders: Sequence[Path]) -> int:
    """The bytes in use on the file systems that hold these folders."""
    used = {}
    for folder in folders:
        with suppress(OSError):
            status = os.statvfs(folder)
            used[folder.stat().st_dev] = (status.f_blocks - status.f_bfree) * status.f_frsize
    return sum(used.values())


def _share(process: Path, resident: int) -> int:
    """A process's memory in bytes with shared pages divided up (PSS), or `resident` if access is denied."""
    try:
        found = re.search(rb"^Pss: +(\d+)", (process / "smaps_rollup").read_bytes(), re.MULTILINE)
    except PermissionError:
        return resident
    except OSError:
        return 0
    return int(found[1]) * 1024 if found else 0


def _unlinked_sizes(processes: list[Path]) -> Iterator[int]:
    """Yield the size of each deleted file that the processes hold open, which no walk finds."""
    seen = set()
    for process in processes:
        with suppress(OSError):
            for descriptor in (process / "fd").iterdir():
                status = descriptor.stat()
                if status.st_nlink == 0 and (status.st_dev, status.st_ino) not in seen:
                    seen.add((status.st_dev, status.st_ino))
                    yield status.st_blocks * 512
