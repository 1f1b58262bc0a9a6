"""The versions of a file, each parsed and compared only when that is needed."""

from collections import defaultdict
from functools import cached_property
from itertools import accumulate

from merge.diff import common, gaps
from merge.languages import Language
from merge.names import Names
from merge.syntax import WORD, Source


class Version:
    def __init__(self, text: bytes, language: Language) -> None:
        self.text, self.language = text, language

    @cached_property
    def source(self) -> Source:
        return Source(self.text, self.language)

    @cached_property
    def names(self) -> Names:
        return Names(self.source)

    @cached_property
    def lines(self) -> list[bytes]:
        """The lines, without their indentation."""
        return [line.strip() for line in self.text.split(b"\n")]

    @cached_property
    def offsets(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split(b"\n"))]


class Lines:
    """Some lines of a version."""

    def __init__(self, version: Version, ranges: list[range]) -> None:
        self.version = version
        self.spans = [(version.offsets[each.start], version.offsets[each.stop]) for each in ranges if each]

    @cached_property
    def words(self) -> dict[bytes, list[int]]:
        """Each word in these lines, with its offsets."""
        found = defaultdict(list)
        for start, end in self.spans:
            for word in WORD.finditer(self.version.text, start, end):
                found[word[0]].append(word.start())
        return dict(found)


class Change:
    """The lines that differ between two versions."""

    def __init__(self, old: Version, new: Version) -> None:
        self.old, self.new = old, new
        hunks = list(gaps(common(old.lines, new.lines), len(old.lines), len(new.lines)))
        self.removed = Lines(old, [before for before, _ in hunks])
        self.added = Lines(new, [after for _, after in hunks])


class Sides:
    """What a merge starts from."""

    def __init__(self, base: Version, ours: Version, theirs: Version) -> None:
        self.base, self.ours, self.theirs = base, ours, theirs
        self.changes = Change(base, ours), Change(base, theirs)

    @property
    def texts(self) -> tuple[bytes, bytes, bytes]:
        return self.base.text, self.ours.text, self.theirs.text

    @property
    def both_ways(self) -> list[tuple[Change, Change]]:
        return [self.changes, (self.changes[1], self.changes[0])]
