"""For probes that stand in for a program which takes no plug-in: they run it, and record its results."""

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
    """The program that a probe stands in for. What it starts finds that one too."""
    here = f"{os.environ['REMEND_PROBES']}/wrapped/{program}"
    os.environ["PATH"] = ":".join(part for part in os.environ["PATH"].split(":") if part != here)
    return shutil.which(program) or program


def record(command: list[str], read: Callable[[Iterable[str]], Iterator[Row]]) -> int:
    """Each row is written as it comes, so that a run which is stopped has reported what it finished."""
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
    return os.path.relpath(path, os.environ["REMEND_ROOT"])
