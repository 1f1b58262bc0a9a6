"""Installs the packages that the action imports. It runs as a script, with only the standard library.

python install.py name       sets the step's outputs `key` and `folder`, for the cache
python install.py install    fills that folder, unless the cache has done so
"""

import hashlib
import os
import platform
import subprocess
import sys
import venv
from pathlib import Path

LOCK = Path(__file__).parents[2] / "requirements-action.txt"


def cache_key() -> str:
    """Hash of the lock file, and of the interpreter and system that its wheels are chosen for."""
    system = sys.version, sys.executable, platform.machine(), platform.libc_ver()
    digest = hashlib.sha256(LOCK.read_bytes() + repr(system).encode())
    return f"remend-{digest.hexdigest()[:20]}"


def install(folder: Path) -> None:
    """Create a virtual environment in `folder` with the locked packages, unless a finished one is there.

    An unfinished one is cleared first. If pip fails, the process exits with a workflow error.
    """
    finished = folder / "finished"
    if finished.exists():
        return
    venv.create(folder, clear=True, symlinks=True)
    pip = [sys.executable, "-I", "-m", "pip", "--python", str(folder / "bin/python"), "install"]
    options = [
        "--quiet",
        "--disable-pip-version-check",
        "--no-deps",
        "--require-hashes",
        "--only-binary=:all:",
    ]
    # Pip starts a second Python, which a workflow's PYTHONPATH could make import the checkout's files.
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    if subprocess.run([*pip, *options, "--requirement", str(LOCK)], cwd=folder, env=env).returncode:
        sys.exit("::error title=Remend::Remend's own packages could not be installed. Pip's error is above.")
    finished.touch()


def main(command: str) -> None:
    """Install the packages if `command` is `install`, or else write the cache's key and folder as outputs.

    Off Linux, it exits with a workflow error.
    """
    if sys.platform != "linux":
        sys.exit("::error title=Remend::The sandbox needs Linux. Use `runs-on: ubuntu-latest`.")
    key = cache_key()
    folder = Path(os.environ["RUNNER_TEMP"], key)
    if command == "install":
        install(folder)
    else:
        with Path(os.environ["GITHUB_OUTPUT"]).open("a") as outputs:
            outputs.write(f"key={key}\nfolder={folder}\n")


if __name__ == "__main__":
    main(sys.argv[1])
