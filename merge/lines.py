"""Git's line merge."""

import tempfile
from pathlib import Path

from merge import git


def merge_lines(base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, int]:
    """The merged text, and how many conflicts are marked in it."""
    with tempfile.TemporaryDirectory(prefix="remend-merge-") as scratch:
        for name, content in (("base", base), ("ours", ours), ("theirs", theirs)):
            Path(scratch, name).write_bytes(content)
        done = git.run(Path(scratch), "merge-file", "--stdout", "ours", "base", "theirs", worst=127)
    return done.stdout, done.returncode
