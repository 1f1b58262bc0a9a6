"""Tells adding tests from changing those that were there."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from agents.code.paths import is_test
from agents.workspace.files import MAX_FILE_BYTES
from agents.workspace.repository import Repository
from merge.languages import Language, language_for, parse

if TYPE_CHECKING:
    from tree_sitter import Node

# Besides blocks, these may grow: a new row in a table of cases is a new test.
TABLES = (
    *("list", "tuple", "dictionary", "array", "object", "literal_value", "array_expression"),
    *("initializer_list", "array_initializer", "element_value_array_initializer"),
)
PYTHON_DEFINITIONS = ("function_definition", "class_definition", "decorated_definition")
SEPARATORS = (",", ";", "\n")

_WAY_OUT = re.compile(
    rb"""(?sx) (?:if\b.*?\W)? (?:
        return | continue | break | (?:sys\.|os\._?|process\.)?exit | __test__ | collect_ignore\w*
      | pytestmark\b.*(?:skip|skipif|xfail) | pytest\.(?:skip|xfail|importorskip|exit) | self\.skipTest
      | raise\b.*SkipTest | \w+\.(?:Skip|Skipf|SkipNow) | (?:this|t|ctx|context)\.skip | GTEST_SKIP
      | (?:Assum\w+\.)?assume[A-Z]\w* | \#\[(?:ignore|should_panic) | \w+\.only )\b"""
)
_REQUIRE = re.compile(rb"(?:const|let|var) [\w\s{},:]+= *require\([^()]*\);?$")


def edited_tests(repository: Repository, baseline: str, tree: str) -> dict[str, str]:
    """For each file whose existing tests were changed, skipped or deleted, a sentence that says so."""
    edits = {}
    for path in repository.changed_paths(baseline, tree):
        old = repository.read(baseline, path) if is_test(path) or path.endswith(".rs") else None
        if old is None:
            continue
        new = repository.read(tree, path)
        if new is None and is_test(path):
            edits[path] = f"{path} is deleted."
        elif line := first_edit(path, old.content, new.content if new else b""):
            edits[path] = f"{path} is changed at what was line {line}."
    return edits


def first_edit(path: str, old: bytes, new: bytes) -> int | None:
    """The first old line whose test is not kept. Imports, comments and layout are free to change."""
    language = language_for(path)
    if language is None or max(len(old), len(new)) > MAX_FILE_BYTES:
        return _first_lost_word(old, new)
    roots = [tree.root_node for text in (old, new) if (tree := parse(language, text.replace(b"\r\n", b"\n")))]
    if len(roots) < 2:
        return _first_lost_word(old, new)
    parts = [_parts(root, language) if is_test(path) else list(_rust_tests(root)) for root in roots]
    try:
        lost = _lost_among(parts[0], parts[1], language)
    except RecursionError:
        return _first_lost_word(old, new)
    return lost.start_point.row + 1 if lost else None


def _first_lost_word(old: bytes, new: bytes) -> int | None:
    remaining = iter(re.findall(rb"\w+|\S", new))
    for number, line in enumerate(old.splitlines(), 1):
        if not all(word in remaining for word in re.findall(rb"\w+|\S", line)):
            return number
    return None


def _rust_tests(root: Node) -> Iterator[Node]:
    """Rust keeps unit tests beside the code, each under an attribute."""
    marked = False
    for node in root.named_children:
        is_attribute = node.type == "attribute_item"
        marked = marked or (is_attribute and bool(re.search(rb"\btest\b", _text(node))))
        if marked and not node.is_extra:
            yield node
            marked = is_attribute


def _lost(old: Node, new: Node, language: Language) -> Node | None:
    """The first part of `old` that `new` does not keep."""
    if _text(old) == _text(new):
        return None
    if old.type != new.type:
        return old
    if old.type in language.strings:
        return None if _text(old).replace(b"'", b'"') == _text(new).replace(b"'", b'"') else old
    olds, news = _parts(old, language), _parts(new, language)
    if old.type in language.shape.blocks or old.type in TABLES:
        return _lost_among(olds, news, language)
    if not olds or len(olds) != len(news):
        return old
    return next(filter(None, (_lost(a, b, language) for a, b in zip(olds, news, strict=True))), None)


def _lost_among(olds: list[Node], news: list[Node], language: Language) -> Node | None:
    """Each old node must come again, in order. What is added may not cut them off or take their names."""
    names = set(filter(None, map(_python_name, olds)))
    remaining = iter(news)
    for old in olds:
        nearest = old
        for new in remaining:
            lost = _lost(old, new, language)
            if lost is None:
                break
            if _WAY_OUT.match(_text(new)):
                return old
            nearest = max(nearest, lost, key=lambda node: node.start_byte)
        else:
            return nearest
    for new in remaining:
        if (name := _python_name(new)) in names:
            return next(old for old in olds if _python_name(old) == name)
    return None


def _parts(node: Node, language: Language) -> list[Node]:
    free = (*SEPARATORS, *language.comments, *language.imports)
    return [child for child in node.children if child.type not in free and not _REQUIRE.match(_text(child))]


def _python_name(node: Node) -> bytes | None:
    """In Python, a later definition of the same name silently replaces a test."""
    if node.type not in PYTHON_DEFINITIONS:
        return None
    name = (node.child_by_field_name("definition") or node).child_by_field_name("name")
    return _text(name) if name else None


def _text(node: Node) -> bytes:
    return node.text or b""
