"""Finds a call or `return` that one side wrote for a function signature that the other side changed."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from merge.declarations import arguments_after, name_span, parameters_of
from merge.errors import Doubt, shown
from merge.names import NameUse
from merge.syntax import SPACE, WORD, Node
from merge.versions import ChangedLines, Lines, Version

# How many lines above a change to look for the start of its parameter or argument list.
MAX_LIST_LINES = 30
# If a side changed this many calls of an external function alike, its signature probably changed.
CHANGED_CALLS = 2

_MANY = re.compile(rb"\*(?!\*)|\.\.\.|params\s|vararg\s|[^=(]*\.\.\.")
_SELF = re.compile(rb"(?:&\s*(?:'\w+\s+)?)?(?:mut\s+)?(?:self|cls|this)\b|void$")
_RESULT_FIELDS = ("return_type", "result", "returns", "type")
# Rust returns its last expression without a keyword, so look for `Some`, `Ok` and `Err` too.
_RESULT = re.compile(rb"(?:\breturn\b|=>|^\s*(?:Some|Ok|Err)\().*", re.MULTILINE)
# These two patterns rule out most words without a look at the syntax tree.
_NO_ARGUMENTS = re.compile(rb"\s*[.,;=)\]}]|:\s")
_PARAMETERS = re.compile(rb"\s*(?:[=:]\s*(?:async\s*)?(?:function\s*)?)?[(<[]")
_KEYWORD = re.compile(rb"(\w+)\s*[=:](?![=:>])")


class Parameter(NamedTuple):
    """One declared parameter of a function."""

    name: bytes
    required: bool
    positional: bool
    type: bytes


class CallArguments(NamedTuple):
    """The shape of a call: its number of positional arguments, and its keywords."""

    positional: int
    keywords: frozenset[bytes]


class Parameters(NamedTuple):
    """A function's parameter list."""

    named: tuple[Parameter, ...]
    many: bool
    """Whether it takes any number of further positional arguments."""
    any_keywords: bool

    def bound(self, call: CallArguments) -> list[bytes]:
        """Return the names of the parameters that receive the call's positional arguments."""
        return [each.name for each in self.named if each.positional][: call.positional]

    def accept(self, call: CallArguments) -> bool:
        """True if the call has no surplus or unknown argument, and gives every required one."""
        given = self.bound(call)
        rest = [each for each in self.named if each.name not in given]
        return (
            (self.many or len(given) == call.positional)
            and (self.any_keywords or call.keywords <= {each.name for each in rest})
            and all(each.name in call.keywords for each in rest if each.required)
        )


class Function:
    """The declarations and calls of one function name in one version of a file."""

    def __init__(self, version: Version, name: bytes) -> None:
        self.version, self.name = version, name

    @cached_property
    def declarations(self) -> list[Node]:
        """The syntax nodes in the file that declare this name."""
        names = self.version.names
        found = names.binders(self.name, names.find(self.name, names.source.root))
        return [each.binder for each in found if each.binder]

    @cached_property
    def signatures(self) -> set[Parameters]:
        """The distinct parameter lists declared for this name, including a class's constructors."""
        names, declarations = self.version.names, list(self.declarations)
        if constructor := names.naming.constructor:
            for declaration in self.declarations:
                if declaration.kind in names.naming.classes:
                    mentions = names.binders(constructor, names.find(constructor, declaration))
                    declarations += [each.binder for each in mentions if each.binder]
        parameter_lists = map(parameters_of, declarations)
        return {_parameters(listed) for listed in parameter_lists if listed}

    @cached_property
    def calls(self) -> set[CallArguments]:
        """The distinct argument shapes with which the file calls this name."""
        return set(calls_of(self.version.mentions(self.name)))


def check_calls(changer: ChangedLines, user: ChangedLines, merged: Version) -> None:
    """Raise Doubt if `user` added a call that no longer fits parameters that `changer` changed.

    Both are one side's diff from the base. For a function from another file, the change is inferred from how
    `changer` rewrote its calls.
    """
    for name in sorted(touched_functions(changer).keys() & user.added.words.keys()):
        text, offsets = user.new.text, user.added.words[name]
        called = [at for at in offsets if not _NO_ARGUMENTS.match(text, at + len(name))]
        if called and (calls := set(calls_of(user.new.names.at(name, called)))):
            old, result = Function(user.new, name), Function(merged, name)
            if not old.signatures:
                _check_external_calls(calls, result, changer)
            elif result.signatures and result.signatures != old.signatures:
                if any(misfits(calls & result.calls, old, result, Function(changer.new, name).calls)):
                    raise _outdated_call(name)
                _check_types(calls & result.calls, old, result, changer)


def misfits(
    calls: set[CallArguments], old: Function, new: Function, tolerated: set[CallArguments]
) -> Iterator[CallArguments]:
    """Yield the calls that fit the old parameters, but that the new ones reject or bind differently.

    `tolerated` holds the calls of the side that changed the function. If the new parameters reject one of
    those, the name also means another function, so that call is not reported.
    """
    for call in calls:
        before = [each for each in old.signatures if each.accept(call)]
        after = [each for each in new.signatures if each.accept(call)]
        if not after and call in tolerated:
            continue
        if before and all(_is_shifted(call, a, b) for a in before for b in after):
            yield call


def _is_shifted(call: CallArguments, old: Parameters, new: Parameters) -> bool:
    """True if a positional argument would go to another parameter, though its old one still exists."""
    names = {each.name for each in new.named}
    return any(a != b and a in names for a, b in zip(old.bound(call), new.bound(call), strict=False))


def _check_types(calls: set[CallArguments], old: Function, new: Function, changer: ChangedLines) -> None:
    """Raise Doubt if a new call passes a parameter whose type the other side changed.

    It counts only if that side also had to change the argument in its own calls.
    """
    if len(old.signatures) != 1 or len(new.signatures) != 1:
        return
    (before,), (after,) = old.signatures, new.signatures
    pairs = enumerate(zip(before.named, after.named, strict=False))
    retyped = [at for at, (a, b) in pairs if a.type and b.type and a.type not in b.type]
    removed_calls = list(_argument_lists(changer.removed.mentions(old.name)))
    added_calls = list(_argument_lists(changer.added.mentions(old.name)))
    for at in retyped:
        was = {arguments[at][0].loose for arguments in removed_calls if at < len(arguments)}
        now = {arguments[at][0].loose for arguments in added_calls if at < len(arguments)}
        if was - now and now and any(at < call.positional for call in calls):
            raise _outdated_call(old.name)


def check_results(changer: ChangedLines, user: ChangedLines) -> None:
    """Raise Doubt if `user` added a `return` to a function whose return type `changer` changed.

    It counts only if `changer` also had to rewrite an existing `return`.
    """
    if not any(_RESULT.search(user.new.text, *span) for span in user.added.spans):
        return
    old = changer.old
    for name, offsets in sorted(touched_functions(changer).items()):
        headers = [at for at in offsets if _PARAMETERS.match(old.text, at + len(name))]
        if not headers or not old.names.binders(name, headers):
            continue
        found = _functions(old, name)
        if len(found) != 1:
            continue
        versions = [*found, *_functions(changer.new, name), *_functions(user.new, name)]
        types = [each.loose for node in versions for each in map(node.child, _RESULT_FIELDS) if each]
        if len(versions) == len(types) == 3 and types[1] != types[0] == types[2]:
            base, changed, written = map(_return_statements, versions)
            if base - changed and written.total() > base.total():
                reason = f"one side changed what {shown(name)} returns, and the other added a return value"
                raise Doubt(reason, name)


def _return_statements(function: Node) -> Counter[bytes]:
    """Count a function's `return` statements and the like, by their text without whitespace."""
    return Counter(each.translate(None, SPACE) for each in _RESULT.findall(function.text))


def _functions(version: Version, name: bytes) -> list[Node]:
    """Return the nodes that define a function with this name in a version of the file."""
    kinds = version.language.naming.functions
    return [each for each in Function(version, name).declarations if each.kind in kinds]


def _check_external_calls(calls: set[CallArguments], result: Function, changer: ChangedLines) -> None:
    """Raise Doubt if a new call to an external function has a form that `changer` replaced everywhere.

    The signature of a function from another file can only be inferred from its calls.
    """
    name, changed = result.name, (changer.removed, changer.added)
    if any(len(lines.words.get(name, ())) < CHANGED_CALLS for lines in changed):
        return
    removed, added = (list(calls_of(lines.mentions(name))) for lines in changed)
    for call in calls - set(added):
        all_alike = min(removed.count(call), len(added)) >= CHANGED_CALLS and len(set(added)) == 1
        if all_alike and call in result.calls - Function(changer.new, name).calls:
            raise _outdated_call(name)


def _outdated_call(name: bytes) -> Doubt:
    """Build the Doubt for a new call to a function whose parameters the other side changed."""
    return Doubt(f"one side changed the parameters of {shown(name)}, and the other added a call", name)


def touched_functions(change: ChangedLines) -> dict[bytes, list[int]]:
    """Map each word that may name a function whose parameters changed to its offsets in the old text.

    This overestimates: it takes every word from the line that opens a hunk's parenthesis to the hunk's end,
    and the class of any constructor among them.
    """
    old = change.old
    ranges = [range(_opening_line(old.lines, before.start), before.stop) for before, _ in change.hunks]
    lines = Lines(old, ranges)
    names = dict(lines.words)
    naming = old.language.naming
    for offset in lines.words.get(naming.constructor, ()):
        for owner in old.source.at(offset).ancestors():
            if owner.kind in naming.classes and (span := name_span(owner)):
                start, end = span
                names[old.text[start:end]] = [start]
    return names


def _opening_line(lines: list[bytes], start: int) -> int:
    """Return the index of the nearby line that opens a parenthesis still open at `start`, or `start`."""
    depth = 0
    for index in range(start - 1, max(start - MAX_LIST_LINES, -1), -1):
        depth += lines[index].count(b"(") - lines[index].count(b")")
        if depth > 0:
            return index
    return start


def _split_at_commas(listed: Node) -> Iterator[list[Node]]:
    """Split a parameter or argument list at its commas, dropping parentheses and comments."""
    inner = [each for each in listed.children if each.kind not in ("(", ")") and not each.is_comment]
    return (list(run) for is_comma, run in groupby(inner, lambda each: each.kind == ",") if not is_comma)


def _parameters(listed: Node) -> Parameters:
    """Parse a parameter list's syntax node into `Parameters`, leaving out `self` and the like."""
    named: list[Parameter] = []
    many = any_keywords = starred = False
    for at, part in enumerate(_split_at_commas(listed)):
        text = listed.source.text[part[0].start : part[-1].end]
        if text.startswith(b"**"):
            any_keywords = True
        elif _MANY.match(text):
            # Python's bare `*` takes no arguments. It only makes the later parameters keyword-only.
            is_bare_star = text == b"*" and listed.source.language.shape.indented
            many, starred = many or not is_bare_star, True
        elif not (at == 0 and _SELF.match(text)) and text != b"/" and part[0].kind != "block_parameter":
            tokens = [each.kind for node in part for each in (node, *node.children)]
            if "keyword_parameter" in tokens and part[0].child("value"):
                tokens.append("=")  # Ruby's `name: default`
            positional = not starred and "keyword_parameter" not in tokens
            required, type_ = not {"=", "?"} & {*tokens}, part[0].child("type")
            named += [
                Parameter(name, required, positional, type_.loose if type_ else b"")
                for name in _parameter_names(part)
            ]
    return Parameters(tuple(named), many, any_keywords)


def _parameter_names(part: list[Node]) -> list[bytes]:
    """Return the names that one parameter declares. Go allows several."""
    main = next((each for each in part if each.children), part[0])
    spelt = [each for each in main.children if each.field in ("name", "pattern", "declarator", "left")]
    sigil = main.source.language.naming.sigil
    names = []
    for node in spelt or [main]:
        words = WORD.findall(node.text) or [b""]
        # A declarator such as `*const name` ends in its name. Any other parameter starts with it.
        name = words[-1] if spelt else words[0]
        names.append(name.removeprefix(sigil))
    return names


def _argument_lists(mentions: list[NameUse]) -> Iterator[list[list[Node]]]:
    """Yield the arguments, split at commas, of each mention that is a call."""
    for mention in mentions:
        if not mention.binder and (listed := arguments_after(mention.node)):
            yield list(_split_at_commas(listed))


def calls_of(mentions: list[NameUse]) -> Iterator[CallArguments]:
    """Yield the argument shape of each mention that is a call, skipping calls that spread arguments."""
    for mention in mentions:
        if mention.binder or not (listed := arguments_after(mention.node)):
            continue
        parts = list(_split_at_commas(listed))
        if any(map(_is_spread, parts)):
            continue
        labels = listed.source.language.naming.keywords
        keywords = set()
        for part in parts:
            text = listed.source.text[part[0].start : part[-1].end]
            if _starts_with_role(part, labels) and (found := _KEYWORD.match(text)):
                keywords.add(found[1])
        # Kotlin's trailing lambda is one more positional argument.
        after = listed.sibling(1) or (listed.parent and listed.parent.sibling(1))
        trailing = bool(after and after.kind == "annotated_lambda")
        yield CallArguments(len(parts) - len(keywords) + trailing, frozenset(keywords))


def _starts_with_role(part: list[Node], roles: frozenset[str]) -> bool:
    """True if the first child of this argument has one of the roles, such as that of a keyword."""
    return any(each.has_role(roles) for each in part[0].children[:1])


def _is_spread(part: list[Node]) -> bool:
    """True if the argument is a spread, splat or block argument, such as `*args` or `...rest`."""
    kinds = (each.kind for each in (part[0], *part[0].children[:1]))
    return any(re.search("splat|spread|variadic|block_argument", kind) for kind in kinds)
