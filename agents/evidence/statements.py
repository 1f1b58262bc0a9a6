"""One version of a source file, as a flat list of statements that leaves out layout and comments."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from merge.declarations import inner_declaration, is_import, name_span
from merge.errors import PastLimit
from merge.languages import Language
from merge.names import Names
from merge.syntax import Node, Source

_PUNCTUATION = frozenset(",;(){}")
_LAYOUT = ("parenthesized_expression", "formal_parameters", "else_clause")
_STRING = re.compile(r"""(?s)(\w*?)#*("{3}|'{3}|["'`])(.*)\2#*""")
_NUMBER = re.compile(r"(\d[\d_'.]*)(?:[uUlLfFdDn]*|[iuf](?:\d+|size))")
_REQUIRE = re.compile(rb"(?:const|let|var) [\w\s{},:$]+= *require\([^()]*\)[\w.]*;?$")
_EXPORT = re.compile(rb"(?:module\.)?exports\.([\w$]+) *=(?!=)")
_KEYWORD_VALUES = frozenset({"true", "false", "null", "nil", "none", "undefined"})


@dataclass(eq=False)
class Statement:
    """A statement or a declaration, without the statements that it holds. It is read on first use."""

    node: Node
    parent: Statement | None
    attributes: Sequence[Node] = ()

    @property
    def tokens(self) -> list[Node]:
        """The statement's own tokens, without comments, punctuation or nested statements."""
        return self._parts.tokens

    @cached_property
    def shape(self) -> list[str]:
        """The tokens' text and nesting. Two statements with one shape differ only in layout."""
        return [each if isinstance(each, str) else spelling(each) for each in self._parts.nested_tokens]

    @property
    def children(self) -> list[Statement]:
        """The statements directly inside this one."""
        return self._parts.children

    @property
    def line(self) -> int:
        return self.node.line

    @cached_property
    def start(self) -> int:
        """The byte offset at which the statement starts, including attributes before it."""
        node, prefixes = self.node, self.node.source.language.shape.prefixes
        while (before := node.sibling(-1)) and before.kind in prefixes:
            node = before
        return node.start

    @property
    def text(self) -> bytes:
        """The statement's source, with its attributes and nested statements."""
        return self.node.source.text[self.start : self.node.end]

    @property
    def head(self) -> bytes:
        """The statement's source up to its first nested statement, such as a function's signature."""
        return self.node.source.text[self.start : self.children[0].start if self.children else self.node.end]

    @cached_property
    def name(self) -> str | None:
        """The name that the statement declares or exports, or None."""
        if exported := _EXPORT.match(self.node.source.text, self.node.start):
            return decode(exported[1])
        inner = inner_declaration(self.node)
        span = name_span(inner) if inner.kind in inner.source.language.declarations else None
        return decode(inner.source.text[span[0] : span[1]]) if span else None

    @cached_property
    def function(self) -> Node | None:
        """The syntax node of the innermost function around the statement, or None."""
        functions = self.node.source.language.naming.functions
        return next((node for node in self.node.ancestors() if node.kind in functions), None)

    @property
    def definition(self) -> Statement:
        """The statement of the outermost function around this one, or itself if there is none."""
        return next(each for each in (self, *self.ancestors()) if not each.function)

    @property
    def is_function(self) -> bool:
        """True if the statement declares a function or a method."""
        return inner_declaration(self.node).kind in self.node.source.language.naming.functions

    @property
    def is_import(self) -> bool:
        """True for an import, including a JavaScript `const x = require(...)`."""
        return is_import(self.node) or bool(_REQUIRE.match(self.node.text))

    @property
    def is_package_clause(self) -> bool:
        """True for a `package` declaration, as in Go or Java."""
        return self.node.kind.startswith("package_")

    @property
    def is_docstring(self) -> bool:
        """True for a statement that is only a string, in a language such as Python."""
        return (
            self.node.source.language.shape.indented and len(self.tokens) == 1 and is_string(self.tokens[0])
        )

    @property
    def words(self) -> list[str]:
        """The text of each of the statement's own tokens."""
        return [spelling(token) for token in self.tokens]

    def ancestors(self) -> Iterator[Statement]:
        """Yield the enclosing statements, innermost first."""
        statement = self.parent
        while statement:
            yield statement
            statement = statement.parent

    def walk(self) -> Iterator[Statement]:
        """Yield this statement and all that are nested in it, in source order."""
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def _parts(self) -> _Parts:
        """The statement's own tokens and child statements, read on first use."""
        return _Parts(self, self.node.source.language, [*self.attributes, self.node])


class _Parts:
    """Splits syntax nodes into their own tokens and the statements directly inside them."""

    def __init__(self, holder: Statement | None, language: Language, nodes: list[Node]) -> None:
        self._holder, self._language = holder, language
        self._blocks = (language.shape.blocks - language.testing.tables) | {"file"}
        self.tokens: list[Node] = []
        self.nested_tokens: list[Node | str] = []
        self.children: list[Statement] = []
        for node in nodes:
            self._read(node)

    def _read(self, node: Node) -> None:
        """Collect a node's tokens recursively, skipping comments. A block gives child statements."""
        if node.kind in self._language.comments:
            return
        if node.kind in self._blocks:
            self.nested_tokens.append("{}")
            self._read_block(node)
        elif node.kind in self._language.strings or not node.children:
            if node.kind not in _PUNCTUATION:
                self.tokens.append(node)
                self.nested_tokens.append(node)
        else:
            nests = node.kind not in _LAYOUT
            self.nested_tokens += ["("] * nests
            for child in node.children:
                self._read(child)
            self.nested_tokens += [")"] * nests

    def _read_block(self, block: Node) -> None:
        """Add a block's statements to `children`, each with the attributes before it."""
        attributes: list[Node] = []
        for node in block.children:
            if node.kind in self._language.shape.prefixes:
                attributes.append(node)
            elif not node.named or node.field not in (None, "body"):
                self._read(node)
            elif not (node.is_comment or node.kind.endswith(" of file") or node.text == b";"):
                self.children.append(Statement(node, self._holder, attributes))
                attributes = []


class ParsedCode:
    """A parsed source file, with its statements and the scopes of its names."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.language = source.language
        self.names = Names(source)

    @classmethod
    def read(cls, text: bytes, language: Language) -> ParsedCode | None:
        """Parse the text, or return None if it is past the parser's limits."""
        try:
            return cls(Source(text, language))
        except PastLimit:
            return None

    @cached_property
    def top(self) -> list[Statement]:
        """The file's top-level statements."""
        return _Parts(None, self.language, [self.source.root]).children

    @cached_property
    def statements(self) -> list[Statement]:
        """All the file's statements, nested ones included, in source order."""
        return [each for statement in self.top for each in statement.walk()]

    @cached_property
    def words(self) -> set[str]:
        """The distinct text of all the file's tokens, without comments."""
        return {word for statement in self.statements for word in statement.words}


def decode(text: bytes) -> str:
    """Decode UTF-8, replacing invalid bytes, and turn CRLF into LF."""
    return text.decode(errors="replace").replace("\r\n", "\n")


def is_string(token: Node) -> bool:
    """True if the token is a string literal."""
    return token.kind in token.source.language.strings


def is_literal(token: Node) -> bool:
    """True for a string, a number, or a keyword value such as `true` or `null`."""
    return is_string(token) or token.text[:1].isdigit() or decode(token.text).lower() in _KEYWORD_VALUES


def value(literal: Node) -> str:
    """A literal's text, without the quotes of a string, or the separators and the type of a number."""
    text = decode(literal.text)
    if number := _NUMBER.fullmatch(text):
        return re.sub("[_']", "", number[1])
    found = _STRING.fullmatch(text) if is_string(literal) else None
    return re.sub(r"""\\(["'])""", r"\1", found[3]) if found else text


def spelling(token: Node) -> str:
    """A token's text, with one kind of quotes for all strings."""
    return f'"{value(token)}"' if is_string(token) else decode(token.text)


def tokens_of(statements: Iterable[Statement]) -> list[Node]:
    """The statements' own tokens, in one list."""
    return [token for statement in statements for token in statement.tokens]


def excerpt(statements: Iterable[Statement | Node], most: int = 6) -> str:
    """The statements' source for display: dedented, and cut to `most` lines in all."""
    nodes = (each.node if isinstance(each, Statement) else each for each in statements)
    lines = [
        line.removeprefix(decode(node.indent)) for node in nodes for line in decode(node.text).split("\n")
    ]
    return "\n".join([line[:200] for line in lines[:most]] + ["…"] * (len(lines) > most))
