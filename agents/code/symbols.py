"""What a file defines: each name with its kind, span, signature and parents."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tree_sitter import Node, Query, QueryCursor

from agents.code.syntax import parse
from merge.languages import Language, grammar

MAX_DEPTH = 60
MAX_SIGNATURE = 200
CONTAINERS = ("class", "impl", "module", "type")


class Symbol(NamedTuple):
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
        return f"{self.parent}.{self.name}" if self.parent else self.name


_JS_VALUES = "[(function_expression) (arrow_function) (generator_function) (class)]"
_JS = f"""
    [(function_expression) (arrow_function) (generator_function)] @scope
    (assignment_expression left: (member_expression) right: {_JS_VALUES}) @extra
    (pair value: {_JS_VALUES}) @extra
"""
_TS = f"{_JS} (enum_assignment) @extra (enum_body name: (_) @extra)"

# What the index needs beyond the declarations that it shares with the merge: `scope` is a function with no
# name, whose variables are local; `extra` is a definition that the grammar does not call one.
_PATTERNS = {
    "javascript": _JS,
    "typescript": _TS,
    "tsx": _TS,
    "go": "(func_literal) @scope",
    "rust": "(associated_type) @extra",
    "java": "(annotation_type_element_declaration) @extra",
}
_VALUE_KINDS = {
    "function_expression": "function",
    "arrow_function": "function",
    "generator_function": "function",
    "class": "class",
}
_LEADING = ("decorated_definition", "template_declaration")
_OWN_FIELD = re.compile(rb"(?:self|cls)\.\w+")
_GENERICS = re.compile(r"(?<=\w)(?:<.*>|\[.*\])", re.DOTALL)
_NAME = re.compile(r"operator\b.*|[~#]?[\w$]+", re.DOTALL)
_NOT_OWNERS = frozenset({"prototype", "this", "self", "cls", "module", "exports", "mut", "dyn"})


class _Scope(NamedTuple):
    end: int
    kind: str
    name: str


def extract(language: Language, source: bytes) -> list[Symbol]:
    """The definitions in `source`, in order. Local variables are left out."""
    tree = parse(language, source)
    if tree is None:
        return []
    cursor = QueryCursor(_query(language))
    cursor.set_max_start_depth(MAX_DEPTH)
    captures = cursor.captures(tree.root_node)
    nodes = [(node.start_byte, -node.end_byte, role, node) for role in captures for node in captures[role]]
    nodes.sort(key=lambda each: each[:3])

    reader = _Reader(language, source)
    for start, _, role, node in nodes:
        reader.visit(node, role, start)
    return reader.symbols


def enclosing(symbols: list[Symbol], line: int) -> Symbol | None:
    """The innermost function or class around a line; failing that, any definition on it."""
    around = [symbol for symbol in symbols if symbol.start <= line <= symbol.end]
    blocks = [symbol for symbol in around if symbol.kind in (*CONTAINERS, "function", "method")]
    return (blocks or around)[-1] if around else None


def name_parts(spelling: str) -> list[str]:
    """`Box<T>::get`, `(*Box).get` and `Box.prototype.get` are all Box and get."""
    if spelling.isidentifier():
        return [spelling]
    *owners, name = _NAME.findall(_GENERICS.sub("", spelling)) or [""]
    return [*(owner for owner in owners if owner not in _NOT_OWNERS), " ".join(name.split())]


@cache
def _query(language: Language) -> Query:
    compiled = grammar(language)
    declared = " ".join(f"({type_})" for type_ in language.declarations)
    leading = " ".join(f"({type_}) @leading" for type_ in _LEADING if type_ in language.wrappers)
    return Query(compiled, f"[{declared}] @declaration {leading} {_PATTERNS.get(language.name, '')}")


class _Reader:
    """Takes a file's nodes in order, and keeps track of which definitions are open."""

    def __init__(self, language: Language, source: bytes) -> None:
        self.language = language
        self.source = source
        self.symbols: list[Symbol] = []
        self.open = [_Scope(len(source) + 1, "module", "")]
        self.first_lines: dict[int, int] = {}
        self.fields: set[tuple[str, str]] = set()

    def visit(self, node: Node, role: str, start: int) -> None:
        while self.open[-1].end <= start:
            self.open.pop()
        outer = self.open[-1]
        if role == "leading":
            self.first_lines.setdefault(node.end_byte, node.start_point[0] + 1)
        elif role == "scope":
            # A script is often wrapped whole in one nameless function, whose variables are its globals.
            self.open.append(
                _Scope(node.end_byte, "wrapper" if len(self.open) == 1 else "function", outer.name)
            )
        elif outer.kind in ("function", "method") and node.type == "assignment":
            if _OWN_FIELD.match(self.source, start):
                self._own_field(node)
        elif kind := self._kind(node, role, outer):
            self._define(node, kind, outer, role)

    def _kind(self, node: Node, role: str, outer: _Scope) -> str | None:
        kind: str = self.language.declarations[node.type].kind if role == "declaration" else "field"
        if node.type == "impl_item":
            return "impl"
        if kind not in ("variable", "field"):
            return kind
        value = node.child_by_field_name("value") or node.child_by_field_name("right")
        if value and value.type in _VALUE_KINDS:
            return _VALUE_KINDS[value.type]
        if outer.kind in ("function", "method") or (value and self._is_import(value)):
            return None
        if _is_prototype(node):
            return "prototype"
        return "field" if outer.kind in ("class", "impl") else kind

    def _define(self, node: Node, kind: str, outer: _Scope, role: str) -> None:
        for name_node in self._names(node, role):
            *owners, name = name_parts(self._text(name_node))
            if not name or (owners and kind in ("variable", "field") and self.language.name == "python"):
                continue
            if receiver := node.child_by_field_name("receiver"):
                owners = name_parts(self._text(receiver).partition("[")[0])[-1:]
            parent = ".".join(filter(None, [outer.name, *owners]))
            if kind == "function" and (owners or outer.kind in ("class", "impl", "type")):
                kind = "method"
            symbol = self._add(node, name_node, name, kind, parent)
            if kind not in ("variable", "field", "prototype", "macro") or node.type == "variable_declarator":
                self.open.append(_Scope(node.end_byte, kind, symbol.qualified))

    def _own_field(self, node: Node) -> None:
        """Python declares a field by assigning to it in a method. The first assignment counts."""
        target = node.children[0]
        owner = next((scope.name for scope in reversed(self.open) if scope.kind == "class"), None)
        name = self._text(target).partition(".")[2]
        if owner and name.isidentifier() and (owner, name) not in self.fields:
            self._add(node, target, name, "field", owner)

    def _add(self, node: Node, name_node: Node, name: str, kind: str, parent: str) -> Symbol:
        start, (last, column) = node.start_point[0] + 1, node.end_point
        if kind == "field":
            self.fields.add((parent, name))
        elif kind == "variable" and (name.isupper() or node.type.startswith("const_")):
            kind = "constant"
        start = min(start, self.first_lines.pop(node.end_byte, start))
        end = last + 1 if column else last  # a #define takes its line feed with it
        symbol = Symbol(
            name, kind, parent, start, end, name_node.start_point[0] + 1, self._signature(node, name_node)
        )
        self.symbols.append(symbol)
        return symbol

    def _names(self, node: Node, role: str) -> Iterator[Node]:
        if role == "extra":
            fields = (node.child_by_field_name(field) for field in ("left", "key", "name"))
            yield next(filter(None, fields), node)
            return
        first = self.language.name_node(node)
        if first is None:
            return
        if first.type.endswith(("_pattern", "pattern_list")):
            yield from (child for child in first.named_children if "identifier" in child.type)
            return
        yield first
        # `int a, b;` declares more than one.
        fields_ = self.language.declarations[node.type].name
        for other in node.children_by_field_name(fields_[0])[1:]:
            while inner := next(filter(None, map(other.child_by_field_name, fields_)), None):
                other = inner
            if other.is_named:
                yield other

    def _signature(self, node: Node, name: Node) -> str:
        """The definition up to its body, on one line, without the annotations on lines above it."""
        start = max(node.start_byte, self.source.rfind(b"\n", node.start_byte, name.start_byte) + 1)
        value = node.child_by_field_name("value") or node.child_by_field_name("right") or node
        body = node.child_by_field_name("body") or value.child_by_field_name("body")
        if body and body.start_byte > name.start_byte:
            while (before := body.prev_sibling) and before.is_extra:
                body = before
            head = self.source[start : min(body.start_byte, start + 4 * MAX_SIGNATURE)]
        else:
            head = self.source[start : min(node.end_byte, start + 4 * MAX_SIGNATURE)].partition(b"\n")[0]
        text = " ".join(head.decode(errors="ignore").split()).rstrip(":{; ")
        return text if len(text) <= MAX_SIGNATURE else f"{text[:MAX_SIGNATURE]}…"

    def _is_import(self, value: Node) -> bool:
        return self.source.startswith(b"require(", value.start_byte)

    def _text(self, node: Node) -> str:
        return self.source[node.start_byte : min(node.end_byte, node.start_byte + 300)].decode(
            errors="ignore"
        )


def _is_prototype(node: Node) -> bool:
    """Does this C or C++ declaration announce a function, and not a pointer to one?"""
    while inner := node.child_by_field_name("declarator") or (
        node.named_children[-1] if node.type == "reference_declarator" else None
    ):
        if node.type == "function_declarator":
            return inner.type != "parenthesized_declarator"
        node = inner
    return False
