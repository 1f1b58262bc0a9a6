"""Git's line merge."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from merge import git
from merge.diff import choose, chunks
from merge.names import find_word

# Longer than any ruler that a file is likely to hold.
_MARKER_SIZE = 211
_MARKER = re.compile(
    rb"^(?:<{%d} ours|\|{%d} base|={%d}|>{%d} theirs)\r?\n" % ((_MARKER_SIZE,) * 4), re.MULTILINE
)


def merge_lines(base: bytes, ours: bytes, theirs: bytes, options: Sequence[str] = ()) -> tuple[bytes, int]:
    """The merged text, and how many conflicts are marked in it."""
    with tempfile.TemporaryDirectory(prefix="remend-merge-") as scratch:
        for name, content in (("base", base), ("ours", ours), ("theirs", theirs)):
            Path(scratch, name).write_bytes(content)
        done = git.run(Path(scratch), "merge-file", "--stdout", *options, "ours", "base", "theirs", worst=127)
    return done.stdout, done.returncode


def narrowed(base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, ...]:
    """The three versions with every change that merges by line made in all of them."""
    marked, _ = merge_lines(base, ours, theirs, ["--diff3", f"--marker-size={_MARKER_SIZE}"])
    pieces = _MARKER.split(marked)
    # The pieces go round: merged text, ours, base, theirs.
    return tuple(b"".join(piece for i, piece in enumerate(pieces) if i % 4 in (0, own)) for own in (2, 1, 3))


def mark_conflicts(base: bytes, ours: bytes, theirs: bytes, name: bytes = b"") -> bytes:
    """A line merge with markers around each change that mentions `name`, or around all if none does."""
    parts = list(chunks(*(text.splitlines(keepends=True) for text in (base, ours, theirs))))
    blamed = [
        mine != other and bool(name and find_word(b"".join(mine + other), name)) for _, mine, other in parts
    ]
    mark_all = not any(blamed)
    newline = b"\r\n" if b"\r\n" in ours else b"\n"
    lines = []
    for (old, mine, other), at_fault in zip(parts, blamed, strict=True):
        if mine == other or not (at_fault or mark_all or old not in (mine, other)):
            lines += choose(old, mine, other)
            continue
        for line in (b"<<<<<<< ours", *mine, b"=======", *other, b">>>>>>> theirs"):
            lines.append(line if line.endswith(b"\n") else line + newline)
    return b"".join(lines)
