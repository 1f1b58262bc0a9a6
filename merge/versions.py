"""The versions of a file, each parsed and compared only when that is needed."""

from bisect import bisect_right
from collections import Counter
from functools import cached_property
from itertools import accumulate
from operator import itemgetter

from merge.diff import common, gaps
from merge.languages import Language
from merge.names import Names, NameUse, index_words
from merge.syntax import Source


class Version:
    def __init__(self, text: bytes, language: Language) -> None:
        self.text, self.language = text, language
        self._parsed: list[Source] = []
        """Shared among the versions of one file."""

    def edited(self, text: bytes) -> "Version":
        version = Version(text, self.language)
        version._parsed = self._parsed
        return version

    @cached_property
    def source(self) -> Source:
        self._parsed.append(Source(self.text, self.language, self._parsed[-1] if self._parsed else None))
        return self._parsed[-1]

    @cached_property
    def names(self) -> Names:
        return Names(self.source)

    @cached_property
    def lines(self) -> list[bytes]:
        """The lines, without their indentation."""
        return [*map(bytes.strip, self.text.split(b"\n"))]

    @cached_property
    def offsets(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split(b"\n"))]

    def mentions(self, name: bytes) -> list[NameUse]:
        return self.names.within(name, self.source.root)

    def has_mention(self, name: bytes) -> bool:
        return any(self.names.at(name, [offset]) for offset in self.names.find(name, self.source.root))


class Lines:
    """Some lines of a version."""

    def __init__(self, version: Version, ranges: list[range]) -> None:
        self.version = version
        self.spans = [(version.offsets[each.start], version.offsets[each.stop]) for each in ranges if each]

    @cached_property
    def words(self) -> dict[bytes, list[int]]:
        """Each word in these lines, with its offsets."""
        return index_words(self.version.text, self.spans, self.version.language.word)

    def __contains__(self, offset: int) -> bool:
        index = bisect_right(self.spans, offset, key=itemgetter(0))
        return index > 0 and offset < self.spans[index - 1][1]

    def binders(self, name: bytes) -> list[NameUse]:
        return self.version.names.binders(name, self.words.get(name, []))

    def mentions(self, name: bytes) -> list[NameUse]:
        return self.version.names.at(name, self.words.get(name, []))


class ChangedLines:
    """The lines that differ between two versions."""

    def __init__(self, old: Version, new: Version) -> None:
        self.old, self.new = old, new
        self.kept = common(old.lines, new.lines)
        self.hunks = hunks = list(gaps(self.kept, len(old.lines), len(new.lines)))
        self.removed = Lines(old, [before for before, _ in hunks])
        self.added = Lines(new, [after for _, after in hunks])

    @cached_property
    def losses(self) -> list[tuple[set[bytes], set[bytes]]]:
        """For each hunk that removes lines, the words that it has fewer of, and those that it has more of."""
        found, word = [], self.old.language.word
        for before, after in self.hunks:
            if before:
                old = Counter(word.findall(b" ".join(self.old.lines[before.start : before.stop])))
                new = Counter(word.findall(b" ".join(self.new.lines[after.start : after.stop])))
                found.append((_more(old, new), _more(new, old)))
        return found

    @cached_property
    def lost(self) -> set[bytes]:
        return {word for fewer, _ in self.losses for word in fewer}


def _more(first: Counter[bytes], second: Counter[bytes]) -> set[bytes]:
    return {word for word, count in first.items() if count > second.get(word, 0)}


class Sides:
    """What a merge starts from."""

    def __init__(self, base: Version, ours: Version, theirs: Version) -> None:
        self.base, self.ours, self.theirs = base, ours, theirs
        self.versions = base, ours, theirs
        self.changes = ChangedLines(base, ours), ChangedLines(base, theirs)

    @property
    def texts(self) -> tuple[bytes, bytes, bytes]:
        return self.base.text, self.ours.text, self.theirs.text

    @property
    def sources(self) -> tuple[Source, Source, Source]:
        return self.base.source, self.ours.source, self.theirs.source

    @property
    def both_ways(self) -> list[tuple[ChangedLines, ChangedLines]]:
        return [self.changes, (self.changes[1], self.changes[0])]
