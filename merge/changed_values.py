"""Finds a value that one side changed, while the other side changed a use of it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from merge.declarations import is_import, name_span
from merge.edits import TreeEdit, descendants, fields_of, holds_statements, is_list
from merge.errors import Doubt, shown
from merge.languages.model import words
from merge.names import NameUse
from merge.syntax import Node
from merge.versions import ChangedLines, Version

_ASSIGNING = words("= := += -= *= /= %= //= **= |= &= ^= <<= >>= ||= &&= ??= .= ++ --")
_LOOP = rb"(?:for|while|until)\b"


class Value(NamedTuple):
    """A variable, field or function result whose value one side changed."""

    name: bytes
    source: Node
    """The assignment, declaration or loop that sets the value."""
    scope: Node | None
    """The function or loop in the base that the name is local to. None for a member or a global."""


def check_values(changes: list[TreeEdit], uses: list[TreeEdit], user: ChangedLines) -> None:
    """Raise Doubt if one side's `changes` alter a variable while the other's `uses` edit a use of it.

    The use must be in another statement. `user` is that other side's diff. For example, `j = i - 1` on one
    side and `xs[j - 1]` on the other are the same fix, made twice.
    """
    if not uses:
        return
    sources: dict[tuple[bytes, Node | None], set[Node]] = {}
    for value in _changed_values(changes):
        sources.setdefault((value.name, value.scope), set()).add(value.source)
    names = {name for name, _ in sources if _is_variable(name, user.old)}
    if not names:
        return
    for edit in uses:
        own_statement = set(_within_statement(edit.parent))
        for mention in _uses(edit, names, user):
            scopes = (None, edit.parent, *edit.parent.ancestors()) if mention.receiver is None else (None,)
            givers = (each for scope in scopes for each in sources.get((mention.name, scope), ()))
            if any(each not in own_statement for each in givers) and not _is_call_receiver(mention):
                reason = f"one side changed the value of {shown(mention.name)}, and the other a use of it"
                raise Doubt(f"{reason} (near line {mention.node.line})", mention.name)


def _is_variable(name: bytes, base: Version) -> bool:
    """True if the name occurs in the base version, and its first occurrence is not in an import.

    Nobody can have relied on the earlier value of a new name.
    """
    offsets = base.names.find(name, base.source.root)
    return bool(offsets) and not any(map(is_import, base.source.at(offsets[0]).ancestors()))


def _is_call_receiver(mention: NameUse) -> bool:
    """True if the mention is the object of a method-call statement, as `log` is in `log.write(a)`."""
    *_, statement = mention.node, *_within_statement(mention.node)
    return statement.start == mention.start and _mutated_variable(statement) is not None


def _within_statement(node: Node) -> Iterator[Node]:
    """Yield a node and its ancestors, up to and including the enclosing statement. A block gives none."""
    for each in (node, *node.ancestors()):
        if holds_statements(each):
            return
        yield each


def _changed_values(edits: list[TreeEdit]) -> Iterator[Value]:
    """Yield the variables and function results whose values these edits may change.

    That covers assignments, method calls on a variable, loop conditions, returns and moved parameters.
    """
    for node in {each for edit in edits for each in _within_statement(edit.parent)}:
        function = _function_of(node)
        yield from _values_set_by(node, function)
        if node.field == "condition" and node.parent and _starts_with(node.parent, _LOOP):
            # The condition of a loop says what values its variable takes.
            yield from (Value(name, node.parent, node.parent) for name in _words(node.text, node)[:1])
        is_result = _starts_with(node, rb"return\b") or (node.field == "body" and node.parent is function)
        if function and is_result:
            yield from (Value(name, node, None) for name in _words(_declared_name(function), node)[-1:])
    for edit in edits:
        function = _function_of(edit.parent)
        for node in (*edit.old, *edit.new):
            for part in _executed(node):
                yield from _values_set_by(part, function)
            if edit.parent.field == "parameters" and not edit.new:  # A moved parameter gets a new value.
                yield from (Value(name, edit.parent, function) for name in _words(node.text, node)[:1])


def _values_set_by(node: Node, function: Node | None) -> Iterator[Value]:
    """Yield a `Value` for each name that the node assigns, or may mutate by a method-call statement."""
    for name, is_member in _targets(node):
        yield Value(name, node, None if is_member else function)
    if node.parent and holds_statements(node.parent) and (receiver := _mutated_variable(node)):
        yield Value(receiver, node, function)


def _function_of(node: Node) -> Node | None:
    """Return the innermost function that is or contains the node, or None."""
    functions = node.source.language.naming.functions
    return next((each for each in (node, *node.ancestors()) if each.kind in functions), None)


def _words(text: bytes, node: Node) -> list[bytes]:
    """Split the text into words, by the identifier pattern of the node's language."""
    return node.source.language.word.findall(text)


def _starts_with(node: Node, pattern: bytes) -> re.Match[bytes] | None:
    """Match a regular expression at the start of the node's source text."""
    return re.compile(pattern).match(node.source.text, node.start, node.end)


def _mutated_variable(statement: Node) -> bytes | None:
    """Return the variable whose method a statement calls, as in `items.sort()`, or None.

    Such a statement usually mutates the variable. `self` and `this` do not count.
    """
    found = _starts_with(statement, rb"([$@]?\w+)(?:\.|->)\w+!?\(")
    is_own = found and found[1].decode() in statement.source.language.naming.selves
    return found[1] if found and not is_own else None


def _executed(node: Node) -> Iterator[Node]:
    """Yield a node and its descendants, skipping functions and classes, which have their own scope."""
    naming, pending = node.source.language.naming, [node]
    while pending:
        if (part := pending.pop()).kind not in naming.functions and part.kind not in naming.classes:
            yield part
            pending += part.children


def _declared_name(node: Node) -> bytes:
    """Return the name that the node declares, or empty bytes if it declares none."""
    span = name_span(node)
    return node.source.text[span[0] : span[1]] if span else b""


def _targets(node: Node) -> Iterator[tuple[bytes, bool]]:
    """Yield each name that the node assigns to, and whether it is a member, as in `a.b = 1`."""
    for target in _target_texts(node):
        for part in re.sub(rb"(?<=\w)\[.*\]", b"", target).split(b","):
            for name in _words(part, node)[-1:]:
                if name != b"_":
                    yield name, bool(re.search(rb"\.|->|@|::", part))


def _target_texts(node: Node) -> list[bytes]:
    """Return the source text of what a node assigns or binds, such as the left side of an `=`."""
    language = node.source.language
    if node.kind in language.shape.keys or node.kind in language.naming.functions:
        return [_declared_name(node)] if node.kind == "preproc_function_def" else []
    declaration = language.declarations.get(node.kind)
    if declaration and declaration.kind in ("variable", "field", "macro"):
        return [_declared_name(node)]
    operator = next((each for each in node.children if each.kind in _ASSIGNING), None)
    if operator:
        before = node.children[: operator.index] or node.children
        targets = [each for each in before if each.named and each.field != "type" and not each.is_comment]
        return [each.text for each in targets[-1:]]
    binders = language.naming.binders
    return [each.text for each in node.children if {each.kind, f"{node.kind}.{each.field}"} & binders]


def _uses(edit: TreeEdit, names: set[bytes], user: ChangedLines) -> Iterator[NameUse]:
    """Yield the mentions of these names in the code that an edit changes, before and after the edit."""
    old = edit.old if edit.is_member else _expression(edit)
    for version, nodes in ((user.old, old), (user.new, edit.new)):
        for node in nodes:
            yield from _mentions(version, node, names)


def _expression(edit: TreeEdit) -> list[Node]:
    """Return the base's nodes for the whole expression around an edit.

    The expression extends outwards until it reaches a list, a statement or a node that contains a block.
    """
    whole = edit.old
    for node in _within_statement(edit.parent):
        if node.kind in node.source.language.shape.unparsed:
            start, end = (whole[0].start, whole[-1].end) if whole else (edit.start, edit.end)
            around = (each for each in fields_of(node) if each[0].start <= end and start <= each[-1].end)
            return next(around, [])
        if is_list(node) or any(map(holds_statements, descendants(node))):
            break
        whole = [node]
    return whole


def _mentions(version: Version, node: Node, names: set[bytes]) -> Iterator[NameUse]:
    """Yield the mentions of these names in a node, except of variables that it declares itself.

    A function's own name in its definition is skipped too.
    """
    for word in version.language.word.finditer(version.text, node.start, node.end):
        if word[0] in names:
            for mention in version.names.at(word[0], [word.start()]):
                if mention.binder and mention.binder.kind in version.language.naming.functions:
                    continue
                binding = version.names.resolve(mention)
                # A variable that is declared inside the edit is a different variable.
                if not (isinstance(binding, Node) and node in (binding, *binding.ancestors())):
                    yield mention
