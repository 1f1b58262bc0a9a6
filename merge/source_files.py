"""Merges three versions of a source file: by line if that passes the checks, and otherwise by syntax tree.

Most files on which git conflicts never reach the checks, so those are imported where they are used.
"""

from collections.abc import Sequence

from merge.errors import Doubt, NodeDoubt
from merge.languages import Language
from merge.lines import LineMerge
from merge.renames import carry_renames
from merge.results import FileMerge, Method
from merge.versions import Sides, Version
from merge.weave import Weave, weave


def merge_code(texts: Sequence[bytes], by_line: LineMerge, language: Language) -> FileMerge:
    """Merge three versions of a source file: by line if that is clean and safe, or else by syntax tree.

    Each side's renames are first applied to the other side. Raises Doubt if the sides conflict or the result
    fails a check, and PastLimit if the file is too large or complex.
    """
    base = Version(texts[0], language)
    written = Sides(base, base.edited(texts[1]), base.edited(texts[2]))
    sides, renames = carry_renames(written)
    if renames:
        by_line = LineMerge(*sides.texts, by_line.union)
    content, method = _by_line(sides, by_line.text) if by_line.clean else _by_tree(sides, by_line)

    from merge.spellings import check_spellings

    for renamer, writer in written.both_ways:
        check_spellings(renamer, writer)
    return FileMerge(content, "rename" if renames else method, (), tuple(renames))


def _by_line(sides: Sides, text: bytes) -> tuple[bytes, Method]:
    """Return a clean line merge if it passes the checks, or else a checked syntax-tree merge.

    If that fails too, the line merge's Doubt is raised.
    """
    from merge.checks import check, check_removals
    from merge.indentation import check_blocks

    merged = sides.base.edited(text)
    try:
        check(sides, merged)
        check_blocks(sides, merged)
        check_removals(sides, merged)
    except Doubt as doubt:
        try:
            return _checked(sides, weave(*sides.sources)), "syntax"
        except Doubt:
            raise doubt from None
    return text, "line"


def _by_tree(sides: Sides, by_line: LineMerge) -> tuple[bytes, Method]:
    """Merge by syntax tree a file whose lines conflict, and check the result. Raises Doubt.

    If the trees conflict only where the lines do not, it retries with the clean line changes applied first.
    """
    try:
        result = weave(*sides.sources)
    except Doubt as doubt:
        # The trees may differ too much to be matched in a place where the lines merge well.
        texts = by_line.narrowed()
        if texts == sides.texts or _is_in_conflict(doubt, sides, by_line):
            raise
        try:
            result = _weave_texts(sides, texts)
        except Doubt:
            raise doubt from None

    from merge.dependence import check_independent

    content = _checked(sides, result)
    check_independent(sides, by_line.regions())
    return content, "syntax"


def _is_in_conflict(doubt: Doubt, sides: Sides, by_line: LineMerge) -> bool:
    """True if a Doubt is about a node that lies inside one of the line merge's conflicts."""
    if not isinstance(doubt, NodeDoubt):
        return False
    version = sides.sources.index(doubt.node.source)
    spans = (region[version] for region in by_line.regions())
    return any(doubt.node.start in span and doubt.node.end <= span.stop for span in spans)


def _weave_texts(sides: Sides, texts: tuple[bytes, ...]) -> Weave:
    """Merge these three texts by syntax tree. Raise Doubt if that brings back a line a side removed."""
    result = weave(*(sides.base.edited(text).source for text in texts))

    from merge.checks import check_removals

    check_removals(sides, sides.base.edited(bytes(result.text)))
    return result


def _checked(sides: Sides, result: Weave) -> bytes:
    """Run the checks and the audit on a syntax-tree merge, and return its text. Raises Doubt."""
    from merge.audit import audit
    from merge.checks import check

    merged = sides.base.edited(bytes(result.text))
    check(sides, merged)
    audit(sides, merged, result.placed)
    return merged.text
