"""What Remend needs to know about a language. The values are node types and fields of its grammar."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tree_sitter import Node

Kind = Literal["function", "class", "type", "module", "variable", "field", "macro"]


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


@dataclass(frozen=True)
class Declaration:
    """A type of node that declares a name."""

    kind: Kind
    name: tuple[str, ...] = ("name",)
    """Fields that lead to the name. They are followed for as long as one of them is present."""
    needs: str | None = None
    """A field without which the node only mentions the name, as `struct point` does without a body."""


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    """The grammar's name in tree-sitter-language-pack."""
    extensions: tuple[str, ...]
    declarations: Mapping[str, Declaration]
    imports: frozenset[str]
    comments: frozenset[str]
    strings: frozenset[str]
    wrappers: Mapping[str, str | None] = field(default_factory=dict)
    """Nodes that decorate a declaration, each with the field that holds it (None: the last named child)."""

    def name_node(self, node: Node) -> Node | None:
        """The node that spells the name which `node` declares, if it declares one."""
        declaration = self.declarations.get(node.type)
        if declaration is None or (declaration.needs and not node.child_by_field_name(declaration.needs)):
            return None
        name = node
        while inner := _follow(name, declaration.name):
            name = inner
        return None if name is node else name


def _follow(node: Node, fields: tuple[str, ...]) -> Node | None:
    for name in fields:
        if child := node.child_by_field_name(name):
            return child
    # C's `(*name)` and C++'s `&name` hold their declarator in no field.
    if node.type in ("parenthesized_declarator", "reference_declarator") and node.named_child_count:
        return node.named_children[-1]
    return None
