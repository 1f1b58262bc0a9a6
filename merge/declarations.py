"""Finds what a syntax node declares, and whether its position among its siblings matters."""

import re
from typing import NamedTuple

from merge.syntax import SPACE, WORD, Node

# Patterns are matched against this many bytes at the start of a node.
_HEAD = 1000


class Signature(NamedTuple):
    """What identifies a declaration: two siblings with equal signatures declare the same thing."""

    name: bytes
    space: str
    detail: tuple[bytes, ...]


def inner_declaration(node: Node) -> Node:
    """Return the declaration inside wrappers such as decorators or `export`, or the node if it is none."""
    wrappers = node.source.language.wrappers
    while node.kind in wrappers:
        field = wrappers[node.kind]
        inner = node.child(field) if field else next((c for c in node.children[::-1] if c.named), None)
        if inner is None:
            break
        node = inner
    return node


def outermost(node: Node) -> Node:
    """Return the outermost wrapper of a declaration, such as its `export`, or the node if it has none."""
    while node.parent and node.parent.kind in node.source.language.wrappers:
        node = node.parent
    return node


def name_span(node: Node) -> tuple[int, int] | None:
    """Return the byte range of the name or key that a node declares, or None.

    This does not look inside wrappers such as decorators.
    """
    language = node.source.language
    if node.kind in language.declarations:
        name = language.name_node(node.raw)
    elif node.kind in language.shape.keys:
        name = language.child(node.raw, language.shape.keys[node.kind])
        if name and name.type in language.shape.keys:
            name = name.child_by_field_name(language.shape.keys[name.type]) or name
    else:
        pattern = language.shape.unordered_if.get(node.kind)
        if not pattern:
            return None
        found = re.compile(pattern).match(node.source.text, node.start, node.start + _HEAD)
        return found.span(1) if found and found.groups() else None
    return name.byte_range if name else None


def signature(node: Node) -> Signature | None:
    """Return the name, namespace and overload details that identify a declaration, or None if unnamed."""
    inner = inner_declaration(node)
    span = name_span(inner)
    if span is None:
        return None
    text, shape = node.source.text, node.source.language.shape
    detail = re.findall(shape.qualifiers, text[header_start(node) : span[0]])
    if inner.kind in shape.overloads:
        detail += _parameter_types(inner)
    detail += receiver(inner)[-1:]
    space = inner.kind if inner.kind in shape.apart or inner.kind in shape.keys else ""
    name = text[span[0] : span[1]].translate(None, SPACE)
    return Signature(name.strip(b"\"'") if inner.kind == "pair" else name, space, tuple(detail))


def is_repeatable(node: Node) -> bool:
    """True if the language allows this declaration more than once, like a namespace or an `@overload`."""
    span = name_span(inner_declaration(node)) or (node.start, node.end)
    return bool(re.search(node.source.language.shape.repeatable, node.source.text[node.start : span[1]]))


def is_import(node: Node) -> bool:
    """True if the node is an import statement, or its equivalent such as `#include` or `require`."""
    language = node.source.language
    pattern = language.imports_if.get(node.kind)
    return node.kind in language.imports or bool(pattern and re.match(pattern, node.text[:_HEAD]))


def is_unordered(node: Node) -> bool:
    """True if the node's position among its siblings has no meaning, as for imports and functions."""
    shape = node.source.language.shape
    if is_import(node) or (node.has_role(shape.sets) and node.named and not node.is_comment):
        return True
    if node.kind in shape.conditionals:
        parts = [each for each in node.children if each.named and not each.is_comment]
        return all(is_unordered(each) for each in parts if each.field not in ("name", "condition"))
    inner = inner_declaration(node)
    pattern = shape.unordered_if.get(inner.kind)
    return inner.kind in shape.unordered or bool(pattern and re.match(pattern, inner.text[:_HEAD]))


def receiver(node: Node) -> list[bytes]:
    """Return the variable and type of a Go method's receiver, or the type a Kotlin function extends.

    The list is empty for any other node.
    """
    if node.kind not in node.source.language.declarations:
        return []
    raw = node.raw.child_by_field_name("receiver")
    if raw is None:
        return []
    without_generics = node.source.text[raw.start_byte : raw.end_byte].partition(b"[")[0]
    return WORD.findall(without_generics)


def header_start(node: Node) -> int:
    """Return the offset where a declaration starts, including attributes or decorators before it."""
    prefixes = node.source.language.shape.prefixes
    while (before := node.sibling(-1)) and before.kind in prefixes:
        node = before
    return node.start


def parameters_of(node: Node) -> Node | None:
    """Return the parameter list of a function, or of the function that a variable holds, or None."""
    holder: Node | None = node
    value = node.child("value")
    if value and value.kind in node.source.language.naming.functions:
        holder = value
    while holder and not holder.child("parameters"):
        is_declarator = holder.kind.endswith("_declarator") and holder.field and holder.children
        holder = holder.child("declarator") or (holder.children[-1] if is_declarator else None)
    return holder.child("parameters") if holder else None


def _parameter_types(node: Node) -> list[bytes]:
    """Return what tells a function's overloads apart: its parameter types, and C++'s `const` or `&`."""
    parameters = parameters_of(node)
    if parameters is None or (holder := parameters.parent) is None:
        return []
    # C++ overloads on what follows the parameters too: `const`, `&&`.
    after = holder.children[parameters.index + 1 :] if holder is not node else []
    types = [_without_name(each) for each in parameters.children if each.named and not each.is_comment]
    return [b"(", *types, *(each.loose for each in after if each.loose in (b"const", b"&", b"&&"))]


def _without_name(parameter: Node) -> bytes:
    """Return a parameter's type with any pointer or array marks, without its name or whitespace."""
    kind = parameter.child("type")
    if kind is None:
        return parameter.loose
    rest = parameter.child("declarator") or parameter.child("dimensions")
    return kind.loose + (WORD.sub(b"", rest.loose) if rest else b"")


def arguments_after(node: Node) -> Node | None:
    """Return the argument list with which this name is called, or None if it is not called."""
    while (after := node.sibling(1)) is None or after.kind in ("type_arguments", "type_argument_list"):
        if after is None and (node.parent is None or node.parent.field == "arguments"):
            return None
        node = after or node.parent or node
    return (
        after if after.field == "arguments" and after.kind.endswith(("arguments", "argument_list")) else None
    )
