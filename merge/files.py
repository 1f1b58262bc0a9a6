"""Merges three versions of one file, by the cheapest method whose result passes the checks."""

from merge.audit import audit
from merge.checks import check
from merge.diff import choose
from merge.errors import Doubt, PastLimit
from merge.languages import Language, language_for
from merge.lines import mark_conflicts, merge_lines
from merge.renames import carry_renames
from merge.results import Conflict, FileMerge
from merge.syntax import MAX_BYTES
from merge.versions import Sides, Version
from merge.weave import weave


def merge_file(base: bytes, ours: bytes, theirs: bytes, path: str) -> FileMerge:
    """Merge the changes from `base` to `ours` and to `theirs`. `path` chooses the language."""
    if base in (ours, theirs) or ours == theirs:
        return FileMerge(choose(base, ours, theirs), "trivial")
    if any(b"\0" in each for each in (base, ours, theirs)):
        return FileMerge(ours, "conflict", (Conflict(path, "both sides changed a binary file"),))
    language = language_for(path)
    if language is None:
        return _by_line(base, ours, theirs, path)
    texts = _one_line_ending(base, ours, theirs)
    try:
        return _by_syntax(texts, language)
    except PastLimit as limit:
        return _by_line(base, ours, theirs, path, f"the file {limit}, so it was merged by line and not checked")
    except Doubt as doubt:
        content, marked = merge_lines(*texts)
        content = content if marked else mark_conflicts(*texts, doubt.name)
        return FileMerge(content, "conflict", (Conflict(path, str(doubt)),))


def _by_line(base: bytes, ours: bytes, theirs: bytes, path: str, *notes: str) -> FileMerge:
    content, marked = merge_lines(base, ours, theirs)
    if marked:
        return FileMerge(content, "conflict", (Conflict(path, "both sides changed the same lines"),), notes)
    return FileMerge(content, "line", (), notes)


def _one_line_ending(*texts: bytes) -> tuple[bytes, ...]:
    """If a side converted the whole file to or from CRLF, convert the other versions too."""
    styles = [(b"\r\n" in text, text.count(b"\n") > text.count(b"\r\n")) for text in texts]
    if set(styles) != {(True, False), (False, True)}:
        return texts
    crlf, _ = choose(*styles)
    return tuple(text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n" if crlf else b"\n") for text in texts)


def _by_syntax(texts: tuple[bytes, ...], language: Language) -> FileMerge:
    if max(map(len, texts)) > MAX_BYTES:
        raise PastLimit(f"is larger than {MAX_BYTES:,} bytes")
    sides, renames = carry_renames(Sides(*(Version(text, language) for text in texts)))
    content, marked = merge_lines(*sides.texts)
    try:
        if marked:
            raise Doubt("both sides changed the same lines")
        check(sides, Version(content, language))
        method = "line"
    except Doubt as doubt:
        try:
            content, method = _woven(sides), "syntax"
        except Doubt:
            if marked:
                raise
            raise doubt from None
    return FileMerge(content, "rename" if renames else method, (), tuple(renames))


def _woven(sides: Sides) -> bytes:
    result = weave(sides.base.source, sides.ours.source, sides.theirs.source)
    merged = Version(bytes(result.text), sides.base.language)
    check(sides, merged)
    audit(sides, merged, result.placed)
    return merged.text
