"""What a file defines: each name with its kind, span, signature and parents."""

import re
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from tree_sitter import Node, Query, QueryCursor

from agents.code.syntax import parse
from merge.languages import Declaration, Language, grammar

MAX_DEPTH = 60
MAX_SIGNATURE = 200
CONTAINERS = ("class", "impl", "module", "type")


class Symbol(NamedTuple):
    """One definition in a source file, such as a function, class or field."""

    name: str
    kind: str
    """class, type, impl, module, function, method, prototype, field, constant, variable or macro."""
    parent: str
    """The dotted names of what it belongs to: a class, a Go receiver, an outer function."""
    start: int
    """The first line, decorators included."""
    end: int
    line: int
    """The line that spells the name."""
    signature: str

    @property
    def qualified(self) -> str:
        """The symbol's dotted name with its parents, such as `Lexer.parse`."""
        return f"{self.parent}.{self.name}" if self.parent else self.name


_VALUE_KINDS = {
    "function_expression": "function",
    "arrow_function": "function",
    "generator_function": "function",
    "class": "class",
}
_LEADING = ("decorated_definition", "template_declaration")
_FUNCTIONS = ("function", "method")
_OWNERS = ("class", "impl", "type")
_VALUES = ("variable", "field")
_LEAVES = (*_VALUES, "prototype", "macro")
_COMMENT = re.compile(rb"\s#\s.*")
_GENERICS = re.compile(r"(?<=\w)(?:<.*>|\[.*\])", re.DOTALL)
_NAME = re.compile(r"operator\b.*|[~#]?[\w$]+(?:[?!]$)?", re.DOTALL)
_NOT_OWNERS = frozenset({"prototype", "this", "self", "cls", "module", "exports", "mut", "dyn"})


class _Scope(NamedTuple):
    """A definition that the reader is inside of: its end offset, kind and qualified name."""

    end: int
    kind: str
    name: str


def extract(language: Language, source: bytes) -> list[Symbol]:
    """Parse `source` and return the symbols that it defines, in order, without local variables.

    The list is empty if the source is too large or too slow to parse.
    """
    tree = parse(language, source)
    if tree is None:
        return []
    cursor = QueryCursor(_query(language))
    cursor.set_max_start_depth(MAX_DEPTH)
    nodes = cursor.captures(tree.root_node).get("node", [])
    nodes.sort(key=attrgetter("end_byte"), reverse=True)
    nodes.sort(key=attrgetter("start_byte"))
    return _SymbolReader(language, source).read(nodes)


def enclosing(symbols: list[Symbol], line: int) -> Symbol | None:
    """The innermost function or class around a line; failing that, any definition on it."""
    around = [symbol for symbol in symbols if symbol.start <= line <= symbol.end]
    blocks = [symbol for symbol in around if symbol.kind in (*CONTAINERS, "function", "method")]
    return (blocks or around)[-1] if around else None


def name_parts(spelling: str) -> list[str]:
    """Split a qualified name into owners and name: `Box<T>::get` and `(*Box).get` give Box, get."""
    if spelling.isidentifier():
        return [spelling]
    *owners, name = _NAME.findall(_GENERICS.sub("", spelling)) or [""]
    return [*(owner for owner in owners if owner not in _NOT_OWNERS), " ".join(name.split())]


@cache
def _query(language: Language) -> Query:
    """Compile the tree-sitter query that captures a language's definition nodes."""
    types = [*language.declarations, *(type_ for type_ in _LEADING if type_ in language.wrappers)]
    patterns = " ".join(f"({type_})" for type_ in types)
    return Query(grammar(language), f"[{patterns}] @node {language.indexed}")


class _SymbolReader:
    """Turns a file's definition nodes into symbols, tracking which definitions enclose each."""

    def __init__(self, language: Language, source: bytes) -> None:
        self.language = language
        self.source = source
        self.symbols: list[Symbol] = []
        self.open = [_Scope(len(source) + 1, "module", "")]
        self.first_lines: dict[int, int] = {}
        self.fields: set[tuple[str, str]] = set()

    def read(self, nodes: list[Node]) -> list[Symbol]:
        """Return the symbols that these syntax nodes define. The nodes must be in source order."""
        outer = self.open[-1]
        for node in nodes:
            start, type_ = node.start_byte, node.type
            if outer.end <= start:
                while self.open[-1].end <= start:
                    self.open.pop()
                outer = self.open[-1]
            if type_ == "assignment" and outer.kind in _FUNCTIONS:
                if self.source.startswith((b"self.", b"cls.", b"@"), start):
                    self._own_field(node)
            elif type_ in _LEADING:
                self.first_lines.setdefault(node.end_byte, node.start_point[0] + 1)
            else:
                self._visit(node, type_, outer)
                outer = self.open[-1]
        return self.symbols

    def _visit(self, node: Node, type_: str, outer: _Scope) -> None:
        """Work out what kind of definition a node is, and record a symbol for each name it declares.

        Local variables are skipped, and an anonymous function only opens a scope.
        """
        declaration = self.language.declarations.get(type_)
        if declaration is None and type_ in self.language.naming.functions:
            # A script is often wrapped whole in one nameless function, whose variables are its globals.
            scope_kind = "wrapper" if len(self.open) == 1 else "function"
            self.open.append(_Scope(node.end_byte, scope_kind, outer.name))
            return
        declared_kind = declaration.kind if declaration else "field"
        kind: str = "impl" if type_ == "impl_item" else declared_kind
        holder = node
        if kind in _VALUES:
            value = node.child_by_field_name("value") or node.child_by_field_name("right")
            if value and value.type in _VALUE_KINDS:
                kind, holder = _VALUE_KINDS[value.type], value
            elif type_ == "property_promotion_parameter":
                outer = self.open[-2]
            elif outer.kind in _FUNCTIONS or (
                value and self.source.startswith(b"require(", value.start_byte)
            ):
                return
            elif type_.endswith("declaration") and _is_prototype(node):
                kind = "prototype"
            elif outer.kind in _OWNERS:
                kind = "field"
        for name in self._names(node, declaration):
            self._define(node, name, self.language.child(holder, "body"), kind, outer)

    def _define(self, node: Node, name_node: Node, body: Node | None, kind: str, outer: _Scope) -> None:
        """Record one declared name as a symbol under its owner, and open a scope if it can have members.

        A qualifier or a Go receiver adds to the owner, and a function of a class or type becomes a method. An
        assignment to anything but a plain name is skipped.
        """
        name, parent = self._text(name_node).removeprefix(self.language.naming.sigil.decode()), outer.name
        owners: list[str] = []
        if name.startswith("`"):
            name = name.strip("`")
        elif not name.isidentifier():
            *owners, name = name_parts(name)
            if not name or node.type == "assignment":
                return
        elif self.language.name == "go" and (receiver := node.child_by_field_name("receiver")):
            owners = name_parts(self._text(receiver).partition("[")[0])[-1:]
        elif outer.kind == "type" and kind in ("class", "type") and node.type.endswith("_specifier"):
            parent = parent.rpartition(".")[0]  # a typedef holds its struct, but does not own it
        if owners:
            parent = ".".join([parent, *owners]).lstrip(".")
        if kind == "function" and (owners or outer.kind in _OWNERS):
            kind = "method"
        symbol = self._add(node, name_node, body, name, kind, parent)
        if kind not in _LEAVES or node.type == "variable_declarator":
            self.open.append(_Scope(node.end_byte, kind, symbol.qualified))

    def _own_field(self, node: Node) -> None:
        """Record the first assignment to `self.x` or `@x` in a method as a field of the enclosing class."""
        target = node.children[0]
        owner = next((scope.name for scope in reversed(self.open) if scope.kind == "class"), None)
        name = re.sub(r"^(?:\w+\.|@+)", "", self._text(target))
        if owner and name.isidentifier() and (owner, name) not in self.fields:
            self._add(node, target, None, name, "field", owner)

    def _add(
        self, node: Node, name_node: Node, body: Node | None, name: str, kind: str, parent: str
    ) -> Symbol:
        """Create a symbol with the node's lines and signature, append it to the results and return it.

        An upper-case or `const` variable becomes a constant. A field is remembered, to avoid listing it
        twice.
        """
        if kind == "field":
            self.fields.add((parent, name))
        elif kind == "variable" and (name.isupper() or node.type.startswith("const_")):
            kind = "constant"
        start = self.first_lines.pop(node.end_byte, 0) or node.start_point[0] + 1
        last, column = node.end_point
        end = last + 1 if column else last  # a #define takes its line feed with it
        line = name_node.start_point[0] + 1
        symbol = Symbol(name, kind, parent, start, end, line, self._signature(node, name_node, body))
        self.symbols.append(symbol)
        return symbol

    def _names(self, node: Node, declaration: Declaration | None) -> list[Node]:
        """Return the name nodes that a declaration defines: several for `int a, b;` or a pattern."""
        if declaration is None:
            return [next(filter(None, map(node.child_by_field_name, ("left", "key", "name"))), node)]
        # `int a, b;` declares more than one.
        found = node.children_by_field_name(declaration.name[0])
        if len(found) == 1 and found[0].type == "identifier" and not declaration.needs:
            return found
        first = self.language.name_node(node)
        if first is None:
            return []
        if first.type.endswith(("_pattern", "pattern_list")):
            return [child for child in first.named_children if "identifier" in child.type]
        if not found and (declarator := first.parent) and declarator != node and declarator.parent:
            found = [each for each in declarator.parent.named_children if each.type == declarator.type]
        for at, other in enumerate(found):
            while inner := self.language.follow(other, declaration.name):
                found[at] = other = inner
        return [first, *(other for other in found[1:] if other.is_named)]

    def _signature(self, node: Node, name: Node, body: Node | None) -> str:
        """The definition up to its body, on one line, without the annotations on lines above it."""
        start = self.source.rfind(b"\n", node.start_byte, name.start_byte) + 1 or node.start_byte
        head = self.source[start : min(body.start_byte if body else node.end_byte, start + 4 * MAX_SIGNATURE)]
        if body is None:
            head = head.partition(b"\n")[0]
        elif b"#" in head:
            head = _COMMENT.sub(b"", head)
        text = b" ".join(head.split()).rstrip(b":{; ").decode(errors="ignore")
        return text if len(text) <= MAX_SIGNATURE else f"{text[:MAX_SIGNATURE]}…"

    def _text(self, node: Node) -> str:
        """Return a node's source text, up to its first 300 bytes."""
        return self.source[node.start_byte : node.end_byte][:300].decode(errors="ignore")


def _is_prototype(node: Node) -> bool:
    """True if a C or C++ declaration declares a function, and not a variable or a function pointer."""
    while inner := node.child_by_field_name("declarator") or (
        node.named_children[-1] if node.type == "reference_declarator" else None
    ):
        if node.type == "function_declarator":
            return inner.type != "parenthesized_declarator"
        node = inner
    return False
