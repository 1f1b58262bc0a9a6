"""Takes one side's edit of a function to the file into which the other side moved it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from merge.declarations import Signature, inner_declaration, signature
from merge.errors import shown
from merge.files import merge_file
from merge.items import Item, group
from merge.layout import reindent
from merge.matching import SIMILAR, words
from merge.names import index_words
from merge.subsequences import Pattern
from merge.syntax import Node
from merge.versions import Version

Place = tuple[Signature, ...]


@dataclass
class FollowedMove:
    """The file contents that result from carrying edits after moved code."""

    left: bytes
    """The editor's version of the first file, without the edits that were taken elsewhere."""
    arrived: dict[str, bytes] = field(default_factory=dict)
    """The mover's version of each other file, with those edits."""
    notes: list[str] = field(default_factory=list)


def follow_moves(
    base: Version, mover: Version, editor: Version, others: Mapping[str, tuple[bytes, bytes]]
) -> FollowedMove:
    """Apply one side's edits of declarations in the files to which the other side moved them.

    `base`, `mover` and `editor` are versions of the original file. `others` maps the mover's other changed
    files to their content before and after. Returns those files' new texts, and the editor's without the
    edits.
    """
    stayed, edited = dict(_declarations(mover.source.root)), dict(_declarations(editor.source.root))
    followed = FollowedMove(editor.text)
    undone: list[tuple[Item, Item]] = []
    for place, old in _declarations(base.source.root):
        new = edited.get(place)
        if place in stayed or new is None or _text(new, b"") == _text(old, b""):
            continue
        if undone and undone[-1][0].node in old.node.ancestors():
            continue
        now = {path: (before, followed.arrived.get(path, after)) for path, (before, after) in others.items()}
        homes = list(_homes(place[-1], old, now))
        if len(homes) != 1:
            continue
        path, home = homes[0]
        content = _transplant(old, new, editor, path, home)
        if content is not None:
            followed.arrived[path] = content
            followed.notes.append(f"the edit to {shown(place[-1].name)} followed it to {path}")
            undone.append((old, new))
    for old, new in sorted(undone, key=lambda pair: -pair[1].node.start):
        followed.left = _replaced(followed.left, new, old)
    return followed


def _declarations(node: Node, place: Place = ()) -> Iterator[tuple[Place, Item]]:
    """Yield (path of signatures, item) for each declaration outside function bodies, outermost first."""
    language = node.source.language
    for item in group(node.children):
        inner = inner_declaration(item.node)
        found = signature(item.node) if inner.kind in language.declarations else None
        if found:
            yield (*place, found), item
        if inner.kind not in language.naming.functions and b"\n" in inner.text and not inner.is_atom:
            yield from _declarations(inner, (*place, found) if found else place)


def _homes(
    wanted: Signature, old: Item, files: Mapping[str, tuple[bytes, bytes]]
) -> Iterator[tuple[str, Item]]:
    """Yield (path, item) for each new declaration in `files` with this signature that resembles `old`."""
    language = old.node.source.language
    for path, (before, after) in files.items():
        if wanted.name not in after:
            continue
        known = dict(_declarations(Version(before, language).source.root))
        for place, item in _declarations(Version(after, language).source.root):
            is_new = place[-1] == wanted and place not in known
            if is_new and Pattern(words(old.node)).similarity(words(item.node)) >= SIMILAR:
                yield path, item


def _transplant(old: Item, new: Item, editor: Version, path: str, home: Item) -> bytes | None:
    """Merge the edit from `old` to `new` into the moved declaration `home`, and return its file's text.

    Returns None on a conflict, or if the edit uses a name that the new file does not have.
    """
    text = home.node.source.text
    merged = merge_file(_replaced(text, home, old), text, _replaced(text, home, new), path)
    if not merged.clean:
        return None
    # Any name that the edit uses from the old file, such as an import, must resolve in the new one.
    result = Version(merged.content, editor.language)
    word = editor.language.word
    here = index_words(editor.text, [_span(new)], word)
    start, end = _span(home)
    there = index_words(result.text, [(start, end + len(result.text) - len(text))], word)
    for name in here.keys() - index_words(old.node.source.text, [_span(old)], word).keys():
        reached = {editor.names.reach(each) for each in editor.names.at(name, here[name])}
        reaches = {result.names.reach(each) for each in result.names.at(name, there.get(name, []))}
        if "outside" in reaches - reached:
            return None
    return merged.content


def _span(item: Item) -> tuple[int, int]:
    """Return an item's start and end offsets, including its comments and attributes."""
    return item.nodes[0].start, item.nodes[-1].end


def _text(item: Item, indent: bytes) -> bytes:
    """Return an item's source text, with its comments, reindented to `indent`."""
    return reindent(item.node.source, *_span(item), item.nodes[0].indent, indent)


def _replaced(text: bytes, item: Item, by: Item) -> bytes:
    """Return `text` with `item` replaced by the code of `by`, adapting indentation and line endings."""
    start, end = _span(item)
    lines = _text(by, item.nodes[0].indent).replace(b"\r\n", b"\n")
    return text[:start] + (lines.replace(b"\n", b"\r\n") if b"\r\n" in text else lines) + text[end:]
