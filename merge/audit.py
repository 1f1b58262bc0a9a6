"""Checks that the output of a syntax-tree merge holds both sides' edits and nothing else."""

from collections import Counter
from itertools import pairwise

from merge.diff import choose
from merge.errors import Doubt, shown
from merge.syntax import SPACE, WORD, Source, trimmed
from merge.versions import ChangedLines, Sides, Version
from merge.weave import Placed

# Removing at least this many uses of a name counts as deliberately retiring it.
RETIRED_USES = 3
_PAIRS = ((b"(", b")"), (b"[", b"]"), (b"{", b"}"), (b"#if", b"#endif"))


def audit(sides: Sides, merged: Version, placed: list[Placed]) -> None:
    """Raise Doubt if a syntax-tree merge lost, repeated or changed the meaning of either side's code.

    It checks word and line counts, `#if` placement, retired names, bracket balance, and that each node in
    `placed` parses as it did before.
    """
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
        if not _parses_as_written(each, merged.source):
            raise Doubt(f"the code near line {each.node.line} would mean something else in the merge")


def _net_word_counts(change: ChangedLines) -> Counter[bytes]:
    """Return, for each word in the changed lines, how often it was added minus how often removed."""
    growth = Counter({word: len(offsets) for word, offsets in change.added.words.items()})
    growth.subtract({word: len(offsets) for word, offsets in change.removed.words.items()})
    return growth


def _audit_words(sides: Sides, merged: Version) -> None:
    """Raise Doubt unless each word that only one side touched has the same net count in the merge."""
    ours, theirs = sides.changes
    result = _net_word_counts(ChangedLines(sides.base, merged))
    for mine, other in ((ours, theirs), (theirs, ours)):
        growth = _net_word_counts(mine)
        for word in sorted(growth.keys() - other.added.words.keys() - other.removed.words.keys()):
            if growth[word] != result[word]:
                raise Doubt(f"the merge would lose or repeat an edit that involves {shown(word)}", word)


def _audit_lines(sides: Sides, merged: Version) -> None:
    """Raise Doubt if the merge duplicates a line, or brings back a line that one side removed."""
    base, ours, theirs, result = (Counter(each.lines) for each in (*sides.versions, merged))
    for line, count in result.items():
        if (count <= ours.get(line, 0) and count <= theirs.get(line, 0)) or not WORD.search(line):
            continue
        # A comment is duplicated when each side attaches it to different code.
        if ours[line] == theirs[line] == 1 and (base[line] == 1 or _repeats_immediately(line, merged.lines)):
            raise Doubt(f"the merge would repeat {shown(line)}")
        is_back = count == base[line] == max(ours[line], theirs[line])
        if not is_back:
            continue
        # A side may only have rewrapped the line, so count its copies without whitespace too.
        fewest = min(_count_copies(line, sides.ours), _count_copies(line, sides.theirs))
        if _count_copies(line, merged) > fewest:
            raise Doubt(f"the merge would bring back {shown(line)}, which one side removed")


def _repeats_immediately(line: bytes, lines: list[bytes]) -> bool:
    """True if the lines from the first copy of `line` to its second are repeated right afterwards."""
    first = lines.index(line)
    second = lines.index(line, first + 1)
    return lines[first:second] == lines[second : 2 * second - first]


def _count_copies(line: bytes, version: Version) -> int:
    """Count the occurrences of a line's text in a version of the file, ignoring all whitespace."""
    return version.source.root.loose.count(line.translate(None, SPACE))


def _audit_conditionals(sides: Sides, merged: Version) -> None:
    """Raise Doubt if the merge puts an `#if` above an existing line that neither side put it above.

    Inside an expression, the grammar does not tie the directive to the line that it guards.
    """
    if b"#if" not in merged.text:
        return
    ours, theirs, result = map(_guarded_lines, (sides.ours, sides.theirs, merged))
    for above, line in sorted(result - ours - theirs):
        if line and all(line in each.lines for each in sides.versions):
            raise Doubt(f"the merge would put {shown(above)} around other code")


def _guarded_lines(version: Version) -> set[tuple[bytes, bytes]]:
    """Return each `#if` line of a file, paired with the line below it."""
    return {pair for pair in pairwise(version.lines) if pair[0][:3] == b"#if"}


def _audit_retired(remover: ChangedLines, user: ChangedLines, merged: Version) -> None:
    """Raise Doubt if `remover` removed every use of an external name and `user` added one.

    It takes at least `RETIRED_USES` removed uses. The name may no longer exist in the file that declared it.
    """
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


def _parses_as_written(placed: Placed, source: Source) -> bool:
    """True if parsing the merged file finds the same kind of node where this node was written.

    Operator precedence or indentation can make it parse differently. Code with syntax errors passes.
    """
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
