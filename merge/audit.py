"""Checks that the woven text says what the merge meant it to say. Each raises Doubt."""

from collections import Counter
from itertools import pairwise

from merge.diff import choose
from merge.errors import Doubt, shown
from merge.syntax import SPACE, WORD, Source, trimmed
from merge.versions import ChangedLines, Sides, Version
from merge.weave import Placed

# Dropping this many uses of a name is taken to be deliberate.
RETIRED_USES = 3
_PAIRS = ((b"(", b")"), (b"[", b"]"), (b"{", b"}"), (b"#if", b"#endif"))


def audit(sides: Sides, merged: Version, placed: list[Placed]) -> None:
    _audit_words(sides, merged)
    _audit_lines(sides, merged)
    _audit_conditionals(sides, merged)
    for remover, user in sides.both_ways:
        _audit_retired(remover, user, merged)
    for opening, closing in _PAIRS:
        base, ours, theirs, result = (
            t.count(opening) - t.count(closing) for t in (*sides.texts, merged.text)
        )
        if result not in (choose(base, ours, theirs), ours + theirs - base):
            raise Doubt(f"the merge would leave {shown(opening)} unbalanced")
    for each in placed:
        if not _reads_back(each, merged.source):
            raise Doubt(f"the code near line {each.node.line} would mean something else in the merge")


def _growth(change: ChangedLines) -> Counter[bytes]:
    growth = Counter({word: len(offsets) for word, offsets in change.added.words.items()})
    growth.subtract({word: len(offsets) for word, offsets in change.removed.words.items()})
    return growth


def _audit_words(sides: Sides, merged: Version) -> None:
    """A word that only one side added or removed is added or removed just as often in the merge."""
    ours, theirs = sides.changes
    result = _growth(ChangedLines(sides.base, merged))
    for mine, other in ((ours, theirs), (theirs, ours)):
        growth = _growth(mine)
        for word in sorted(growth.keys() - other.added.words.keys() - other.removed.words.keys()):
            if growth[word] != result[word]:
                raise Doubt(f"the merge would lose or repeat an edit that involves {shown(word)}", word)


def _audit_lines(sides: Sides, merged: Version) -> None:
    """No line is there more often than the sides meant it to be, even if the code around it moved."""
    base, ours, theirs, result = (Counter(each.lines) for each in (*sides.versions, merged))
    for line, count in result.items():
        if (count <= ours.get(line, 0) and count <= theirs.get(line, 0)) or not WORD.search(line):
            continue
        # A comment is doubled when each side ties it to other code.
        if ours[line] == theirs[line] == 1 and (base[line] == 1 or _stutters(line, merged.lines)):
            raise Doubt(f"the merge would repeat {shown(line)}")
        is_back = count == base[line] == max(ours[line], theirs[line])
        # A side may only have broken the line elsewhere.
        if is_back and _copies(line, merged) > min(_copies(line, sides.ours), _copies(line, sides.theirs)):
            raise Doubt(f"the merge would bring back {shown(line)}, which one side removed")


def _stutters(line: bytes, lines: list[bytes]) -> bool:
    """Whether the code from this line on stands twice in a row."""
    first = lines.index(line)
    second = lines.index(line, first + 1)
    return lines[first:second] == lines[second : 2 * second - first]


def _copies(line: bytes, version: Version) -> int:
    return version.source.root.loose.count(line.translate(None, SPACE))


def _audit_conditionals(sides: Sides, merged: Version) -> None:
    """An `#if` still stands above its line. Inside an expression, the grammar does not tie the two."""
    if b"#if" not in merged.text:
        return
    ours, theirs, result = (
        {pair for pair in pairwise(each.lines) if pair[0][:3] == b"#if"}
        for each in (sides.ours, sides.theirs, merged)
    )
    for above, line in sorted(result - ours - theirs):
        if line and all(line in each.lines for each in sides.versions):
            raise Doubt(f"the merge would put {shown(above)} around other code")


def _audit_retired(remover: ChangedLines, user: ChangedLines, merged: Version) -> None:
    """A name from another file that one side stopped using altogether may no longer exist there."""
    for name in sorted(remover.removed.words.keys() & user.added.words.keys()):
        dropped = remover.removed.words[name]
        if len(dropped) < RETIRED_USES or name.isdigit():
            continue
        if len(user.added.words[name]) <= len(user.removed.words.get(name, ())):
            continue
        if len(remover.old.names.at(name, dropped)) < RETIRED_USES or remover.new.has_mention(name):
            continue
        if any(merged.names.reach(each) == "outside" for each in merged.mentions(name)):
            raise Doubt(f"one side removed every use of {shown(name)}, and the other added one", name)


def _reads_back(placed: Placed, source: Source) -> bool:
    """Whether the parser finds the node where it was written. Precedence and indentation can undo one."""
    node = placed.node
    if node.start == node.end or not node.named or node.raw.has_error or node.kind == "start of file":
        return True
    found = source.root.raw.descendant_for_byte_range(placed.start, placed.end)
    while found and found.type != node.kind and found.start_byte >= placed.start:
        found = found.parent
    if found is None or found.has_error or (node.parent and node.parent.raw.has_error):
        return True
    start, end = trimmed(source.text, *found.byte_range)
    # A comment after an indented block, or after one of Kotlin's imports, may count as part of it.
    rest = source.text[min(end, placed.end) : max(end, placed.end)].splitlines()
    ends_alike = node.kind in source.language.greedy or all(line.lstrip()[:1] in (b"", b"#") for line in rest)
    starts_alike = start == trimmed(source.text, placed.start, placed.end)[0] or node.kind == "block"
    return found.type == node.kind and starts_alike and ends_alike
