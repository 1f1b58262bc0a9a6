"""What Remend needs to know about a language. The values are node types and fields of its grammar."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from merge.languages.testing import Testing, Tracing

if TYPE_CHECKING:
    from tree_sitter import Node

Kind = Literal["function", "class", "type", "module", "variable", "field", "macro"]
NO_CALL = rb"[^=]*(?:=(?:(?!\+\+|--)[^(])*)?$"
"""A field whose initialiser, if it has one, runs no code."""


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


@dataclass(frozen=True)
class Shape:
    """Which parts of a file belong together, and which may come in any order.

    A role is `parent` (any child of a node of that type) or `parent.field`.
    """

    blocks: frozenset[str]
    """Lists of statements or members."""
    unordered: frozenset[str]
    """Nodes whose order among their siblings means nothing. Imports are always among them."""
    unordered_if: Mapping[str, bytes] = field(default_factory=dict)
    """Nodes that are unordered when their text matches a pattern. Its group, if it has one, is their key."""
    sets: frozenset[str] = frozenset()
    """Lists, with commas between their children, whose order means nothing."""
    prefixes: frozenset[str] = frozenset()
    """Nodes that belong to their next sibling, as Rust's attributes do."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """Nodes that declare nothing, yet are told apart by one field."""
    overloads: frozenset[str] = frozenset()
    """Declarations that are told apart by the types of their parameters too."""
    apart: frozenset[str] = frozenset()
    """Declarations whose names clash only with those of the same type of node."""
    qualifiers: bytes = rb"(?!)"
    """Text before a name that tells two declarations of it apart."""
    repeatable: bytes = rb"(?!)"
    """Text, up to the end of a name, of what may be declared many times."""
    indented: bool = False
    """Whether indentation decides which block a statement is in."""


@dataclass(frozen=True)
class Naming:
    """Where names are bound and used. Roles are written as in `Shape`."""

    names: frozenset[str]
    """Leaves that can name a variable, a function or a type."""
    binders: frozenset[str]
    """Roles that bind a name, besides those of `Language.declarations`."""
    patterns: frozenset[str]
    """Roles that lie between a binder and its name, as a tuple's items do."""
    functions: frozenset[str]
    scopes: frozenset[str]
    """Scopes that are neither functions nor classes."""
    classes: frozenset[str]
    """Scopes whose names are members."""
    members: frozenset[str] = frozenset()
    """Declarations that make a member wherever they stand."""
    accessors: frozenset[str] = frozenset({"."})
    selves: frozenset[str] = frozenset()
    implicit_self: bool = False
    stores: frozenset[str] = frozenset()
    """Roles in which `self.name` makes a member."""
    labels: frozenset[str] = frozenset()
    """Roles in which a name is no variable, as in a keyword argument."""
    keywords: frozenset[str] = frozenset()
    """Labels that name a parameter of the function that is called."""
    shorthands: frozenset[str] = frozenset()
    """Leaves, or their parents, that mean `name: name`."""
    sequential: frozenset[str] = frozenset()
    """Binders whose local name is visible only after their end."""
    hoisted: frozenset[str] = frozenset()
    """Statements that bind in their function, not in their block."""
    escapes: frozenset[str] = frozenset()
    """Roles that make a name in a function mean an outer one."""
    macro_text: Mapping[str, bytes] = field(default_factory=dict)
    """Unparsed leaves in which a name is a use, each with a pattern for the text that comes before it."""
    wildcard: bytes = rb"(?!)"
    """An import that binds names without spelling them. Its first group, if any, is the header's stem."""
    provides: Mapping[str, bytes] = field(default_factory=dict)
    """Patterns for the names that well-known headers bind, by stem."""


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    """The grammar's name in tree-sitter-language-pack."""
    extensions: tuple[str, ...]
    declarations: Mapping[str, Declaration]
    imports: frozenset[str]
    comments: frozenset[str]
    strings: frozenset[str]
    shape: Shape
    naming: Naming
    testing: Testing
    tracing: Tracing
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
