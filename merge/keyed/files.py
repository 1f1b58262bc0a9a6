"""Merges three versions of a file by key, and checks the result."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from merge.diff import choose
from merge.errors import Doubt, Unreadable, shown
from merge.keyed.dependence import check_references
from merge.keyed.entries import KeyedEntry, loose
from merge.keyed.trees import merge_entries
from merge.lines import LineMerge
from merge.results import Method
from merge.syntax import BOM


class KeyedFormat(NamedTuple):
    """How to parse, merge and check one format of data file."""

    name: str
    read: Callable[[bytes, str], KeyedEntry]
    """The parser. It takes the text, with a line feed put before the first line, and the file's name."""
    merge: Callable[[KeyedEntry, KeyedEntry, KeyedEntry], KeyedEntry] = merge_entries
    check: Callable[[Sequence[KeyedEntry], KeyedEntry], None] = lambda versions, merged: None
    """Raises Doubt if the merged tree breaks a rule of this format."""
    check_input: Callable[[Sequence[bytes]], None] = lambda texts: None
    """Raises PastLimit if these versions must be merged by line."""
    is_prose: bool = False
    """Whether its entries are sentences, which refer to no key."""


def merge_keyed(
    texts: Sequence[bytes], lines: LineMerge, format_: KeyedFormat, name: str
) -> tuple[bytes, Method]:
    """Merge three versions of a data file by key. Return the content and the method, "line" or "syntax".

    A clean line merge that passes the checks is the fallback. Raises Doubt on a conflict, and PastLimit if
    the file cannot be merged by key.
    """
    by_line = lines.text if lines.clean else None
    crlf = all(text.count(b"\n") == text.count(b"\r\n") for text in texts) and b"\r\n" in b"".join(texts)

    def plain(text: bytes) -> bytes:
        """Normalise text for the parser: LF line endings, no byte order mark, and a leading line feed."""
        return b"\n" + (text.replace(b"\r\n", b"\n") if crlf else text).removeprefix(BOM)

    def checked(text: bytes) -> KeyedEntry:
        """Parse merged text and return its tree.

        Raises Doubt if it does not parse, has new duplicate keys, or fails the format's own check.
        """
        try:
            tree = format_.read(text, name)
        except Unreadable:
            raise Doubt("the two changes together do not parse") from None
        _check_duplicates(versions, tree)
        format_.check(versions, tree)
        return tree

    versions = [format_.read(plain(text), name) for text in texts]
    format_.check_input([plain(text) for text in texts])
    if not format_.is_prose:
        regions = lines.regions()
        ours = b"".join(texts[1][each.ours.start : each.ours.stop] for each in regions)
        theirs = b"".join(texts[2][each.theirs.start : each.theirs.stop] for each in regions)
        check_references(versions, [plain(ours), plain(theirs)])
    try:
        merged = format_.merge(*versions)
        if by_line is not None and plain(by_line) == merged.text:
            checked(merged.text)
            return by_line, "line"
        if _outline(checked(merged.text)) != _outline(merged):
            raise Doubt("an entry would mean something else in the merge")
    except Doubt as doubt:
        # Keys cannot follow an entry that was renamed or moved to another parent, and lines often can.
        if by_line is not None and _passes(checked, plain(by_line)):
            return by_line, "line"
        raise doubt from None
    text = merged.text.removeprefix(b"\n")
    has_bom = choose(*(each.startswith(BOM) for each in texts))
    mark = BOM if has_bom else b""
    return mark + (text.replace(b"\n", b"\r\n") if crlf else text), "syntax"


def _passes(check: Callable[[bytes], object], text: bytes) -> bool:
    """True if `check` accepts the text without raising Doubt."""
    try:
        check(text)
    except Doubt:
        return False
    return True


def _outline(entry: KeyedEntry) -> Hashable:
    """Return an entry's values as nested tuples, without comments or whitespace, to compare structure.

    Comments are left out because one may attach to a neighbour when the text is parsed again.
    """
    if entry.kind == "value":
        return loose(entry.head)
    return tuple(map(_outline, entry.members))


def _repeats(tree: KeyedEntry) -> Counter[bytes]:
    """Count, for each key, how many surplus copies it has among siblings anywhere in the tree."""
    repeats: Counter[bytes] = Counter()
    for entry in tree.walk():
        keys = Counter(child.key for child in entry.children if child.key)
        repeats += keys - Counter(keys.keys())
    return repeats


def _check_duplicates(versions: Sequence[KeyedEntry], merged: KeyedEntry) -> None:
    """Raise Doubt if the merge has more duplicates of a key than the two sides together had."""
    if repeats := _repeats(merged):
        for key in repeats - _repeats(versions[1]) - _repeats(versions[2]):
            raise Doubt(f"both sides added {shown(key)}", key)
