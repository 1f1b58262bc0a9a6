"""Checks that the woven text says what the merge meant it to say. Each raises Doubt."""

from collections import Counter

from merge.diff import choose
from merge.errors import Doubt, shown
from merge.syntax import WORD, Source, trimmed
from merge.versions import Change, Sides, Version
from merge.weave import Placed

# Dropping this many uses of a name is taken to be deliberate.
RETIRED_USES = 3
_PAIRS = ((b"(", b")"), (b"[", b"]"), (b"{", b"}"), (b"#if", b"#endif"))


def audit(sides: Sides, merged: Version, placed: list[Placed]) -> None:
    _audit_words(sides, merged)
    _audit_lines(sides, merged)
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


def _growth(change: Change) -> Counter[bytes]:
    growth: Counter[bytes] = Counter()
    for start, end in change.added.spans:
        growth.update(WORD.findall(change.new.text, start, end))
    for start, end in change.removed.spans:
        growth.subtract(Counter(WORD.findall(change.old.text, start, end)))
    return growth


def _audit_words(sides: Sides, merged: Version) -> None:
    """A word that only one side added or removed is added or removed just as often in the merge."""
    ours, theirs = sides.changes
    result = _growth(Change(sides.base, merged))
    for mine, other in ((ours, theirs), (theirs, ours)):
        growth = _growth(mine)
        for word in sorted(growth.keys() - other.added.words.keys() - other.removed.words.keys()):
            if growth[word] != result[word]:
                raise Doubt(f"the merge would lose or repeat an edit that involves {shown(word)}", word)


def _audit_lines(sides: Sides, merged: Version) -> None:
    """No line of the base is doubled, as a comment is when each side ties it to other code."""
    base, ours, theirs, result = (
        Counter(each.lines) for each in (sides.base, sides.ours, sides.theirs, merged)
    )
    for line, count in base.items():
        if count == ours[line] == theirs[line] == 1 < result[line] and WORD.search(line):
            raise Doubt(f"the merge would repeat {shown(line)}")


def _audit_retired(remover: Change, user: Change, merged: Version) -> None:
    """A name from another file that one side stopped using altogether may no longer exist there."""
    for name in sorted(remover.removed.words.keys() & user.added.words.keys()):
        dropped = remover.removed.words[name]
        if len(dropped) < RETIRED_USES or name in remover.added.words or name.isdigit():
            continue
        if len(user.added.words[name]) <= len(user.removed.words.get(name, ())):
            continue
        if len(remover.old.names.at(name, dropped)) < RETIRED_USES or remover.new.mentions(name):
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
    # A comment after an indented block may count as part of it.
    rest = source.text[min(end, placed.end) : max(end, placed.end)].splitlines()
    ends_alike = all(line.lstrip()[:1] in (b"", b"#") for line in rest)
    return found.type == node.kind and ends_alike and (start == placed.start or node.kind == "block")
