"""Which names a change leaves undefined or unused, as far as syntax can tell for certain."""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from agents.code.path_resolver import is_package_file
from agents.evidence.change import Change
from agents.evidence.file_change import FileChange
from agents.evidence.statements import ParsedCode, Statement, decode, spelling, tokens_of
from merge.declarations import is_import
from merge.names import NameUse
from merge.syntax import Node

MAX_NAMES = 30

# Where a name is bound in ways that `Names` does not follow, or is no variable.
_UNSCOPED = re.compile(
    r"jsx_|case_pattern|type_alias|type_parameter|enum_|_type$|type_query|index_signature|ambient|export_specifier"
    r"|namespace_export|import_|nested_|(?:global|nonlocal)_statement|ERROR"
)
_MAKES_NAMES = re.compile(
    rb"\b(?:globals|locals|vars|exec)\(|/\*\s*globals?\s|\bwith ?\(|\bimport \*\s*$", re.M
)
_OF_EVERY_OBJECT = {*dir(str), *dir(list), *dir(dict), *dir(set)} | {
    *("read", "write", "close", "push", "map", "filter", "length", "size", "has", "delete", "then", "name"),
    *("toString", "forEach", "includes", "slice", "constructor", "call", "apply", "value", "data"),
}


def undefined_names(change: Change, file: FileChange) -> Iterator[tuple[str, int]]:
    """Yield each name that the change leaves used but undefined in the file, with the line of a use.

    Yields nothing for a language whose built-ins are not listed, or a file that may define names dynamically.
    """
    builtins = file.new.language.testing.builtins
    if builtins is None or _MAKES_NAMES.search(file.new_text):
        return
    touched = {token.text for token in tokens_of([*file.added, *file.removed]) if "identifier" in token.kind}
    for name in sorted(name for name in touched if not re.fullmatch(builtins, name)):
        use = _unbound(file.new, name)
        if use and not _unbound(file.old, name) and not _is_global_elsewhere(change, file, name):
            yield spelling(use.node), use.node.line


def removed_declarations(file: FileChange) -> list[Statement]:
    """The declarations of functions, types, constants and members whose names the file has lost."""
    declarations = [
        each for each in file.gone if each.name and each.name.isidentifier() and not each.function
    ]
    gone = [each for each in declarations if not _is_defined(file.new, each.name or "")]
    return [each for each in gone if not each.is_import][:MAX_NAMES]


def dangling_uses(change: Change, file: FileChange, declaration: Statement) -> Iterator[tuple[str, int]]:
    """Yield the path and line of each file's first remaining use of a declaration that `file` lost.

    Nothing is yielded where the name may come from elsewhere, such as a parent class or another module.
    """
    name = declaration.name or ""
    holder = next((each for each in declaration.ancestors() if each.name), None)
    if holder and (name in _OF_EVERY_OBJECT or name.startswith("__") or _inherits(holder)):
        return
    users = list(change.code_with(name, file))
    declared_in = [path for path, code in users if _declares(code, name.encode())]
    if declared_in and (holder or file.new.language.testing.compiled):
        return
    source = re.escape(holder.name or "") if holder else _module(file.path)
    for path, code in users:
        knows_source = re.search(rf"(?<!\w){source}(?!\w)".encode(), code.source.text)
        is_elsewhere = any(
            re.search(rf"\b{_module(each)}\b".encode(), code.source.text) for each in declared_in
        )
        if is_elsewhere or path in declared_in or not (knows_source or code.language.testing.compiled):
            continue
        for use in _mentions(code, name.encode()):
            if code.names.reach(use) == "local":
                continue
            may_refer_to_it = use.receiver is not None if holder else _may_be_from(code, use, source)
            if may_refer_to_it:
                yield path, use.node.line
                break


def users_of(change: Change, file: FileChange, name: str) -> set[str]:
    """The paths that mention a name which `file` declares, including its own if it uses the name."""
    users = set(change.files_with([name])) - {file.path}
    own = [each for each in _mentions(file.new, name.encode()) if not each.binder]
    in_strings = any(f'"{name}"' in each.words for each in file.new.statements)
    product = {token for statement in file.product for token in statement.tokens}
    # A use in an interpolated string lies inside that string's token.
    in_product = any(node in product for each in own for node in (each.node, *each.node.ancestors()))
    return users | ({file.path} if in_strings or in_product else set())


def _is_defined(code: ParsedCode, name: str) -> bool:
    """True if the code declares a non-local of this name, or assigns to a member of this name."""
    is_assigned = re.search(rf"\.{name}\s*=(?!=)".encode(), code.source.text)
    return bool(is_assigned or _binders(code, name.encode()))


def _may_be_from(code: ParsedCode, use: NameUse, module: str) -> bool:
    """True if a use may refer to `module`: the name is bare or follows that module, not another object."""
    if use.receiver is None or code.language.testing.compiled:
        return True
    assert use.node.parent
    imports = (each for each in code.statements if each.is_import and decode(use.receiver) in each.words)
    texts = [use.node.parent.text, *(each.node.text for each in imports)]
    return any(re.search(rf"\b{module}\b".encode(), text) for text in texts)


def _mentions(code: ParsedCode, name: bytes) -> list[NameUse]:
    """Every occurrence of the name in the code."""
    return code.names.within(name, code.source.root)


def _binders(code: ParsedCode, name: bytes) -> list[NameUse]:
    """The occurrences that bind the name, other than as a local variable."""
    return [each for each in _mentions(code, name) if each.binder and code.names.reach(each) != "local"]


def _declares(code: ParsedCode, name: bytes) -> bool:
    """True if the code itself defines the name, and does not only import it or give its prototype."""
    imports = [each.node for each in code.statements if each.is_import]
    for mention in _binders(code, name):
        around = list(mention.node.ancestors())
        is_prototype = mention.binder and mention.binder.kind == "declaration"
        if not (is_prototype or any(map(is_import, around)) or any(node in imports for node in around)):
            return True
    return False


def _unbound(code: ParsedCode, name: bytes) -> NameUse | None:
    """The first use of the name that nothing in the file binds. None if there is none, or it is unsure."""
    mentions = [each for each in _mentions(code, name) if each.receiver is None]
    if any(_is_unscoped(each.node) for each in mentions):
        return None
    uses = (each for each in mentions if not (each.binder or any(map(is_import, each.node.ancestors()))))
    return next((each for each in uses if code.names.resolve(each) is None), None)


def _is_unscoped(node: Node) -> bool:
    """True if the name is in a construct that scope analysis does not follow, such as a type or JSX."""
    parent = node.parent
    assert parent
    if node.kind == "type_identifier" or parent.text.startswith(b"typeof"):
        return True
    names_itself = node.field == "name" and parent.kind not in node.source.language.declarations
    near = [each.kind for each in islice(node.ancestors(), 4)]
    is_bound_here = any(map(is_import, node.ancestors())) and node.source.language.shape.indented
    return not is_bound_here and (names_itself or any(map(_UNSCOPED.search, near)))


def _is_global_elsewhere(change: Change, file: FileChange, name: bytes) -> bool:
    """True if an unchanged file suggests that the name is a global. Never true for Python.

    Scripts on one page share their names, and a bundler or a runtime may add more.
    """
    if file.new.language.shape.indented:
        return False
    is_module = any(
        each.is_import or "exports" in each.words or "export" in each.words for each in file.new.top
    )
    for path, code in change.code_with(name.decode(errors="replace"), file):
        ambient = path.endswith(".d.ts") or b"global" in code.source.text or not is_module
        if path not in change.files and (ambient or _unbound(code, name)):
            return True
    return False


def _inherits(holder: Statement) -> bool:
    """True if a class has a parent or implements a trait, which may supply a member that it loses."""
    return bool(
        re.search(rb"\bextends\b|\bclass \w+ *(?:\((?!(?:object)?\))|: *\w)|\bimpl\b.* for ", holder.head)
    )


def _module(path: str) -> str:
    """A regular expression for the name under which the file is imported."""
    folder, name = posixpath.split(path)
    stem = re.escape(name.partition(".")[0])
    if not is_package_file(path):
        return stem
    return re.escape(posixpath.basename(folder)) if folder else rf"(?:{stem}|require|from)"
