"""What Remend needs to know about a language. The values are node types and fields of its grammar."""

import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from merge.languages.testing import Testing, Tracing

if TYPE_CHECKING:
    from tree_sitter import Node

Kind = Literal["function", "class", "type", "module", "variable", "field", "macro"]
WORD = re.compile(rb"[\w$\x80-\xff]+")
NO_CALL = rb"[^=]*(?:=(?:(?!\+\+|--)[^(])*)?$"
"""A field whose initialiser, if it has one, runs no code."""
_EMPTY: Mapping[str, Any] = MappingProxyType({})


def words(text: str) -> frozenset[str]:
    """Split a space-separated string into a set."""
    return frozenset(text.split())


class Declaration(NamedTuple):
    """A type of node that declares a name."""

    kind: Kind
    name: tuple[str, ...] = ("name",)
    """Fields that lead to the name. They are followed for as long as one of them is present."""
    needs: str | None = None
    """A field without which the node only mentions the name, as `struct point` does without a body."""


class ByName(NamedTuple):
    """Lists whose members are found by name, so that both sides may add one in the same place."""

    lists: frozenset[str]
    member: bytes | None = rb"."
    """A pattern for the start of a named member. None if this rule only blocks a later rule."""
    after: bytes = b""
    """A pattern that must occur between the start of the statement and the list's opening bracket."""
    commas: bool = True
    implicit: bytes | None = None
    """For an enum: a pattern that occurs in a member whose value depends on its position."""
    evaluated: bool = True
    """Whether the members run in the order in which they are written."""


class Shape(NamedTuple):
    """Which parts of a file belong together, and which may come in any order.

    A role is `parent` (any child of a node of that type) or `parent.field`.
    """

    blocks: frozenset[str]
    """Lists of statements or members."""
    unordered: frozenset[str]
    """Nodes whose order among their siblings means nothing. Imports are always among them."""
    unordered_if: Mapping[str, bytes] = _EMPTY
    """Nodes that are unordered when their text matches a pattern. Its group, if it has one, is their key."""
    conditionals: frozenset[str] = frozenset()
    """Nodes such as `#ifdef`, which are unordered if everything inside them is."""
    sets: frozenset[str] = frozenset()
    """Lists, with commas between their children, whose order means nothing."""
    by_name: Sequence[ByName] = ()
    """Rules for lists whose members have names. The first rule that matches a list applies."""
    sequences: frozenset[str] = frozenset()
    """Lists of separate parts that are not blocks, and have no commas."""
    unparsed: frozenset[str] = frozenset()
    """Lists of tokens, in which only a comma separates two expressions."""
    list_makers: bytes = rb"(?!)"
    """A pattern for the text before the arguments of a call that builds a list, such as `listOf`."""
    annotations: frozenset[str] = frozenset()
    """Nodes or roles that are type annotations or modifiers, and compute nothing."""
    effects: frozenset[str] = frozenset()
    """Expressions that may have side effects, such as calls."""
    unions: frozenset[str] = frozenset()
    """Nodes, or their parents, in which `A | B | C` is read as one list, however the grammar nests it."""
    prefixes: frozenset[str] = frozenset()
    """Nodes that belong to their next sibling, as Rust's attributes do."""
    suffixes: frozenset[str] = frozenset()
    """Nodes that belong to their previous sibling, as the body of a here document does."""
    dividers: bytes = rb"(?!)"
    """The text of a node that changes the meaning of the declarations after it, as `private` does."""
    keys: Mapping[str, str] = _EMPTY
    """Nodes that declare nothing but have a key, as a dictionary's pairs do, each with the key's field."""
    overloads: frozenset[str] = frozenset()
    """Declarations that are told apart by the types of their parameters too."""
    apart: frozenset[str] = frozenset()
    """Declarations whose names clash only with those of the same type of node."""
    qualifiers: bytes = rb"(?!)"
    """A pattern for text before a name that tells two declarations of it apart, such as `static`."""
    repeatable: bytes = rb"(?!)"
    """A pattern for declarations that may repeat, searched for up to the end of the name."""
    closed: Mapping[str, bytes] = _EMPTY
    """Types whose members some code must list in full, each with the start of a member that it must list."""
    listings: frozenset[str] = frozenset()
    """Nodes that must list every member of a `closed` type, such as a class that implements it."""
    rest: bytes = rb"(?!)"
    """A pattern that occurs in a listing that need not be complete, such as `abstract`."""
    indented: bool = False
    """Whether indentation decides which block a statement is in."""


class Naming(NamedTuple):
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
    """Declarations that define a member even outside a class's body, as Go's methods do."""
    accessors: frozenset[str] = frozenset({"."})
    selves: frozenset[str] = frozenset()
    implicit_self: bool = False
    own_fields: frozenset[str] = frozenset()
    """Leaves that name a member of their own class by their spelling, as `@total` does."""
    symbols: frozenset[str] = frozenset()
    """Leaves other than strings that spell a name as data, as `:total` does."""
    sigil: bytes = b""
    """What a variable's name starts with, but not its use as a member or a keyword."""
    stores: frozenset[str] = frozenset()
    """Roles in which `self.name` defines a member, such as the left side of an assignment."""
    labels: frozenset[str] = frozenset()
    """Roles in which a name is not a variable, as in a keyword argument."""
    keywords: frozenset[str] = frozenset()
    """Labels that name a parameter of the function that is called."""
    constructor: bytes = b""
    """The method that a call of its class runs, unless that has the name of the class."""
    shorthands: frozenset[str] = frozenset()
    """Leaves, or their parents, that mean `name: name`."""
    sequential: frozenset[str] = frozenset()
    """Binders whose local name is visible only after their end."""
    hoisted: frozenset[str] = frozenset()
    """Statements that bind in their function, not in a scope inside it."""
    escapes: frozenset[str] = frozenset()
    """Roles that make a name in a function refer to an outer variable, as `global` does."""
    macro_text: Mapping[str, bytes] = _EMPTY
    """Unparsed leaves in which a name is a use, each with a pattern for the text that comes before it."""
    properties: bytes = rb"(?!)"
    """A pattern that occurs before the name of a method that is read like a field."""
    private: bytes = rb"\bprivate\b"
    """A pattern that occurs before the name of a declaration that other files cannot use."""
    calls_without_brackets: bool = False
    must_be_used: frozenset[str] = frozenset()
    """Imports and local variables that the compiler refuses if nothing uses them."""
    shares_folder: bool = False
    """Whether the files of a folder have one scope."""
    wildcard: bytes = rb"(?!)"
    """An import that binds names without spelling them. Its first group, if any, is the header's stem."""
    provides: Mapping[str, bytes] = _EMPTY
    """Patterns for the names that well-known headers bind, by stem."""


class Language(NamedTuple):
    """A programming language: its grammar, and how its code declares, names and tests things."""

    name: str
    """The grammar's name in tree-sitter-language-pack."""
    declarations: Mapping[str, Declaration]
    imports: frozenset[str]
    comments: frozenset[str]
    strings: frozenset[str]
    shape: Shape
    naming: Naming
    testing: Testing
    tracing: Tracing
    wrappers: Mapping[str, str | None] = _EMPTY
    """Nodes that decorate a declaration, each with the field that holds it (None: the last named child)."""
    fields: Mapping[str, Mapping[str, str]] = _EMPTY
    """Fields that the grammar lacks. Each is the first child of a type in `a|b`. A token after a space must
    come next, and `$` means that none may."""
    groups: frozenset[str] = frozenset()
    """Nodes that are left out, so that their children take their place."""
    greedy: frozenset[str] = frozenset()
    """Nodes into which the grammar puts the comments that follow them."""
    leaves: frozenset[str] = frozenset()
    """Nodes that are one token, though the grammar gives them parts."""
    imports_if: Mapping[str, bytes] = _EMPTY
    """Nodes that are imports when their text matches a pattern."""
    word: re.Pattern[bytes] = WORD
    """How a name is spelled."""
    indexed: str = ""
    """A query for what the index needs beyond `declarations`: functions with no name, whose variables are
    local, and definitions that the grammar does not mark as such."""

    def __hash__(self) -> int:
        return hash(self.name)

    def child(self, node: "Node", name: str) -> "Node | None":
        """Return a tree-sitter node's child in the named field, or None. Fields from `fields` work too."""
        found = node.child_by_field_name(name)
        if found or name not in self.fields.get(node.type, ()):
            return found
        kinds, _, before = self.fields[node.type][name].partition(" ")
        for each in node.named_children:
            if each.type in kinds.split("|"):
                after = each.next_sibling
                if before in ("", after.type if after else "$"):
                    return each
        return None

    def name_node(self, node: "Node") -> "Node | None":
        """Return the tree-sitter node of the name that `node` declares, or None if it declares none."""
        declaration = self.declarations.get(node.type)
        if declaration is None or (declaration.needs and not self.child(node, declaration.needs)):
            return None
        name = node
        while inner := self.follow(name, declaration.name):
            name = inner
        return None if name is node else name

    def follow(self, node: "Node", fields: tuple[str, ...]) -> "Node | None":
        """Return the node's child in the first of these fields that it has, or C's inner declarator."""
        for name in fields:
            if child := self.child(node, name):
                return child
        # C's `(*name)` and C++'s `&name` hold their declarator in no field.
        if node.type in ("parenthesized_declarator", "reference_declarator") and node.named_child_count:
            return node.named_children[-1]
        return None
