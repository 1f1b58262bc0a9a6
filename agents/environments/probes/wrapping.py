"""Helpers for the probes that wrap a program which takes no plug-in: they run it, and record its results."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

Row = dict[str, str | bool | None]
MAX_MESSAGE = 4000


def real(program: str) -> str:
    """Take a program's wrapper off PATH, for child processes too, and return the real program's path."""
    here = f"{os.environ['REMEND_PROBES']}/wrapped/{program}"
    os.environ["PATH"] = ":".join(part for part in os.environ["PATH"].split(":") if part != here)
    return shutil.which(program) or program


def record(command: list[str], read: Callable[[Iterable[str]], Iterator[Row]]) -> int:
    """Run a command, write the rows that `read` parses from its output, and return its exit code.

    Each row is written to the report as it comes, so that a stopped run has reported what it finished.
    """
    folder = os.environ.pop("REMEND_REPORTS", None)
    report = Path(folder, f"{time.time_ns()}.jsonl") if folder else Path(os.devnull)
    with (
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
        ) as process,
        report.open("w", buffering=1) as log,
    ):
        for row in read(process.stdout or ()):
            log.write(json.dumps(row) + "\n")
    return process.returncode


def from_root(path: str | Path) -> str:
    """Convert a path to one relative to the checkout's root."""
    return os.path.relpath(path, os.environ["REMEND_ROOT"])
