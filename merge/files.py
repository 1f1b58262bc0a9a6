"""Merges three versions of one file, by the cheapest method whose result passes the checks."""

from merge.diff import choose
from merge.errors import Doubt, MergeError, PastLimit
from merge.formats import format_for
from merge.languages import language_for
from merge.lines import LineMerge, mark_conflicts
from merge.locks import lock_command
from merge.results import Conflict, Driver, FileMerge
from merge.syntax import check_size

MAX_MERGED_BYTES = 100_000_000


def merge_file(base: bytes, ours: bytes, theirs: bytes, path: str, driver: Driver = "text") -> FileMerge:
    """Three-way merge one file's bytes, and return the content, the method used and any conflicts.

    By its `path`, code is merged by syntax, data by key, and other or very large files by line. A lock file
    or binary file that both sides changed conflicts, and ours is kept. Raises MergeError past the size limit.
    """
    texts = base, ours, theirs
    if base in (ours, theirs) or ours == theirs:
        return FileMerge(choose(*texts), "trivial")
    if command := lock_command(path):
        reason = f"both sides changed a lock file; ours was kept, so merge its manifest and run `{command}`"
        return FileMerge(ours, "conflict", (Conflict(path, reason),))
    if driver == "binary" or any(b"\0" in each for each in texts):
        return FileMerge(ours, "conflict", (Conflict(path, "both sides changed a binary file"),))
    check_mergeable(path, max(map(len, texts)))
    union = driver == "union"
    if not (language_for(path) or format_for(path)):
        return _by_git(texts, path, union)
    try:
        for text in texts:
            check_size(text)
        return _by_syntax(_unify_line_endings(*texts), path, union)
    except PastLimit as limit:
        return _by_git(texts, path, union, f"the file {limit}, so it was merged by line and not checked")


def check_mergeable(path: str, size: int) -> None:
    """Raise MergeError if a file's size is over `MAX_MERGED_BYTES`."""
    if size > MAX_MERGED_BYTES:
        raise MergeError(f"{path} is over the limit of {MAX_MERGED_BYTES:,} bytes")


def _by_git(texts: tuple[bytes, bytes, bytes], path: str, union: bool, *notes: str) -> FileMerge:
    """Merge (base, ours, theirs) by line with `git merge-file`, with no further checks.

    Overlapping changes are a marked conflict, or with `union` are both kept. `notes` go into the result.
    """
    from merge.git_lines import merge_lines

    options = ["--union"] if union else []
    content, marked = merge_lines(*texts, *options)
    if marked:
        return FileMerge(content, "conflict", (Conflict(path, "both sides changed the same lines"),), notes)
    return FileMerge(content, "line", (), notes)


def _unify_line_endings(*texts: bytes) -> tuple[bytes, ...]:
    """Return (base, ours, theirs) all with the new line ending, if a side converted between LF and CRLF.

    They are returned unchanged if none did, or if any has mixed endings or no line break.
    """
    # For each text: whether it has CRLF endings, and whether it has bare LF endings.
    styles = [(b"\r\n" in text, text.count(b"\n") > text.count(b"\r\n")) for text in texts]
    if set(styles) != {(True, False), (False, True)}:
        return texts
    crlf, _ = choose(*styles)
    return tuple(text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n" if crlf else b"\n") for text in texts)


def _by_syntax(texts: tuple[bytes, ...], path: str, union: bool) -> FileMerge:
    """Merge source code by syntax or a data file by key, and turn a Doubt into a marked conflict."""
    base, ours, theirs = texts
    by_line = LineMerge(base, ours, theirs, union)
    try:
        if language := language_for(path):
            from merge.source_files import merge_code

            return merge_code(texts, by_line, language)
        from merge.keyed.files import merge_keyed

        format_, name = format_for(path), path.rpartition("/")[2].lower()
        assert format_
        return FileMerge(*merge_keyed(texts, by_line, format_, name))
    except Doubt as doubt:
        content = mark_conflicts(base, ours, theirs, doubt.name) if by_line.clean else by_line.text
        return FileMerge(content, "conflict", (Conflict(path, str(doubt)),))
