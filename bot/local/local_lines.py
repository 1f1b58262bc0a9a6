"""Edits a file that holds more than git stores of it, such as a local value that a clean filter hides."""

from merge.diff import common, gaps


def keep_local_lines(before: bytes, after: bytes, on_disk: bytes) -> bytes | None:
    """Apply the edit from `before` to `after` to `on_disk`, keeping the lines that differ on disk.

    Returns None if the edit touches such a line. Unlike a merge, this allows edits right beside one. The file
    also keeps its line endings.
    """
    old, new, local = (content.splitlines(keepends=True) for content in (before, after, on_disk))
    # For each line of `before` that is unchanged on disk, its index there.
    places = dict(common(list(map(with_lf, old)), list(map(with_lf, local))))
    if uses_crlf(on_disk) == uses_crlf(before):
        written = new
    else:
        ending = b"\r\n" if uses_crlf(on_disk) else b"\n"
        written = [with_lf(line).replace(b"\n", ending) for line in new]
    places |= {-1: -1, len(old): len(local)}
    result, copied = [], 0
    for removed, added in gaps(common(old, new), len(old), len(new)):
        if not removed and removed.start - 1 in places:
            start = places[removed.start - 1] + 1
        elif removed.start in places:
            start = places[removed.start]
        else:
            return None
        if any(places.get(line) != start + offset for offset, line in enumerate(removed)):
            return None
        result += local[copied:start] + written[added.start : added.stop]
        copied = start + len(removed)
    return b"".join(result + local[copied:])


def with_lf(content: bytes) -> bytes:
    """Convert CRLF line endings to LF."""
    return content.replace(b"\r\n", b"\n")


def uses_crlf(content: bytes) -> bool:
    """True if more than half of the line endings are CRLF."""
    return 2 * content.count(b"\r\n") > content.count(b"\n")
