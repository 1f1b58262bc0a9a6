"""Runs a git command, and turns its failure into the right error."""

import errno
import os
import re
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from agents.errors import Cancelled, InputError

OLDEST = (2, 38)  # It brought `merge-tree --write-tree`, which tells whether a pull request conflicts.
DISK_FULL = re.compile(r"^(?!remote:).*(No space left on device|Out of diskspace)", re.MULTILINE)


class GitError(Exception):
    """A git command failed. The message is what git said."""

    def __init__(self, message: str, stdout: bytes = b"") -> None:
        super().__init__(message)
        self.stdout = stdout


def run_git(
    *args: str,
    folder: str | Path = "/",
    settings: Sequence[str] = (),
    stdin: bytes = b"",
    env: Mapping[str, str] = os.environ,
    cancel: threading.Event | None = None,
) -> bytes:
    """Run git in `folder` and return its output. Without `env`, it has the user's configuration.

    Raises GitError if it fails, OSError if the disk is full, InputError if git is missing, or Cancelled.
    """
    from merge import git_process

    try:
        done = git_process.run(folder, args, settings=settings, env=env, stdin=stdin, cancel=cancel)
    except git_process.GitNotFound:
        raise InputError("git is not on PATH: install it") from None
    if not done.returncode:
        return done.stdout
    if cancel and cancel.is_set():
        raise Cancelled
    said = done.stderr.decode(errors="replace").strip()
    if DISK_FULL.search(said):  # No GitError, which callers may take for a missing object or a conflict.
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), env.get("GIT_OBJECT_DIRECTORY", folder))
    raise GitError(said, done.stdout)


def require_git() -> str:
    """Return the installed git's version. Raises InputError if git is missing or too old."""
    version = run_git("version").decode().split()[2]
    if tuple(map(int, version.split(".")[:2])) < OLDEST:
        raise InputError(f"git {version} is too old: install {OLDEST[0]}.{OLDEST[1]} or later")
    return version
