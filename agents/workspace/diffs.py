"""Reads git's diffs, far enough to count them and to anchor comments in them."""

import codecs
import re
from dataclasses import dataclass, field

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")


@dataclass(frozen=True)
class LineEdit:
    """The old lines from `start` to `end` become `lines`."""

    start: int
    end: int
    lines: tuple[str, ...]


@dataclass
class Hunk:
    """One `@@` section of a unified diff. Each line keeps its leading `+`, `-` or space."""

    old_start: int
    new_start: int
    heading: str
    lines: list[str] = field(default_factory=list)

    def new_lines(self) -> list[tuple[int, str]]:
        """The lines of the new side with their numbers, each still led by `+` or a space."""
        return list(enumerate((line for line in self.lines if line[0] != "-"), self.new_start))

    def edits(self) -> list[LineEdit]:
        """The hunk's runs of changed lines, each as a replacement of a range of old lines.

        A pure insertion takes in a neighbouring line, so that its range is not empty.
        """
        found: list[LineEdit] = []
        number = self.old_start
        for run in re.finditer(r"(?P<change>[+-]+)| ", "".join(line[0] for line in self.lines)):
            first, last = run.span()
            if run["change"] and "-" not in run[0]:
                first, last = (first - 1, last) if first else (first, last + 1)
            start = number - (run.start() - first)
            number += len(run[0]) - run[0].count("+")
            if run["change"]:
                lines = self.lines[first:last]
                end = start + sum(line[0] != "+" for line in lines) - 1
                new = tuple(line[1:] for line in lines if line[0] != "-")
                if found and found[-1].end >= start:  # both sides of the first line
                    start, new = found[-1].start, found.pop().lines + new[1:]
                found.append(LineEdit(start, end, new))
        return found


@dataclass
class FileDiff:
    """One file's part of a git diff."""

    path: str
    text: str
    hunks: list[Hunk]

    @property
    def body(self) -> str:
        """The diff's text from the first hunk on or, with no hunk, the header after its first line."""
        return self.text[self.text.find("\n@@" if self.hunks else "\n") + 1 :]

    @property
    def added(self) -> int:
        """The number of added lines."""
        return sum(line[0] == "+" for hunk in self.hunks for line in hunk.lines)

    @property
    def removed(self) -> int:
        """The number of removed lines."""
        return sum(line[0] == "-" for hunk in self.hunks for line in hunk.lines)

    @property
    def only_lines_change(self) -> bool:
        """True if the diff only edits lines of an existing text file.

        It is false for a new, deleted, moved or binary file, a link, a mode, or a missing final newline.
        """
        other = r"(?m)^(?:new |deleted |old mode|rename |copy |index \S+ 1[26]0000|\\ )"
        return bool(self.hunks) and not re.search(other, self.text)

    def shows(self, start: int, end: int) -> bool:
        """True if one hunk holds these lines of the new side, as GitHub demands of a review comment."""
        return any(
            hunk.new_start <= start <= end < hunk.new_start + len(hunk.new_lines()) for hunk in self.hunks
        )

    def first_change(self, symbol: str | None = None) -> int | None:
        """The new file's line number of the first change, or None if there is no such line.

        A change after the name `symbol` in a hunk or its heading is preferred.
        """
        name = re.compile(rf"\b{re.escape(re.split(r'[.:]', symbol or '')[-1])}\b")
        for hunk in self.hunks:
            inside, number = not symbol or name.search(hunk.heading), hunk.new_start
            last = hunk.new_start + len(hunk.new_lines()) - 1
            for line in hunk.lines:
                inside = inside or name.search(line)
                if inside and line[0] != " " and last >= hunk.new_start:
                    return min(number, last)
                number += line[0] != "-"
        return self.first_change() if symbol else None


def read_diff(diff: str) -> dict[str, FileDiff]:
    """Parse a git diff into its files, keyed by their new path."""
    texts = re.split(r"(?m)^(?=diff --git )", diff)[1:]
    return {file.path: file for file in map(_read_file, texts)}


def _read_file(text: str) -> FileDiff:
    """Parse one file's part of a diff. A binary patch is replaced by a short notice."""
    header, hunks = [], list[Hunk]()
    for line in text.split("\n"):
        if match := _HUNK.match(line):
            hunks.append(Hunk(int(match[1]), int(match[2]), line[match.end() :]))
        elif not hunks:
            header.append(line)
        elif line.startswith(("+", "-", " ")):
            hunks[-1].lines.append(line.removesuffix("\r"))
    readable = re.sub(r"(?ms)^GIT binary patch$.*", "Binary file changed\n", text)
    return FileDiff(_path(header), readable, hunks)


def _path(header: list[str]) -> str:
    """The file's new path, from the header lines of its diff."""
    for line in header:
        if line.startswith(("rename to ", "copy to ")):
            return _unquote(line.partition(" to ")[2])
    # Otherwise the first line names the same path twice, which may hold spaces.
    both = header[0].removeprefix("diff --git ")
    return _unquote(both[len(both) // 2 + 1 :]).removeprefix("b/")


def _unquote(name: str) -> str:
    """Decode a path that git put in quotes with C escapes. Any other is returned as it is."""
    if not name.startswith('"'):
        return name
    raw = codecs.decode(name[1:-1].encode(errors="replace"), "unicode_escape").encode("latin-1")
    return raw.decode(errors="replace")
