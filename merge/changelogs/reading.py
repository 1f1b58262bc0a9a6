"""Reads a changelog as releases, which hold entries and headings such as "Fixed", which hold entries."""

import re
from dataclasses import dataclass, field
from typing import Literal

from merge.changelogs.headings import UNRELEASED, is_status, newest_first, oldest_first, release_key
from merge.errors import Unreadable
from merge.keyed.entries import EntryBuilder, KeyedEntry, Kind, check_depth

_LINE = re.compile(rb"^([ \t]*+)(\S(?:[^\n]*\S)?)", re.MULTILINE)
_BULLET = re.compile(rb"(?:[-*+o]|\xe2\x80\xa2|\d{1,3}[.)])(?:[ \t]+|$)")
_MARKED = re.compile(rb"(#{1,6}|={1,6})[ \t]+(.*)")
_RULE = re.compile(rb"([-=~^*+#\"'`_.])\1{2,}")
_LABEL = re.compile(rb"\*\*[^*]{1,50}\*\*:?|[A-Z][\w /&-]{1,40}:|[A-Z][A-Z /&-]{2,40}")
_LINK = re.compile(rb"(\[[^\]]+\]|\.\. _[^:]+):\s")
_FENCE = re.compile(rb"```(?=[^`]*$)|~~~(?=\w*$)")
# A line of plain text that is shorter than this was not wrapped.
SHORT_LINE = 60


@dataclass
class Block:
    """A heading, bullet, paragraph or link definition in a changelog, with its byte range."""

    role: Literal["release", "heading", "bullet", "text", "link"]
    start: int
    end: int
    indent: int
    key: bytes = b""
    children: list["Block"] = field(default_factory=list)


def read(text: bytes, name: str) -> KeyedEntry:
    """Parse a changelog into a tree of releases, headings and entries.

    Raises Unreadable if the text has conflict markers or is only prose.
    """
    blocks = _Scanner(text).blocks()
    if b"\n<<<<<<< " in text or (blocks and all(each.role == "text" for each in blocks)):
        raise Unreadable("a changelog")
    for block in reversed(blocks):
        if not (block.role == "text" and (link := _LINK.match(text, block.start))):
            break
        block.role, block.key = "link", link[1].lower()
    build = EntryBuilder(text)
    root = build.root([_entry(build, block, 1) for block in _nested(_with_first_release(blocks))])
    root.orders, root.indent = (newest_first, oldest_first), None
    return root


class _Scanner:
    """Splits a changelog's non-blank lines into a flat list of blocks."""

    def __init__(self, text: bytes) -> None:
        self.text, self.lines = text, list(_LINE.finditer(text))
        self.found: list[Block] = []
        self.release_style: bytes | None = None

    def blocks(self) -> list[Block]:
        """Scan all lines and return the changelog's headings, bullets and paragraphs in order."""
        at = 0
        while at < len(self.lines):
            at = self._code(at) or self._heading(at) or self._line(at)
        return self.found

    def _follows_directly(self, at: int) -> bool:
        """True if line `at` directly follows the previous line, with no blank line between them."""
        return (
            0 < at < len(self.lines)
            and self.text.count(b"\n", self.lines[at - 1].end(), self.lines[at].start()) == 1
        )

    def _is_rule(self, at: int) -> bool:
        """True if line `at` is an unindented row of one punctuation mark, such as `-----`."""
        return at < len(self.lines) and not self.lines[at][1] and bool(_RULE.fullmatch(self.lines[at][2]))

    def _code(self, at: int) -> int | None:
        """Consume a fenced code block at line `at`. Return the next line's index, or None if no fence.

        The code joins the entry above it, whatever its lines look like.
        """
        fence = _FENCE.match(self.lines[at][2])
        if not fence:
            return None
        later = range(at + 1, len(self.lines))
        last = next((i for i in later if self.lines[i][2].startswith(fence[0])), at)
        if not self.found or self.found[-1].role not in ("bullet", "text"):
            self._add("text", at)
        self.found[-1].end = self.lines[last].end()
        return last + 1

    def _heading(self, at: int) -> int | None:
        """Consume a heading of any style at line `at`. Return the next line's index, or None if not one."""
        line = self.lines[at]
        if len(line[1]) > 1:
            return None
        has_overline = self._is_rule(at) and self._follows_directly(at + 1) and self._is_rule(at + 2)
        title = at + 1 if has_overline else at
        if marked := _MARKED.fullmatch(line[2]):
            return self._add_heading(at, at, marked[2], marked[1])
        if _BULLET.match(self.lines[title][2]):
            return None
        if (
            self._follows_directly(title + 1)
            and self._is_rule(title + 1)
            and self.lines[title + 1][2][:3] != b"```"
        ):
            return self._add_heading(at, title + 1, self.lines[title][2], self.lines[title + 1][2][:1])
        return self._plain_heading(at)

    def _plain_heading(self, at: int) -> int | None:
        """Consume a heading without markup, such as `1.2.0` or `Fixed:`, at line `at`.

        Returns the next line's index, or None if the line is not such a heading.
        """
        title = self.lines[at][2]
        after_text = self._follows_directly(at) and self.found[-1].role in ("text", "bullet")
        stands_out = not after_text or (self.found[-1].indent > 0 and not self.lines[at][1])
        if not stands_out or self._is_status(at) or _LINK.match(title):
            return None
        is_release = not self.release_style and not title.endswith(b".") and release_key(title, after_text)
        if not is_release and not _LABEL.fullmatch(title):
            return None
        return self._add_heading(at, at, title, b"")

    def _add_heading(self, first: int, last: int, title: bytes, style: bytes) -> int:
        """Record lines `first` to `last` as a release or a plain heading. Return the next line's index.

        It is a release if `title` names one. Its markup, `style`, is then remembered as that of release
        headings.
        """
        key = release_key(title, strict=self.release_style not in (None, style))
        if key and (style or not self.release_style):
            self.release_style = style
            self._add("release", first).key = key
        else:
            self._add("heading", first).key = b"# " + b" ".join(re.findall(rb"[\w\x80-\xff]+", title.lower()))
        self.found[-1].end = self.lines[last].end()
        return last + 1

    def _is_status(self, at: int) -> bool:
        """True if line `at` follows a release heading and gives that release's date or status."""
        return bool(self.found) and self.found[-1].role == "release" and is_status(self.lines[at][2])

    def _line(self, at: int) -> int:
        """Add line `at` as a new bullet or paragraph, or extend the last block. Return the next index."""
        line = self.lines[at]
        if _BULLET.match(line[2]):
            self._add("bullet", at)
        elif self._is_status(at) or self._continues(at):
            self.found[-1].end = line.end()
        else:
            self._add("text", at)
        return at + 1

    def _continues(self, at: int) -> bool:
        """True if line `at` is a wrapped continuation of the bullet or paragraph above it."""
        if not self._follows_directly(at) or _LINK.match(self.lines[at][2]):
            return False
        above, line, block = self.lines[at - 1], self.lines[at], self.found[-1]
        if block.role != "text":
            return block.role == "bullet"
        # Without bullets, each entry has a line of its own.
        ended = len(above[2]) < SHORT_LINE or above[2].endswith((b".", b")"))
        return not (ended and line[2][:1].isupper() and len(line[1].expandtabs()) == block.indent)

    def _add(self, role: Literal["release", "heading", "bullet", "text"], at: int) -> Block:
        """Append a new block that spans line `at`, and return it."""
        line = self.lines[at]
        self.found.append(Block(role, *line.span(2), len(line[1].expandtabs())))
        return self.found[-1]


def _with_first_release(blocks: list[Block]) -> list[Block]:
    """Return the blocks with an empty "unreleased" heading above any bullets before the first release.

    They are returned unchanged if the changelog has an unreleased section already.
    """
    first = next((at for at, block in enumerate(blocks) if block.role in ("bullet", "release")), None)
    if first is None or blocks[first].role == "release" or any(block.key == UNRELEASED for block in blocks):
        return blocks
    if first > 1 and blocks[first - 1].role == "heading":
        first -= 1  # A heading above the bullets belongs with them, unless it is the file's title.
    start = blocks[first - 1].end if first else 0
    return [*blocks[:first], Block("release", start, start, 0, UNRELEASED), *blocks[first:]]


def _nested(blocks: list[Block]) -> list[Block]:
    """Nest a flat list of blocks under their releases, headings and bullets. Return the top level.

    Blocks that are outside any release stay flat.
    """
    top: list[Block] = []
    path: list[Block] = []
    for block in blocks:
        while path and not _can_contain(path[-1], block):
            path.pop()
        (path[-1].children if path else top).append(block)
        if path or block.role == "release":
            path.append(block)
    return top


def _can_contain(outer: Block, block: Block) -> bool:
    """True if `block` nests under `outer`: releases hold headings, which hold entries, by indentation."""
    if block.role in ("release", "link") or outer.role == "release":
        return outer.role == "release" and block.role not in ("release", "link")
    if block.role == "heading" or outer.role == "heading":
        return block.role != "heading"
    margin = 1 if outer.role == "bullet" else 0
    return block.indent > outer.indent + margin


def _entry(build: EntryBuilder, block: Block, depth: int) -> KeyedEntry:
    """Convert a changelog block and its children into a `KeyedEntry`."""
    check_depth(depth)
    if block.role == "link":
        return build.value(block.key, block.start, block.end)
    children = [_entry(build, child, depth + 1) for child in block.children]
    end = children[-1].end if children else block.end
    text = build.text[block.start : block.end]
    bullet = _BULLET.match(text)
    key = block.key or b" ".join(text[bullet.end() if bullet else 0 :].split())
    is_section = block.role == "release" or (block.role == "heading" and depth > 1)
    kind: Kind = "mapping"
    if is_section:
        kind = "section"
    elif bullet:
        kind = "list"
    entry = build.parent(kind, key, range(block.start, end), range(block.end, end), children)
    entry.ordered, entry.orders, entry.indent = False, (), None
    return entry
