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
    """One version of a source file, which is parsed on first use."""

    def __init__(self, text: bytes, language: Language) -> None:
        self.text, self.language = text, language
        self._parsed: list[Source] = []
        """The parses made so far, shared among all versions of one file so that each can reuse a tree."""

    def edited(self, text: bytes) -> "Version":
        """Return another version of this file with the given text, which can reuse this one's parse."""
        version = Version(text, self.language)
        version._parsed = self._parsed
        return version

    @cached_property
    def source(self) -> Source:
        """The parsed file, reusing the tree of the last version parsed. Raises PastLimit."""
        self._parsed.append(Source(self.text, self.language, self._parsed[-1] if self._parsed else None))
        return self._parsed[-1]

    @cached_property
    def names(self) -> Names:
        """The resolver for the identifiers in this version of the file."""
        return Names(self.source)

    @cached_property
    def lines(self) -> list[bytes]:
        """The file's lines, stripped of leading and trailing whitespace."""
        return [*map(bytes.strip, self.text.split(b"\n"))]

    @cached_property
    def offsets(self) -> list[int]:
        """The byte offset at which each line starts, and one more for the end."""
        return [0, *accumulate(len(line) + 1 for line in self.text.split(b"\n"))]

    def mentions(self, name: bytes) -> list[NameUse]:
        """Return every use and declaration of a name in the file's code."""
        return self.names.within(name, self.source.root)

    def has_mention(self, name: bytes) -> bool:
        """True if the file's code uses or declares the name. Comments and strings do not count."""
        return any(self.names.at(name, [offset]) for offset in self.names.find(name, self.source.root))


class Lines:
    """Some ranges of lines in one version of a file."""

    def __init__(self, version: Version, ranges: list[range]) -> None:
        """Convert ranges of line indexes to byte spans, dropping empty ones."""
        self.version = version
        self.spans = [(version.offsets[each.start], version.offsets[each.stop]) for each in ranges if each]

    @cached_property
    def words(self) -> dict[bytes, list[int]]:
        """Each word in these lines, with its byte offsets in the file."""
        return index_words(self.version.text, self.spans, self.version.language.word)

    def __contains__(self, offset: int) -> bool:
        """True if the byte offset is within one of these lines."""
        index = bisect_right(self.spans, offset, key=itemgetter(0))
        return index > 0 and offset < self.spans[index - 1][1]

    def binders(self, name: bytes) -> list[NameUse]:
        """Return the mentions in these lines that declare the name."""
        return self.version.names.binders(name, self.words.get(name, []))

    def mentions(self, name: bytes) -> list[NameUse]:
        """Return the uses and declarations of the name in these lines."""
        return self.version.names.at(name, self.words.get(name, []))


class ChangedLines:
    """The line diff between two versions of a file, ignoring indentation."""

    def __init__(self, old: Version, new: Version) -> None:
        """Diff the two versions by line, recording the kept lines, hunks, removed and added lines."""
        self.old, self.new = old, new
        self.kept = common(old.lines, new.lines)
        self.hunks = hunks = list(gaps(self.kept, len(old.lines), len(new.lines)))
        self.removed = Lines(old, [before for before, _ in hunks])
        self.added = Lines(new, [after for _, after in hunks])

    @cached_property
    def losses(self) -> list[tuple[set[bytes], set[bytes]]]:
        """For each hunk that removes lines, the words that became rarer and those that became commoner."""
        found, word = [], self.old.language.word
        for before, after in self.hunks:
            if before:
                old = Counter(word.findall(b" ".join(self.old.lines[before.start : before.stop])))
                new = Counter(word.findall(b" ".join(self.new.lines[after.start : after.stop])))
                found.append((_more(old, new), _more(new, old)))
        return found

    @cached_property
    def lost(self) -> set[bytes]:
        """The words that occur less often after the change than before, in at least one hunk."""
        return {word for fewer, _ in self.losses for word in fewer}


def _more(first: Counter[bytes], second: Counter[bytes]) -> set[bytes]:
    """Return the words whose count is higher in `first` than in `second`."""
    return {word for word, count in first.items() if count > second.get(word, 0)}


class Sides:
    """The base, ours and theirs versions of a file, with each side's line diff from the base."""

    def __init__(self, base: Version, ours: Version, theirs: Version) -> None:
        self.base, self.ours, self.theirs = base, ours, theirs
        self.versions = base, ours, theirs
        self.changes = ChangedLines(base, ours), ChangedLines(base, theirs)

    @property
    def texts(self) -> tuple[bytes, bytes, bytes]:
        """The contents of the base, ours and theirs."""
        return self.base.text, self.ours.text, self.theirs.text

    @property
    def sources(self) -> tuple[Source, Source, Source]:
        """The parsed files of the base, ours and theirs."""
        return self.base.source, self.ours.source, self.theirs.source

    @property
    def both_ways(self) -> list[tuple[ChangedLines, ChangedLines]]:
        """The two sides' diffs from the base in both orders: (ours, theirs) and (theirs, ours)."""
        return [self.changes, (self.changes[1], self.changes[0])]
