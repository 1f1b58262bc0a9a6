"""Matches the findings of one analysis with those of another, though their lines have moved."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from rapidfuzz.distance import Levenshtein

from agents.reports.finding import Finding

Lines = Callable[[str | None], list[str]]  # a file's lines in one tree; none if it is not there
Key = Callable[[Finding], Hashable]


def recognise(asked: Sequence[Finding], reported: Sequence[Finding]) -> dict[Finding, Finding]:
    """Map each finding of an outside, perhaps older, report to the same finding as reported here."""
    keys: list[Key] = [lambda f: (f.line, f.message), lambda f: f.message, lambda f: f.line]
    return _pair(asked, reported, [(key, key) for key in keys], lambda f: f.line or 0)


def follow(
    before: Sequence[Finding], after: Sequence[Finding], old: Lines, new: Lines
) -> dict[Finding, Finding]:
    """Map each finding from before a patch that is still reported to its counterpart after the patch."""
    moves = {path: _moves(old(path), new(path)) for path in {f.path for f in before}}

    def expected(finding: Finding) -> int:
        """The line to which the patch should have moved a finding."""
        return moves[finding.path].get(finding.line or 0, finding.line or 0)

    def by_source(lines: Lines) -> Key:
        """A key of a finding's message and the text of its line."""
        return lambda f: (_wording(f), "".join(lines(f.path)[(f.line or 1) - 1 : f.line or 1]))

    return _pair(before, after, [(by_source(old), by_source(new)), (_wording, _wording)], expected)


def _pair(
    left: Sequence[Finding],
    right: Sequence[Finding],
    keys: list[tuple[Key, Key]],
    line: Callable[[Finding], int],
) -> dict[Finding, Finding]:
    """Map findings of `left` one to one to findings of `right` with the same rule and file.

    Each pair of key functions is tried in turn. Among equal keys, the finding nearest to `line` wins.
    """
    pairs: dict[Finding, Finding] = {}
    taken: set[Finding] = set()
    for left_key, right_key in keys:
        alike = defaultdict(list)
        for other in right:
            if other not in taken:
                alike[other.rule, other.path, right_key(other)].append(other)
        for exact in (True, False):  # most have not moved, which spares comparing each with each
            options = [
                (abs(line(one) - (other.line or 0)), one, other)
                for one in left
                if one not in pairs
                for other in alike.get((one.rule, one.path, left_key(one)), [])
                if (line(one) == (other.line or 0) if exact else other not in taken)
            ]
            for _, one, other in sorted(options, key=lambda option: option[0]):
                if one not in pairs and other not in taken:
                    pairs[one] = other
                    taken.add(other)
    return pairs


def _moves(old: list[str], new: list[str]) -> dict[int, int]:
    """Map old line numbers to new ones, a changed line to its replacement. Empty if nothing changed."""
    if old == new:
        return {}
    moves = {}
    for block in Levenshtein.opcodes(old, new):
        for index in range(block.src_start, block.src_end):
            moves[index + 1] = min(block.dest_start + index - block.src_start, block.dest_end) + 1
    return moves


def _wording(finding: Finding) -> str:
    """A message without the numbers that an edit can change, such as a length or a line."""
    return re.sub(r"\b\d+\b", "", finding.message)
