"""Runs git through GitPython, with exactly the environment that the caller gives.

Importing GitPython starts git and takes longer than most merges, so import this module where git is run.
"""

import os
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

# Otherwise the import fails where git is missing, and `remend doctor` could not say so.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")

from git import Git, GitCommandNotFound

IDLE_SECONDS = 5.0
_NOT_FOUND = 127


class GitNotFound(Exception):
    """Git is not on PATH."""


class _Git(Git):
    """GitPython's command runner, with a fixed folder, `-c` settings and an exact environment."""

    def __init__(self, folder: Path | str, settings: Sequence[str], env: Mapping[str, str]) -> None:
        # GitPython would expand a `$` in the name of a working directory, so git changes to it instead.
        super().__init__()
        self.options = ["-C", str(folder), *(word for setting in settings for word in ("-c", setting))]
        self.variables = env

    def execute(self, command: Any, *args: Any, **options: Any) -> Any:
        """Run a git command with this object's folder, settings and only its environment variables.

        GitPython can add to this process's variables but not remove any, so `env -u` does that.
        """
        unwanted = {*os.environ, "LANGUAGE", "LC_ALL"} - self.variables.keys()
        launcher = ["/usr/bin/env", *(f"-u{name}" for name in unwanted if name)]
        whole = [*launcher, "git", *self.options, *command[1:]]
        return super().execute(whole, *args, **options, env=self.variables)

    def _parse_object_header(self, header_line: str) -> tuple[str, str, int]:
        """Split a `git cat-file` header into id, type and size. GitPython's version refuses SHA-256 ids."""
        id_, kind, size = os.fsdecode(header_line).split()
        return id_, kind, int(size)


def run(
    folder: Path | str,
    args: Sequence[str],
    *,
    settings: Sequence[str] = (),
    env: Mapping[str, str],
    stdin: bytes = b"",
    cancel: threading.Event | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run a git command and return its output and exit status, without raising if it fails.

    It is terminated if `cancel` is set. Raises GitNotFound if git is not installed.
    """
    try:
        handle = _Git(folder, settings, env).execute(["git", *args], istream=subprocess.PIPE, as_process=True)
    except GitCommandNotFound:
        raise GitNotFound from None
    process, done = handle.proc, threading.Event()
    with process:
        if cancel:
            threading.Thread(target=_kill_if_cancelled, args=(process, cancel, done), daemon=True).start()
        try:
            stdout, stderr = process.communicate(stdin)
        finally:
            done.set()
            process.terminate()  # It is still running only if this thread was interrupted.
    if process.returncode == _NOT_FOUND and b"env: " in stderr:
        raise GitNotFound
    return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)


def _kill_if_cancelled(
    process: subprocess.Popen[bytes], cancel: threading.Event, done: threading.Event
) -> None:
    """Poll until `done` is set, and terminate the process if `cancel` is set first."""
    while not done.wait(0.1):
        if cancel.is_set():
            process.terminate()


class ObjectReader:
    """Reads objects through one long-lived `git cat-file`. Threads may share it.

    The process starts with the first read. It ends on `close`, after a few idle seconds, or with Python.
    """

    def __init__(self, folder: Path, settings: Sequence[str], env: Mapping[str, str]) -> None:
        self._git = _Git(folder, settings, env)
        self._lock = threading.Lock()
        self._last_used = 0.0
        self._closed: threading.Event | None = None  # A new event for each process; None while none runs.

    def read(self, name: str) -> tuple[str, bytes] | None:
        """Return the id and content of a git object such as `ID^{tree}`, or None if it cannot be read."""
        with self._lock:
            # A process may have been killed, or have started before the object's folder was borrowed.
            was_running = self._closed is not None
            return self._read(name) or (self._read(name) if was_running else None)

    def close(self) -> None:
        """End the `git cat-file` process. A later read starts another."""
        with self._lock:
            self._stop()

    def _read(self, name: str) -> tuple[str, bytes] | None:
        """Try once to read an object's id and content. On failure, stop the process and return None.

        The first success starts the thread that ends an idle process. The caller holds the lock.
        """
        found = None
        try:
            with suppress(ValueError, BrokenPipeError):
                id_, _, size, content = self._git.get_object_data(name)
                found = (id_, content) if len(content) == size else None
        finally:
            if not found:  # What is left in the pipe is unknown.
                self._stop()
        self._last_used = time.monotonic()
        if found and not self._closed:
            self._closed = threading.Event()
            threading.Thread(target=self._close_when_idle, args=(self._closed,), daemon=True).start()
        return found

    def _close_when_idle(self, closed: threading.Event) -> None:
        """Wait in a thread, and stop the git process once it has been unused for `IDLE_SECONDS`."""
        while not closed.wait(IDLE_SECONDS):
            with self._lock:
                if time.monotonic() - self._last_used >= IDLE_SECONDS:
                    self._stop()

    def _stop(self) -> None:
        """End the `git cat-file` process and its idle-timeout thread. The caller holds the lock."""
        self._git.clear_cache()
        if self._closed:
            self._closed.set()
            self._closed = None
