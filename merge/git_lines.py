"""Git's own line merge, for a file whose result nothing else checks.

This is the one git command that does not go through GitPython. It reads no repository, and importing
GitPython would take several times as long as the whole of `remend merge`.
"""

import os
import subprocess
import tempfile
from pathlib import Path

from merge.errors import MergeError

MAX_COUNTED_CONFLICTS = 127  # A higher exit status is an error.


def merge_lines(base: bytes, ours: bytes, theirs: bytes, *options: str) -> tuple[bytes, int]:
    """Run `git merge-file` on three texts. Return the merged text and its number of conflicts.

    Raises MergeError if git is missing or fails.
    """
    command = ["git", "-c", "merge.conflictStyle=merge", "merge-file", "--stdout", *options]
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    with tempfile.TemporaryDirectory(prefix="remend-merge-") as scratch:
        for name, content in (("base", base), ("ours", ours), ("theirs", theirs)):
            Path(scratch, name).write_bytes(content)
        try:
            done = subprocess.run(
                [*command, "ours", "base", "theirs"], input=b"", capture_output=True, cwd=scratch, env=env
            )
        except FileNotFoundError as error:
            raise MergeError("git is not installed") from error
    if not 0 <= done.returncode <= MAX_COUNTED_CONFLICTS:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise MergeError(f"git merge-file failed: {cause}")
    return done.stdout, done.returncode
