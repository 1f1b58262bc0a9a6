"""Checks that every merge of source code must pass, even a clean line merge. Each raises Doubt."""

import re
from collections import Counter
from collections.abc import Iterator

from merge.calls import check_calls, check_results
from merge.declarations import (
    Signature,
    inner_declaration,
    is_import,
    is_repeatable,
    name_span,
    outermost,
    signature,
)
from merge.errors import Doubt, shown
from merge.indentation import count_empty_blocks
from merge.interfaces import lost_forms, new_members
from merge.names import NameUse, Reach
from merge.syntax import WORD, Node, Source
from merge.versions import ChangedLines, Lines, Sides, Version


def check(sides: Sides, merged: Version) -> None:
    """Raise Doubt if the merged file has errors that come from combining the two sides.

    These are syntax errors, duplicate declarations, uses of removed names or imports, calls that no longer
    fit, missing interface members, and unused names where the compiler refuses them.
    """
    _check_syntax(sides, merged)
    _check_duplicates(sides, merged)
    for remover, user in sides.both_ways:
        _check_bindings(remover, user, merged)
        _check_fields(remover, user)
        _check_wildcards(remover, user)
        check_calls(remover, user, merged)
        check_results(remover, user)
        for lost in lost_forms(remover, user.added.words, is_same_file=True):
            lost.check(user)
        for member in new_members(remover):
            member.check(user)
    _check_unused(sides, merged)


def check_removals(sides: Sides, merged: Version) -> None:
    """Raise Doubt if the merge still has a line, unique in the base, that one side removed.

    A line merge does this when the other side moved or wrapped the line.
    """
    base, ours, theirs, result = (
        Counter(each.text.translate(None, b" \t\r").split(b"\n")) for each in (*sides.versions, merged)
    )
    survivors = {line for line, count in base.items() if count == 1} & result.keys()
    if any(map(WORD.search, survivors - (ours.keys() & theirs.keys()))):
        raise Doubt("one side moved code that the other removed or changed")


def _check_syntax(sides: Sides, merged: Version) -> None:
    """Raise Doubt if the merged file has more syntax errors than the two sides together."""
    errors = _count_errors(merged.source)
    if errors and errors > _count_errors(sides.ours.source) + _count_errors(sides.theirs.source):
        raise Doubt("the two changes together do not parse")


def _count_errors(source: Source) -> int:
    """Count the syntax errors in a parsed file, including empty blocks in indented languages."""
    count, pending = 0, [source.root.raw]
    while pending:
        node = pending.pop()
        if node.has_error:
            count += node.is_error or node.is_missing
            pending += node.children
    return count + count_empty_blocks(source)


def _check_duplicates(sides: Sides, merged: Version) -> None:
    """Raise Doubt if both sides added the same declaration, import or parameter, and both were kept."""
    ours, theirs = (change.added for change in sides.changes)
    for name in sorted(ours.words.keys() & theirs.words.keys()):
        added = _count_declarations(ours.version, ours.words[name])
        if not added or not added.keys() & _count_declarations(theirs.version, theirs.words[name]).keys():
            continue
        in_merge, in_ours, in_theirs = (
            _count_declarations(each, each.names.find(name, each.source.root))
            for each in (merged, sides.ours, sides.theirs)
        )
        for key, count in in_merge.items():
            if count > max(1, in_ours[key], in_theirs[key]):
                raise Doubt(f"both sides added {shown(key[1].name)}", name)


Key = tuple[bytes, Signature]


def _count_declarations(version: Version, offsets: list[int]) -> Counter[Key]:
    """Count the declarations named at these offsets, by scope and signature.

    Each count is the largest number of copies under any single parent node.
    """
    found: dict[tuple[Key, object], set[Node]] = {}
    for offset in filter(version.names.may_declare, offsets):
        for key, parent, node in _declarations_at(version, offset):
            found.setdefault((key, parent), set()).add(node)
    most: Counter[Key] = Counter()
    for (key, _), nodes in found.items():
        most[key] = max(most[key], len(nodes))
    return most


def _declarations_at(version: Version, offset: int) -> Iterator[tuple[Key, object, Node]]:
    """Yield (key, parent, node) for the import, declaration or parameter named at this offset."""
    leaf = version.source.at(offset)
    path = list(leaf.ancestors())
    if statement := next(filter(is_import, path), None):
        yield (b"", Signature(statement.loose, "import", ())), statement.parent, statement
        if name := _imported_name(version, leaf):
            yield (b"", Signature(name, "", ())), statement.parent, leaf
        return
    for node in path:
        span = name_span(node)
        if span and span[0] <= offset < span[1]:
            whole = outermost(node)
            found = signature(whole) if inner_declaration(whole) is node else signature(node)
            if found and not is_repeatable(whole) and not _is_reassignment(whole):
                yield (_enclosing_names(whole), found), _namespace(whole), node
            return
    if any(node.field == "parameters" for node in path[:2]):
        yield from _parameter(version, leaf, path)


def _parameter(version: Version, leaf: Node, path: list[Node]) -> Iterator[tuple[Key, object, Node]]:
    """Yield (key, parameter list, leaf) if the leaf declares a parameter other than `_`."""
    if leaf.text != b"_" and any(each.binder for each in version.names.at(leaf.text, [leaf.start])):
        holder = next(node for node in path if node.field == "parameters")
        yield (_enclosing_names(holder), Signature(leaf.text, "parameter", ())), holder, leaf


def _imported_name(version: Version, leaf: Node) -> bytes | None:
    """Return the name that this leaf of an import binds, or None if it binds none that could clash.

    `import a.b` and `import a.c` can share `a`, and Java's static imports can overload.
    """
    whole = leaf.parent is not None and (leaf.parent.kind != "dotted_name" or len(leaf.parent.children) == 1)
    is_static = any(each.text.startswith(b"import static") for each in leaf.ancestors() if is_import(each))
    is_name = leaf.kind in version.language.naming.names and whole and not is_static
    return leaf.text if is_name and any(m.binder for m in version.names.at(leaf.text, [leaf.start])) else None


def _is_reassignment(node: Node) -> bool:
    """True if the node is an assignment inside a function, which may repeat without being a duplicate."""
    functions = node.source.language.naming.functions
    return inner_declaration(node).kind == "assignment" and any(
        each.kind in functions for each in node.ancestors()
    )


def _enclosing_names(node: Node) -> bytes:
    """Return the names of the declarations that enclose a node, innermost first, joined by spaces."""
    names = (name_span(each) for each in node.ancestors())
    return b" ".join(node.source.text[span[0] : span[1]] for span in names if span)


def _namespace(node: Node) -> object:
    """Return what identifies a declaration's namespace: its parent node, or the Rust type of its `impl`."""
    # All of a Rust type's own `impl` blocks share one set of names.
    holder = node.parent.parent if node.parent else None
    if holder and holder.kind == "impl_item" and not holder.child("trait"):
        return holder.parent, signature(holder)
    return node.parent


def _check_bindings(remover: ChangedLines, user: ChangedLines, merged: Version) -> None:
    """Raise Doubt if `user` began to use a name whose declaration `remover` removed or renamed."""
    brought: Lines | None = None
    for name in sorted(remover.lost & user.added.words.keys()):
        if not remover.removed.binders(name):
            continue
        meant = set(_count_reaches(user.new, user.added.mentions(name)))
        if all(reach == "outside" for reach, _ in meant):
            continue
        brought = brought or ChangedLines(remover.new, merged).added
        for reach in _count_reaches(merged, brought.mentions(name)).keys() - meant:
            before, after = (_count_reaches(each, each.mentions(name)) for each in (remover.old, remover.new))
            # If the remover's own uses now resolve there too, it only moved the declaration.
            if after[reach] <= before[reach]:
                raise Doubt(f"one side removed or renamed {shown(name)}, which the other began to use", name)


def _check_unused(sides: Sides, merged: Version) -> None:
    """Raise Doubt if the merge leaves an import or variable unused, in a language that forbids it.

    In Go, each side may have removed one of its two uses.
    """
    ours, theirs = sides.changes
    if not merged.language.naming.must_be_used:
        return
    for name in sorted(ours.lost & theirs.lost):
        in_merge, in_ours, in_theirs = (
            _count_unused(each, name) for each in (merged, sides.ours, sides.theirs)
        )
        if in_merge > max(in_ours, in_theirs):
            raise Doubt(f"the two changes together leave {shown(name)} unused", name)


def _count_unused(version: Version, name: bytes) -> int:
    """Count the imports and local variables of this name that are never used."""
    names, count = version.names, 0
    for mention in names.binders(name, names.find(name, version.source.root)):
        assert mention.binder
        scope = names.bound_in(mention)
        if isinstance(scope, Node) and mention.binder.kind in version.language.naming.must_be_used:
            is_checked = scope.parent or is_import(mention.binder)
            count += bool(is_checked) and all(each.binder for each in names.references(name, scope))
    return count


def _check_fields(remover: ChangedLines, user: ChangedLines) -> None:
    """Raise Doubt if `user` began to use, through `$this` or `self`, a PHP field that `remover` removed.

    Such a field is declared as `$name` and used as `name`, so `_check_bindings` misses it.
    """
    naming = remover.old.language.naming
    if not naming.sigil:
        return
    for declared in sorted(remover.lost):
        name = declared.removeprefix(naming.sigil)
        if name == declared:
            continue
        receivers = {each.receiver for each in user.added.mentions(name)}
        is_used = receivers & set(map(str.encode, naming.selves))
        if is_used and _has_field(remover.old, declared) and not _has_field(remover.new, declared):
            raise Doubt(f"one side removed or renamed {shown(name)}, which the other began to use", name)


def _has_field(version: Version, name: bytes) -> bool:
    """True if this version of the file declares a class property with this name."""
    return any(each.binder and each.binder.kind.startswith("property_") for each in version.mentions(name))


def _count_reaches(version: Version, mentions: list[NameUse]) -> Counter[tuple[Reach, bool]]:
    """Count the uses by where they resolve (local, file, member, outside) and whether they are bare."""
    uses = (each for each in mentions if each.binder is None or each.receiver is not None)
    return Counter((version.names.reach(each), each.receiver is None) for each in uses)


def _check_wildcards(remover: ChangedLines, user: ChangedLines) -> None:
    """Raise Doubt if `remover` dropped an `#include` or `import *` that new code of `user` may need."""
    naming = remover.old.language.naming
    for start, end in remover.removed.spans:
        for line in remover.old.text[start:end].splitlines():
            found = re.search(naming.wildcard, line.strip())
            if not found or not _is_dropped_import(line, start, remover, user):
                continue
            stem = found[1] if found.groups() else b""
            pattern = naming.provides.get(stem.decode(errors="replace"), rb"(?i)" + re.escape(stem) + rb"\w*")
            for name, offsets in sorted(user.added.words.items()):
                if re.fullmatch(pattern, name) and _needs_import(name, offsets, remover, user):
                    reason = (
                        f"one side dropped {shown(line.strip())}, and the other began to use {shown(name)}"
                    )
                    raise Doubt(reason, name)


def _is_dropped_import(line: bytes, start: int, remover: ChangedLines, user: ChangedLines) -> bool:
    """True if the line is an import that `remover` deleted altogether and `user` still has."""
    line = line.strip()
    if line in remover.new.lines or line not in user.new.lines:
        return False
    node = remover.old.source.at(remover.old.text.index(line, start))
    return any(map(is_import, node.ancestors()))


def _needs_import(name: bytes, offsets: list[int], remover: ChangedLines, user: ChangedLines) -> bool:
    """True if `user` uses a name that its file does not declare, and `remover` never mentions it."""
    names = user.new.names
    uses = [each for each in names.at(name, offsets) if each.receiver in (None, b"std") and not each.binder]
    for use in uses:
        if names.resolve(use) is None and not any(map(is_import, use.node.ancestors())):
            return not remover.new.has_mention(name)
    return False
