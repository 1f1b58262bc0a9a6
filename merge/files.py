"""Merges three versions of one file, by the cheapest method whose result passes the checks."""

from pathlib import PurePosixPath

from merge.audit import audit
from merge.blocks import check_blocks
from merge.checks import check, check_removals
from merge.diff import choose
from merge.errors import Doubt, PastLimit
from merge.formats import format_for
from merge.keyed.files import Format, merge_keyed
from merge.languages import Language, language_for
from merge.lines import mark_conflicts, merge_lines, narrowed
from merge.locks import lock_command
from merge.renames import carry_renames
from merge.results import Conflict, FileMerge, Method
from merge.syntax import check_size
from merge.versions import Sides, Version
from merge.weave import Weave, weave


def merge_file(base: bytes, ours: bytes, theirs: bytes, path: str) -> FileMerge:
    if base in (ours, theirs) or ours == theirs:
        return FileMerge(choose(base, ours, theirs), "trivial")
    if command := lock_command(path):
        reason = f"both sides changed a lock file; it stays ours, so merge its manifest and run `{command}`"
        return FileMerge(ours, "conflict", (Conflict(path, reason),))
    if any(b"\0" in each for each in (base, ours, theirs)):
        return FileMerge(ours, "conflict", (Conflict(path, "both sides changed a binary file"),))
    merger = language_for(path) or format_for(path)
    if merger is None:
        return _by_line(base, ours, theirs, path)
    try:
        for text in (base, ours, theirs):
            check_size(text)
        return _by_syntax(base, ours, theirs, merger, path)
    except PastLimit as limit:
        return _by_line(
            base, ours, theirs, path, f"the file {limit}, so it was merged by line and not checked"
        )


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


def _by_syntax(base: bytes, ours: bytes, theirs: bytes, merger: Language | Format, path: str) -> FileMerge:
    texts = base, ours, theirs = _one_line_ending(base, ours, theirs)
    by_line = merge_lines(base, ours, theirs)
    try:
        if isinstance(merger, Format):
            name = PurePosixPath(path).name.lower()
            return FileMerge(*merge_keyed(texts, None if by_line[1] else by_line[0], merger, name))
        old = Version(base, merger)
        sides, renames = carry_renames(Sides(old, old.edited(ours), old.edited(theirs)))
        content, method = _cheapest(sides, *(merge_lines(*sides.texts) if renames else by_line))
    except Doubt as doubt:
        content, marked = by_line
        content = content if marked else mark_conflicts(base, ours, theirs, doubt.name)
        return FileMerge(content, "conflict", (Conflict(path, str(doubt)),))
    return FileMerge(content, "rename" if renames else method, (), tuple(renames))


def _cheapest(sides: Sides, by_line: bytes, marked: int) -> tuple[bytes, Method]:
    if marked:
        return _woven(sides), "syntax"
    try:
        merged = sides.base.edited(by_line)
        check(sides, merged)
        check_blocks(sides, merged)
        check_removals(sides, merged)
    except Doubt as doubt:
        try:
            return _checked(sides, weave(*sides.sources)), "syntax"
        except Doubt:
            raise doubt from None
    return by_line, "line"


def _woven(sides: Sides) -> bytes:
    try:
        result = weave(*sides.sources)
    except Doubt as doubt:
        # The trees may differ too much to be matched in a place where the lines merge well.
        texts = narrowed(*sides.texts)
        if texts == sides.texts:
            raise
        try:
            result = weave(*(sides.base.edited(text).source for text in texts))
            check_removals(sides, sides.base.edited(bytes(result.text)))
        except Doubt:
            raise doubt from None
    return _checked(sides, result)


def _checked(sides: Sides, result: Weave) -> bytes:
    merged = sides.base.edited(bytes(result.text))
    check(sides, merged)
    audit(sides, merged, result.placed)
    return merged.text
