"""Resolves names to their declarations, as far as one file can tell."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from typing import Literal, NamedTuple

from merge.declarations import is_import, name_span, receiver
from merge.errors import PastLimit
from merge.languages import Language
from merge.syntax import WORD, Node, Source

MAX_LOOKUPS = 200_000
# Searching the text is quicker than indexing it, until it has been searched about this many times.
INDEX_AFTER = 100

# A local or top-level name is identified by its scope node, and a member by the name of its class.
Binding = Node | bytes
Reach = Literal["local", "file", "member", "outside"]


class NameUse(NamedTuple):
    """One mention of an identifier in code: a use or a declaration."""

    name: bytes
    start: int
    node: Node
    binder: Node | None
    """The declaration, if this is where the name is bound."""
    receiver: bytes | None
    """The `x` of `x.name`. None without a dot, and empty if `x` is not a plain name."""


class Names:
    """Finds and resolves the identifiers of one parsed file, on demand and with caching."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.naming = source.language.naming
        self._declaring_types = _declaring_types(source.language)
        self._mentions: dict[int, NameUse | None] = {}
        self._binders: dict[tuple[bytes, Node], list[NameUse]] = {}
        self._owners: dict[bytes, set[bytes]] = {}
        self._searched = self._lookups = 0

    def at(self, name: bytes, offsets: Iterable[int]) -> list[NameUse]:
        """Return the mentions of `name` at these offsets, skipping words in comments, strings and labels."""
        found = []
        for offset in offsets:
            if offset not in self._mentions:
                self._count_lookup()
                self._mentions[offset] = self._mention_at(name, offset)
            if mention := self._mentions[offset]:
                found.append(mention)
        return found

    def binders(self, name: bytes, offsets: Iterable[int]) -> list[NameUse]:
        """Return the mentions of `name` at these offsets that declare or bind it."""
        return [each for each in self.at(name, filter(self.may_declare, offsets)) if each.binder]

    def may_declare(self, offset: int) -> bool:
        """True if the word at this offset could be a declared name or key, judging by its parent nodes.

        This quick filter uses tree-sitter's own tree, which avoids building `Node`s around most words.
        """
        self._count_lookup()
        leaf = self.source.root.raw.descendant_for_byte_range(offset, offset + 1)
        if leaf and leaf.parent and leaf.parent.type in self.source.language.leaves:
            leaf = leaf.parent
        if leaf is None or not leaf.is_named or leaf.is_extra or (parent := leaf.parent) is None:
            return False
        near, far = self._declaring_types
        return parent.type in near or (parent.parent is not None and parent.parent.type in far)

    def find(self, name: bytes, node: Node) -> list[int]:
        """Return the offsets where `name` occurs as a whole word in a node, even in comments and strings."""
        self._searched += node.end - node.start
        if self._searched < INDEX_AFTER * len(self.source.text):
            return find_word(self.source.text, name, node.start, node.end, self.source.language.word)
        offsets = self._index.get(name, [])
        return offsets[bisect_left(offsets, node.start) : bisect_left(offsets, node.end)]

    @cached_property
    def _index(self) -> dict[bytes, list[int]]:
        """Every word in the file, with its offsets."""
        return index_words(self.source.text, [(0, len(self.source.text))], self.source.language.word)

    def _count_lookup(self) -> None:
        """Count one name lookup, and raise PastLimit once there have been over `MAX_LOOKUPS`."""
        self._lookups += 1
        if self._lookups > MAX_LOOKUPS:
            raise PastLimit(f"has changes that touch more than {MAX_LOOKUPS:,} uses of names")

    def within(self, name: bytes, node: Node) -> list[NameUse]:
        """Return the mentions of `name` in the code inside a node."""
        return self.at(name, self.find(name, node))

    def references(self, name: bytes, binding: Binding) -> list[NameUse]:
        """Return the mentions of `name` that resolve to this binding, including its declaration."""
        scope = binding if isinstance(binding, Node) else self.source.root
        return [mention for mention in self.within(name, scope) if self.resolve(mention) == binding]

    def resolve(self, mention: NameUse) -> Binding | None:
        """Return the scope node or class name that declares the mentioned name, or None if not found."""
        if mention.binder and self._binds_here(mention):
            return self.bound_in(mention)
        if mention.receiver is not None:
            owner = self._receiver_type(mention)
            return owner if owner and owner in self.owners(mention.name) else None
        in_function = False
        for scope in mention.node.ancestors():
            if scope.kind in self.naming.classes or scope.kind in self.naming.functions:
                in_function |= scope.kind in self.naming.functions
                owner = self._owner_name(scope)
                visible = self.naming.implicit_self or (
                    not in_function and self.source.language.shape.indented
                )
                if scope.kind in self.naming.functions and self._is_bound(mention, scope):
                    return scope
                if visible and owner and owner in self.owners(mention.name):
                    return owner
            elif (scope.kind in self.naming.scopes or scope.parent is None) and self._is_bound(
                mention, scope
            ):
                return scope
        return None

    def reach(self, mention: NameUse) -> Reach:
        """Classify where a mentioned name is declared: "local", "file", "member" or "outside" the file."""
        binding = self.resolve(mention)
        if isinstance(binding, Node):
            return "local" if binding.parent else "file"
        if binding is not None or (mention.receiver is not None and self.owners(mention.name)):
            return "member"
        return "outside"

    def owners(self, name: bytes) -> set[bytes]:
        """Return the names of the classes in this file that have a member with this name."""
        if name not in self._owners:
            bindings = map(self.bound_in, self.binders(name, self.find(name, self.source.root)))
            self._owners[name] = {each for each in bindings if isinstance(each, bytes)}
        return self._owners[name]

    def bound_in(self, mention: NameUse) -> Binding:
        """Return the scope node, or the class's name, in which a declaring mention binds its name."""
        binder, naming = mention.binder, self.naming
        assert binder
        if mention.receiver is not None and not any(map(is_import, mention.node.ancestors())):
            return self._receiver_type(mention)
        if binder.kind in naming.members:
            return self._owner(binder)
        is_declaration = binder.kind in self.source.language.declarations
        declares = is_declaration and not mention.node.has_role(naming.binders)
        hoisted = binder.kind in naming.hoisted or binder.has_role(naming.hoisted)
        for scope in mention.node.ancestors():
            if (scope is binder and declares) or (hoisted and self._is_inner_scope(scope)):
                continue
            if scope.kind in naming.classes:
                return self._owner_name(scope)
            if scope.kind in naming.functions or (scope.kind in naming.scopes and not hoisted):
                return scope
            if scope.field == "parameters" and not self._has_body(scope):
                return scope
        return self.source.root

    def _is_inner_scope(self, node: Node) -> bool:
        """True if the node is a scope nested in a method, like a Ruby block that shares its variables."""
        methods = self.naming.functions - self.naming.scopes
        return node.kind in self.naming.scopes and any(each.kind in methods for each in node.ancestors())

    def _has_body(self, parameters: Node) -> bool:
        """True if the parameter list belongs to a function definition, and not to a C prototype.

        A prototype's parameter names mean nothing outside their parentheses.
        """
        holder = parameters.parent
        while holder and holder.kind.endswith("declarator"):
            holder = holder.parent
        return bool(holder and holder.kind in self.naming.functions)

    def _binds_here(self, mention: NameUse) -> bool:
        """True if a binding mention declares its name in its own scope, with no `global` or `nonlocal`."""
        scope = self.bound_in(mention) if self.naming.escapes else None
        return not isinstance(scope, Node) or bool(self._binders_in(mention.name, scope))

    def _is_bound(self, mention: NameUse, scope: Node) -> bool:
        """True if the scope declares the mentioned name, and the declaration is visible at the mention."""
        for each in self._binders_in(mention.name, scope):
            assert each.binder
            late = scope.parent and each.binder.kind in self.naming.sequential
            if not late or mention.start >= each.binder.end:
                return True
        return False

    def _binders_in(self, name: bytes, scope: Node) -> list[NameUse]:
        """Return the mentions that declare `name` directly in a scope; none if it is `global` there."""
        if (name, scope) not in self._binders:
            bound = [
                each for each in self.binders(name, self.find(name, scope)) if self.bound_in(each) is scope
            ]
            may_escape = bound and scope.parent and self.naming.escapes
            escapes = may_escape and any(
                each.node.has_role(self.naming.escapes) for each in self.within(name, scope)
            )
            self._binders[name, scope] = [] if escapes else bound
        return self._binders[name, scope]

    def _mention_at(self, name: bytes, offset: int) -> NameUse | None:
        """Build the `NameUse` for the word at this offset, with its declaration and the `x` of `x.name`.

        Returns None for a keyword, a label, or a word in a comment or string, unless a macro uses it there.
        """
        raw = self.source.root.raw.descendant_for_byte_range(offset, offset + 1)
        if raw and (raw.type in self.source.language.comments or (not raw.is_named and raw.type.isalpha())):
            return None  # A comment or a keyword, around which our tree need not be built.
        node, naming = self.source.at(offset), self.naming
        if node.kind in naming.macro_text:
            used = re.search(naming.macro_text[node.kind], self.source.text[offset - 2 : offset])
            in_macro = node.kind == "preproc_arg" or any(a.kind == "token_tree" for a in node.ancestors())
            return NameUse(name, offset, node, None, None) if used and in_macro else None
        if not node.named or node.is_comment or node.children:
            return None
        if node.kind in naming.own_fields:
            return NameUse(name, offset, node, node.parent if node.has_role(naming.stores) else None, b"self")
        binder, before = self._binder(node), node.sibling(-1)
        if before and before.kind in naming.accessors:
            holder = before.sibling(-1)
            owner = holder.text if holder and WORD.fullmatch(holder.text) else b""
            if (
                owner in map(str.encode, naming.selves)
                and node.parent
                and node.parent.has_role(naming.stores)
            ):
                binder = node.parent
            return NameUse(name, offset, node, binder, owner)
        if binder or (node.kind in naming.names and not self._is_label(node)):
            return NameUse(name, offset, node, binder, None)
        return None

    def _is_label(self, node: Node) -> bool:
        """True if an identifier is only a label, like a keyword argument's name, and not a variable."""
        whole = node.parent if node.parent and len(node.parent.children) == 1 else node
        if not (node.has_role(self.naming.labels) or whole.has_role(self.naming.labels)) or lacks_value(node):
            return False
        # In Go, `{key: value}` names a field, except in a map.
        literal = next((each for each in node.ancestors() if each.kind == "composite_literal"), None)
        return not (literal and literal.text.startswith(b"map["))

    def _binder(self, node: Node) -> Node | None:
        """Return the declaration, parameter or import that binds this identifier, or None for a plain use."""
        naming, leaf = self.naming, node
        while node.parent:
            # In a pattern, `type` names what is matched, and an import with an alias binds only that.
            if node.field == "type" and node.parent.kind not in self.source.language.declarations:
                return None
            if node.has_role(naming.binders):
                aliased = node.field == "name" and node.parent.child("alias")
                is_name = leaf.kind in naming.names or is_import(node.parent)
                return node.parent if is_name and not aliased else None
            if self._declares(node.parent, leaf):
                return node.parent
            if not node.has_role(naming.patterns):
                return None
            node = node.parent
        return None

    def _declares(self, node: Node, leaf: Node) -> bool:
        """True if `node` is a declaration, and `leaf` lies in the part of it that gives the declared name."""
        declaration = self.source.language.declarations.get(node.kind)
        if declaration is None or declaration.name == ("type",):
            return False
        if declaration.needs and not node.child(declaration.needs):
            return False
        return any(c.field == declaration.name[0] and c.start <= leaf.start < c.end for c in node.children)

    def _receiver_type(self, mention: NameUse) -> bytes:
        """Return the class for a mention like `x.name`: the enclosing one if `x` is self, or else `x`.

        The receiver variable of a Go method counts as self.
        """
        assert mention.receiver is not None
        method = next((each for each in mention.node.ancestors() if receiver(each)), None)
        is_self = mention.receiver.decode(errors="replace") in self.naming.selves
        if is_self or (method and receiver(method)[:-1] == [mention.receiver]):
            return self._owner(mention.node)
        return mention.receiver

    def _owner(self, node: Node) -> bytes:
        """Return the name of the class that a node is in or is a method of, or empty bytes."""
        for each in (node, *node.ancestors()):
            if name := self._owner_name(each):
                return name
        return b""

    def _owner_name(self, node: Node) -> bytes:
        """Return a class node's name, or the class that a function's header names, or empty bytes.

        A header names its class with a Go receiver or C++'s `Class::method`.
        """
        is_class = node.kind in self.naming.classes
        if not is_class and node.kind not in self.naming.functions:
            return b""
        span = name_span(node) or (name_span(node.parent) if is_class and node.parent else None)
        name = self.source.text[span[0] : span[1]] if span else b""
        parts: list[bytes] = WORD.findall(re.sub(rb"<.*>", b"", name))
        if is_class:
            return parts[-1] if parts else b""
        if go_receiver := receiver(node):
            return go_receiver[-1]
        return parts[-2] if len(parts) > 1 else b""


def lacks_value(label: Node) -> bool:
    """True if a label is followed by only a colon, as in Ruby's `name:`, which means `name: name`."""
    return bool((colon := label.sibling(1)) and colon.kind == ":" and not label.sibling(2))


@cache
def _declaring_types(language: Language) -> tuple[set[str], set[str]]:
    """Return the node types that can be the parent, and the grandparent, of a declared name or key."""
    naming, shape = language.naming, language.shape
    near = {*naming.binders, *naming.patterns, *language.declarations, *language.imports, *shape.keys}
    near |= naming.stores if naming.own_fields else set()
    far = {*naming.stores, *language.imports, *shape.keys}
    return {role.partition(".")[0] for role in near}, {role.partition(".")[0] for role in far}


def index_words(
    text: bytes, spans: list[tuple[int, int]], spelling: re.Pattern[bytes]
) -> dict[bytes, list[int]]:
    """Map each word in these byte ranges of the text to the offsets where it occurs."""
    found = defaultdict(list)
    for start, end in spans:
        for word in spelling.finditer(text, start, end):
            found[word[0]].append(word.start())
    return dict(found)


def find_word(
    text: bytes, word: bytes, start: int = 0, end: int | None = None, spelling: re.Pattern[bytes] = WORD
) -> list[int]:
    """Return the offsets from `start` to `end` where `word` occurs whole, not as part of a longer word."""
    found = []
    while (start := text.find(word, start, end)) >= 0:
        stop = start + len(word)
        before = spelling.match(text, start - 1, start + 1) if start else None
        here = spelling.match(text, start, stop + 2)
        if not (before and before.end() > start) and not (here and here.end() > stop):
            found.append(start)
        start = stop
    return found
