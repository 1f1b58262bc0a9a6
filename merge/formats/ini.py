"""INI files, as Python's tools and EditorConfig read them."""

import re

from merge.errors import Unreadable
from merge.formats.schemas import apply_schema, is_set
from merge.keyed.entries import EntryBuilder, KeyedEntry
from merge.keyed.files import KeyedFormat

_LINE = re.compile(rb"^([ \t]*+)([^\s#;](?:[^\n]*\S)?)", re.MULTILINE)
_HEADER = re.compile(rb"\[(.+)\]\s*(?:[#;].*)?")
_KEY = re.compile(rb"([^=:]*+)[=:]?")

Lines = list[re.Match[bytes]]


def read(text: bytes, name: str) -> KeyedEntry:
    """Parse an INI file into a tree of sections and options. Raises Unreadable if it is malformed."""
    if b"\n<<<<<<< " in text:
        raise Unreadable("INI")
    build = EntryBuilder(text)
    (_, options), *sections = _sections(text)
    children = [_option(build, lines, f"{name}:") for lines in options]
    for header, options in sections:
        assert header
        title = header[2][1 : header[2].rindex(b"]")]
        inner = [_option(build, lines, f"{name}:{title.decode(errors='replace')}.") for lines in options]
        end = inner[-1].end if inner else header.end()
        outer = range(header.start(2), end)
        children.append(build.parent("section", title, outer, range(header.end(), end), inner))
    root = build.root(children)
    if name == ".editorconfig":  # a later section overrides an earlier one
        root.interact = lambda first, second: first.kind == second.kind == "section"
    apply_schema(root, name)
    return root


def _sections(text: bytes) -> list[tuple[re.Match[bytes] | None, list[Lines]]]:
    """Split INI text into (header, options) pairs, where each option is a list of its lines.

    The first pair has no header. Lines that are indented further continue an option's value.
    """
    sections: list[tuple[re.Match[bytes] | None, list[Lines]]] = [(None, [])]
    for line in _LINE.finditer(text):
        options = sections[-1][1]
        if options and len(line[1]) > len(options[-1][0][1]):
            options[-1].append(line)
        elif _HEADER.fullmatch(line[2]):
            sections.append((line, []))
        elif line[2].startswith(b"["):
            raise Unreadable("INI")
        else:
            options.append([line])
    return sections


def _option(build: EntryBuilder, lines: Lines, place: str) -> KeyedEntry:
    """Build the entry for one INI option: a list if it is a known set with an item a line, else a value."""
    first, *rest = lines
    found = _KEY.match(build.text, *first.span(2))
    assert found
    key, end = found[1].strip().lower(), lines[-1].end()
    if found.end() < first.end() or not is_set(place + key.decode(errors="replace")):
        return build.value(key, first.start(2), end, found.end())
    items = [build.value(None, *line.span(2)) for line in rest]
    return build.parent("list", key, range(first.start(2), end), range(first.end(), end), items)


INI = KeyedFormat("ini", read)
