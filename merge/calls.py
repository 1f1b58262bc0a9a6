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

# How many lines a list of parameters or arguments is taken to have, at most.
MAX_LIST_LINES = 30
# Changing this many calls of a function from another file is taken to follow its signature.
CHANGED_CALLS = 2

_MANY = re.compile(rb"\*(?!\*)|\.\.\.|params\s|vararg\s|[^=(]*\.\.\.")
_SELF = re.compile(rb"(?:&\s*(?:'\w+\s+)?)?(?:mut\s+)?(?:self|cls|this)\b|void$")
_RESULT_FIELDS = ("return_type", "result", "returns", "type")
# Rust's last expression has no keyword, but its usual wrappers show it.
_RESULT = re.compile(rb"(?:\breturn\b|=>|^\s*(?:Some|Ok|Err)\().*", re.MULTILINE)
# These two spare a look at the tree for most words.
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
        names, found = self.version.names, list[Node | None](self.declarations)
        if constructor := self.version.language.naming.constructor:
            classes = [each for each in found if each and each.kind in names.naming.classes]
            found += [
                m.binder
                for each in classes
                for m in names.binders(constructor, names.find(constructor, each))
            ]
        return {_parameters(listed) for each in found if each and (listed := parameters_of(each))}

    @cached_property
    def calls(self) -> set[CallArguments]:
        """The distinct argument shapes with which the file calls this name."""
        return set(calls_of(self.version.mentions(self.name)))


def check_calls(changer: ChangedLines, user: ChangedLines, merged: Version) -> None:
    """Raise Doubt if `user` added a call that no longer fits parameters that `changer` changed."""
    for name in sorted(touched_functions(changer).keys() & user.added.words.keys()):
        text, offsets = user.new.text, user.added.words[name]
        called = [at for at in offsets if not _NO_ARGUMENTS.match(text, at + len(name))]
        if called and (calls := set(calls_of(user.new.names.at(name, called)))):
            old, result = Function(user.new, name), Function(merged, name)
            if not old.signatures:
                _check_like_others(calls, result, changer)
            elif result.signatures and result.signatures != old.signatures:
                if any(misfits(calls & result.calls, old, result, Function(changer.new, name).calls)):
                    raise _misfit(name)
                _check_types(calls & result.calls, old, result, changer)


def misfits(
    calls: set[CallArguments], old: Function, new: Function, tolerated: set[CallArguments]
) -> Iterator[CallArguments]:
    """Yield the calls that fit the old parameters, but that the new ones reject or bind differently.

    `tolerated` holds the calls of the side that changed the function. If the new parameters reject one of
    those, the name also means another function, so that call is not reported.
    """
    for call in calls:
        before, after = (
            [each for each in function.signatures if each.accept(call)] for function in (old, new)
        )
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
    were, are = ([*_argument_lists(lines.mentions(old.name))] for lines in (changer.removed, changer.added))
    for at in retyped:
        was, now = ({parts[at][0].loose for parts in each if at < len(parts)} for each in (were, are))
        if was - now and now and any(at < call.positional for call in calls):
            raise _misfit(old.name)


def check_results(changer: ChangedLines, user: ChangedLines) -> None:
    """Raise Doubt if `user` added a `return` to a function whose return type `changer` changed.

    It counts only if `changer` also had to rewrite an existing `return`.
    """
    if not any(_RESULT.search(user.new.text, *span) for span in user.added.spans):
        return
    old = changer.old
    for name, offsets in sorted(touched_functions(changer).items()):
        headers = [at for at in offsets if _PARAMETERS.match(old.text, at + len(name))]
        if not (headers and old.names.binders(name, headers)) or len(found := _functions(old, name)) != 1:
            continue
        versions = [*found, *_functions(changer.new, name), *_functions(user.new, name)]
        types = [each.loose for node in versions for each in map(node.child, _RESULT_FIELDS) if each]
        if len(versions) == len(types) == 3 and types[1] != types[0] == types[2]:
            base, changed, written = (
                Counter(each.translate(None, SPACE) for each in _RESULT.findall(node.text))
                for node in versions
            )
            if base - changed and written.total() > base.total():
                reason = f"one side changed what {shown(name)} returns, and the other added a result"
                raise Doubt(reason, name)


def _functions(version: Version, name: bytes) -> list[Node]:
    """Return the nodes that define a function with this name in a version of the file."""
    kinds = version.language.naming.functions
    return [each for each in Function(version, name).declarations if each.kind in kinds]


def _check_like_others(calls: set[CallArguments], result: Function, changer: ChangedLines) -> None:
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
            raise _misfit(name)


def _misfit(name: bytes) -> Doubt:
    """Build the Doubt for a new call to a function whose parameters the other side changed."""
    return Doubt(f"one side changed the parameters of {shown(name)}, and the other added a call", name)


def touched_functions(change: ChangedLines) -> dict[bytes, list[int]]:
    """Map each word that may name a function whose parameters changed to its offsets in the old text.

    This overestimates: it takes every word from the line that opens a hunk's parenthesis to the hunk's end,
    and the class of any constructor among them.
    """
    old = change.old
    starts = (_opening_line(old.lines, before.start) for before, _ in change.hunks)
    lines = Lines(
        old, [range(start, before.stop) for start, (before, _) in zip(starts, change.hunks, strict=True)]
    )
    names = dict(lines.words)
    constructor = old.language.naming.constructor
    for offset in lines.words.get(constructor, ()):
        owners = (each for each in old.source.at(offset).ancestors() if each.kind in old.names.naming.classes)
        names |= {old.text[slice(*span)]: [span[0]] for span in map(name_span, owners) if span}
    return names


def _opening_line(lines: list[bytes], start: int) -> int:
    """Return the index of the nearby line that opens a parenthesis still open at `start`, or `start`."""
    depth = 0
    for index in range(start - 1, max(start - MAX_LIST_LINES, -1), -1):
        depth += lines[index].count(b"(") - lines[index].count(b")")
        if depth > 0:
            return index
    return start


def _split(listed: Node) -> Iterator[list[Node]]:
    """Split a parameter or argument list at its commas, dropping parentheses and comments."""
    inner = [each for each in listed.children if each.kind not in ("(", ")") and not each.is_comment]
    return (list(run) for is_comma, run in groupby(inner, lambda each: each.kind == ",") if not is_comma)


def _parameters(listed: Node) -> Parameters:
    """Parse a parameter list's syntax node into `Parameters`, leaving out `self` and the like."""
    named: list[Parameter] = []
    many = any_keywords = starred = False
    for at, part in enumerate(_split(listed)):
        text = listed.source.text[part[0].start : part[-1].end]
        if text.startswith(b"**"):
            any_keywords = True
        elif _MANY.match(text):
            many, starred = many or text != b"*" or not listed.source.language.shape.indented, True
        elif not (at == 0 and _SELF.match(text)) and text != b"/" and part[0].kind != "block_parameter":
            tokens = [each.kind for node in part for each in (node, *node.children)]
            tokens += ["="] * ("keyword_parameter" in tokens and bool(part[0].child("value")))
            positional = not starred and "keyword_parameter" not in tokens
            required, type_ = not {"=", "?"} & {*tokens}, part[0].child("type")
            named += [
                Parameter(name, required, positional, type_.loose if type_ else b"") for name in _names(part)
            ]
    return Parameters(tuple(named), many, any_keywords)


def _names(part: list[Node]) -> list[bytes]:
    """Return the names that one parameter declares. Go allows several."""
    main = next((each for each in part if each.children), part[0])
    spelt = [each for each in main.children if each.field in ("name", "pattern", "declarator", "left")]
    words = [WORD.findall(each.text) for each in spelt or [main]]
    sigil = main.source.language.naming.sigil
    return [each[-1 if spelt else 0].removeprefix(sigil) if each else b"" for each in words]


def _argument_lists(mentions: list[NameUse]) -> Iterator[list[list[Node]]]:
    """Yield the arguments, split at commas, of each mention that is a call."""
    return (
        list(_split(listed))
        for each in mentions
        if not each.binder and (listed := arguments_after(each.node))
    )


def calls_of(mentions: list[NameUse]) -> Iterator[CallArguments]:
    """Yield the argument shape of each mention that is a call, skipping calls that spread arguments."""
    for mention in mentions:
        if mention.binder or not (listed := arguments_after(mention.node)):
            continue
        parts = list(_split(listed))
        texts = [listed.source.text[part[0].start : part[-1].end] for part in parts]
        if any(map(_is_spread, parts)):
            continue
        labels = listed.source.language.naming.keywords
        labelled = (
            _KEYWORD.match(text) for text, part in zip(texts, parts, strict=True) if _has(part, labels)
        )
        keywords = frozenset(found[1] for found in labelled if found)
        after = listed.sibling(1) or (listed.parent and listed.parent.sibling(1))
        trailing = bool(after and after.kind == "annotated_lambda")
        yield CallArguments(len(parts) - len(keywords) + trailing, keywords)


def _has(part: list[Node], roles: frozenset[str]) -> bool:
    """True if the first child of this argument has one of the roles, such as that of a keyword."""
    return any(each.plays(roles) for each in part[0].children[:1])


def _is_spread(part: list[Node]) -> bool:
    """True if the argument is a spread, splat or block argument, such as `*args` or `...rest`."""
    kinds = (each.kind for each in (part[0], *part[0].children[:1]))
    return any(re.search("splat|spread|variadic|block_argument", kind) for kind in kinds)
