"""Checks that the edits which meet in a conflict of the line merge are independent. Raises Doubt.

Two edits to different nodes always splice together. They add up only if neither was written for what the
other changed, so they are dependent unless the syntax shows them to be in separate parts.
"""

import re
from bisect import bisect_right
from enum import IntEnum
from functools import cache
from itertools import product
from typing import NamedTuple

from merge.changed_values import check_values
from merge.declarations import is_import, name_span
from merge.edits import EditFinder, TreeEdit, fields_of, holds_statements, is_list
from merge.errors import Doubt, NodeDoubt
from merge.lines import ConflictRegion
from merge.names import Binding
from merge.record_fields import naming_fields
from merge.syntax import WORD, Node
from merge.versions import ChangedLines, Sides

_LIST_HEADER_BYTES = 100
_SIGNS = (rb"!|\bnot\b", rb"<", rb">")
_EXIT = rb"(?:return|break|continue|throw|raise)\b"


class Depth(IntEnum):
    """How far below a syntax node an edit lies."""

    LOGIC = 0
    """In the node's own expression."""
    MEMBER = 1
    """In one member of a list below it, such as an argument."""
    EXIT = 2
    """In the logic of a statement that exits a block of the node, such as a `return`."""
    STATEMENT = 3
    """In any other statement below it."""


class Touch(NamedTuple):
    """The byte range of a node's children that contain an edit, and how deep the edit lies."""

    start: int
    end: int
    depth: Depth
    inverts: bool
    """Whether the edit turns a test into its opposite."""


Touches = dict[Node, set[Touch]]


class Renames:
    """Tells which of a side's edits are only part of a rename."""

    def __init__(self, change: ChangedLines) -> None:
        self.change = change
        self._is_renamed = cache(self._was_renamed)

    def __contains__(self, edit: TreeEdit) -> bool:
        """True if the edit only replaces one identifier, as part of a consistent rename."""
        if not len(edit.old) == len(edit.new) == 1 or edit.old[0].kind != edit.new[0].kind:
            return False
        old, names = edit.old[0], self.change.old.names
        found = names.at(old.text, [old.start]) if old.source.language.word.fullmatch(old.text) else []
        return bool(found) and self._is_renamed(old.text, edit.new[0].text, names.resolve(found[0]))

    def _was_renamed(self, old: bytes, new: bytes, binding: Binding | None) -> bool:
        """True if the side removed every use of `old` in its scope, and `new` was not used there before.

        Replacing the only use of an external name is not a rename: `min` may have become `max`.
        """
        names, removed, added = self.change.old.names, self.change.removed, self.change.added
        scope = binding if isinstance(binding, Node) else names.source.root
        uses = [each for each in names.within(old, scope) if names.resolve(each) == binding]
        dropped = len(removed.words.get(old, ())) - len(added.words.get(old, ()))
        is_gone = dropped >= len(uses) and all(each.start in removed for each in uses)
        return (len(uses) > 1 or binding is not None) and is_gone and not names.within(new, scope)


def check_independent(sides: Sides, regions: list[ConflictRegion]) -> None:
    """Raise Doubt if the sides' edits within one line-merge conflict may depend on each other.

    They do if both change one expression, or if one changes a value and the other a use of it.
    """
    base_spans, *side_spans = (list(spans) for spans in zip(*regions, strict=True))
    ours, theirs = (
        EditFinder(base_spans, spans).edits(change.old.source, change.new.source)
        for change, spans in zip(sides.changes, side_spans, strict=True)
    )
    renames = [Renames(change) for change in sides.changes]
    for number in sorted(ours.keys() & theirs.keys()):
        mine = _own_logic(ours[number], theirs[number], renames[0])
        others = _own_logic(theirs[number], ours[number], renames[1])
        _check_expressions(mine, others)
        check_values(mine, others, sides.changes[1])
        check_values(others, mine, sides.changes[0])


def _own_logic(edits: list[TreeEdit], others: list[TreeEdit], renames: Renames) -> list[TreeEdit]:
    """Return one side's `edits` that change logic, without renames and what the other side did too.

    `others` are the other side's edits. Changes to imports, type annotations and modifiers are not logic.
    """
    effects = {edit.effect for edit in others}
    removed = {node for edit in others if edit.is_member for node in edit.old}
    added = {node.loose for edit in others if edit.is_member for node in edit.new}
    own = []
    for edit in edits:
        if edit.effect in effects:
            continue
        if edit.is_member:
            old = [node for node in edit.old if node not in removed]
            edit = edit._replace(old=old, new=[node for node in edit.new if node.loose not in added])
        if _changes_logic(edit) and edit not in renames:
            own.append(edit)
    return own


def _changes_logic(edit: TreeEdit) -> bool:
    """True unless the edit touches only imports, type annotations or modifiers."""
    if all(map(_is_annotation, (*edit.old, *edit.new))):
        return False
    for node in (edit.parent, *edit.parent.ancestors()):
        if holds_statements(node):
            break
        if _is_annotation(node) or is_import(node):
            return False
    return True


def _is_annotation(node: Node) -> bool:
    """True if the node is a type annotation or a modifier such as `public`."""
    annotations = node.source.language.shape.annotations
    return node.kind in annotations or node.has_role(annotations)


def _check_expressions(ours: list[TreeEdit], theirs: list[TreeEdit]) -> None:
    """Raise Doubt if both sides edited one expression or list item in ways that may not combine."""
    mine, others = _touches(ours), _touches(theirs)
    for edits, touches in ((ours, others), (theirs, mine)):
        replaced = (node for edit in edits if not holds_statements(edit.parent) for node in edit.old)
        for node in replaced:
            if any(touch.depth < Depth.EXIT for touch in touches.get(node, ())):
                raise _both_changed(node)
    for node in sorted(mine.keys() & others.keys(), key=lambda each: (each.start, -each.end)):
        if holds_statements(node):
            continue
        if is_list(node):
            _check_list(node, mine[node], others[node])
        elif not _has_separate_parts(node):
            _check_logic(node, mine[node], others[node])
            _check_logic(node, others[node], mine[node])


def _touches(edits: list[TreeEdit]) -> Touches:
    """Map each ancestor of the edits to the ranges of its children that contain one, with the depth."""
    touches: Touches = {}
    for edit in edits:
        depth = Depth.MEMBER if edit.is_member else Depth.LOGIC
        inverts = _inverts(edit)
        touch, changed = Touch(edit.start, edit.end, depth, inverts), [*edit.old, *edit.new]
        for node in (edit.parent, *edit.parent.ancestors()):
            touches.setdefault(node, set()).add(touch)
            if holds_statements(node):
                is_own = depth == Depth.LOGIC or node is edit.parent
                exits = is_own and edit.old and any(re.match(_EXIT, each.text) for each in changed)
                depth = Depth.EXIT if exits else Depth.STATEMENT
            elif is_list(node):
                depth = max(depth, Depth.MEMBER)
            touch, changed = Touch(node.start, node.end, depth, inverts), [node]
    return touches


def _inverts(edit: TreeEdit) -> bool:
    """True if an edit keeps the same words but changes the number of `!`, `not`, `<` or `>` signs."""
    old, new = (b" ".join(node.text for node in nodes) for nodes in (edit.old, edit.new))
    if set(WORD.findall(old)) - {b"not"} != set(WORD.findall(new)) - {b"not"}:
        return False
    return any(len(re.findall(sign, old)) != len(re.findall(sign, new)) for sign in _SIGNS)


def _has_separate_parts(node: Node) -> bool:
    """True for a function, class or the like, whose name, parameters and body can change separately."""
    language = node.source.language
    declaration = language.declarations.get(node.kind)
    if declaration and declaration.kind not in ("variable", "field"):
        return True
    return node.kind in language.wrappers or node.kind in language.naming.functions


def _check_logic(node: Node, first: set[Touch], second: set[Touch]) -> None:
    """Raise Doubt if two sides' edits to different children of a node may depend on each other.

    They do if both change its expression, unless in separate arguments. They also do if `first` changes its
    condition, and either inverts it or `second` changes an exit statement or several branches under it.
    """
    condition = node.child("condition")
    branches = {touch.start for touch in second if touch.depth >= Depth.EXIT}
    for a, b in product(first, second):
        if (a.start, a.end) == (b.start, b.end) or a.depth >= Depth.EXIT:
            continue
        if b.depth >= Depth.EXIT:
            # One side may have inverted the condition, and the other swapped its outcomes.
            decides = condition and a.start == condition.start and a.depth == Depth.LOGIC
            if decides and (a.inverts or b.depth == Depth.EXIT or len(branches) > 1):
                raise NodeDoubt(node, "one side changed a condition, and the other the code it controls")
        elif not _are_separate(node, a, b):
            raise _both_changed(node)


def _are_separate(node: Node, a: Touch, b: Touch) -> bool:
    """True if two edits are in separate arguments of a call chain, or one only adds a list member."""
    if a.depth == b.depth == Depth.MEMBER and node.child("arguments"):
        return True
    return any(touch.depth == Depth.MEMBER and touch.start == touch.end for touch in (a, b))


def _both_changed(node: Node) -> Doubt:
    """Build the Doubt for an expression whose logic both sides changed."""
    return NodeDoubt(node, "both sides changed the logic of one expression")


def _check_list(node: Node, ours: set[Touch], theirs: set[Touch]) -> None:
    """Raise Doubt if both sides edited a record in a list, and only one changed a field that names it.

    In an unparsed token list, edits by both sides to one field are checked as an expression.
    """
    fields = fields_of(node)
    mine, others = _by_field(fields, ours), _by_field(fields, theirs)
    if node.kind in node.source.language.shape.unparsed:
        for position in mine.keys() & others.keys():
            _check_logic(node, mine[position], others[position])
    # An edit to a record was meant for that record, and not for the one that it has become.
    naming = (
        naming_fields([_describe_field(field) for field in fields]) if _is_record_in_list(node) else set()
    )
    if (mine.keys() ^ others.keys()) & naming:
        raise NodeDoubt(node, "one side changed what identifies a list item, and the other edited the item")


def _by_field(fields: list[list[Node]], touches: set[Touch]) -> dict[int, set[Touch]]:
    """Group touches by the index of the comma-separated field they are in. New fields are left out."""
    starts, found = [field[0].start for field in fields], dict[int, set[Touch]]()
    for touch in touches:
        if fields and (touch.start < touch.end or touch.depth == Depth.LOGIC):
            found.setdefault(max(0, bisect_right(starts, touch.start) - 1), set()).add(touch)
    return found


def _describe_field(field: list[Node]) -> tuple[bytes | None, bool]:
    """Return a record field's key (or None), and whether its value is a string literal."""
    span, text = name_span(field[0]), field[0].source.text
    key = text[span[0] : span[1]] if span else None
    value_start = span[1] if span else field[0].start
    is_string = re.match(rb"""[\s:=>]*\w*["'`]""", text[value_start : field[-1].end])
    return key, bool(is_string)


def _is_record_in_list(node: Node) -> bool:
    """True if the node holds the fields of a record in a list, as the arguments in `[User("a", 1)]` do."""
    language = node.source.language
    for holder in node.ancestors():
        if holds_statements(holder) or (holder.kind in language.shape.keys and name_span(holder)):
            break
        if holder.kind in language.testing.tables:
            return True
        if is_list(holder):
            header = holder.source.text[max(0, holder.start - _LIST_HEADER_BYTES) : holder.start]
            return bool(re.search(language.shape.list_makers, header))
    return False
