"""Carries a rename that one side made into the code that the other side wrote.

The rename is applied to the base and to the other side. After that it is no change at all, and what is left
merges like any other edit.
"""

from collections.abc import Iterator
from typing import NamedTuple

from merge.declarations import arguments_after, is_import, name_span
from merge.errors import Doubt, shown
from merge.matching import Counterparts
from merge.names import Binding, NameUse, lacks_value
from merge.syntax import WORD, Node
from merge.versions import ChangedLines, Sides, Version

Splices = dict[tuple[int, int], bytes]


class Rename(NamedTuple):
    """A declared name that one side changed from `old` to `new`."""

    old: bytes
    new: bytes
    binding: Binding
    """The scope or class that declares the name in the base."""

    def __str__(self) -> str:
        """Describe the rename for a message, as "`old` to `new`"."""
        return f"{shown(self.old)} to {shown(self.new)}"


def carry_renames(sides: Sides) -> tuple[Sides, list[str]]:
    """Apply each side's renames of identifiers to the base and the other side. Return new sides and notes.

    Only a rename whose old name the other side's new code uses is applied. Raises Doubt if that side uses the
    new name for something else.
    """
    splices: dict[Version, Splices] = {each: {} for each in (sides.base, sides.ours, sides.theirs)}
    notes = []
    for renamer, writer in sides.both_ways:
        into_writer = None
        for rename in _renames(renamer, writer):
            into_writer = into_writer or Counterparts(sides.base.source.root, writer.new.source.root)
            if carried := _carry(rename, writer, into_writer):
                splices[writer.new] |= carried
                splices[sides.base] |= _splices(rename, sides.base, rename.binding)
                notes.append(f"carried the rename of {rename} into the other side's code")
    if not notes:
        return sides, []
    return Sides(*(_spliced(version, found) for version, found in splices.items())), sorted(set(notes))


def _renames(renamer: ChangedLines, writer: ChangedLines) -> Iterator[Rename]:
    """Yield the renames by `renamer` whose old name the writer's new code uses, or whose new name it took."""
    shared = renamer.added.words.keys() & writer.added.words.keys()
    suspects = renamer.lost & writer.added.words.keys()
    shared &= {name for _, more in renamer.losses for name in more}
    taken = {name for name in shared if writer.added.binders(name) and renamer.added.binders(name)}
    suspects |= {name for fewer, more in renamer.losses if more & taken for name in fewer}
    counterparts, seen = None, set()
    for name in sorted(suspects):
        for mention in renamer.removed.binders(name):
            binding = renamer.old.names.resolve(mention)
            if binding is None or (name, binding) in seen:
                continue
            seen.add((name, binding))
            counterparts = counterparts or Counterparts(renamer.old.source.root, renamer.new.source.root)
            if new := _new_name(mention, binding, renamer, counterparts):
                yield Rename(name, new, binding)


def _new_name(
    mention: NameUse, binding: Binding, renamer: ChangedLines, counterparts: Counterparts
) -> bytes | None:
    """Return the name to which the renamer consistently renamed this declaration, or None.

    The declaration must keep its type and parameter count, the old name must be gone from its scope, and the
    new name must not have been there before.
    """
    base, side = renamer.old.names, renamer.new.names
    twin = counterparts.of(mention.node)
    if twin is None or twin.text == mention.name or not renamer.new.language.word.fullmatch(twin.text):
        return None
    new = twin.text
    renamed = next((each for each in side.at(new, [twin.start]) if each.binder), None)
    if (
        renamed is None
        or (there := side.resolve(renamed)) is None
        or not _has_same_interface(mention, renamed)
    ):
        return None
    if side.references(mention.name, there) or base.references(new, binding):
        return None
    others = [each for each in base.references(mention.name, binding) if each is not mention]
    twins = [found.text for each in others if (found := counterparts.of(each.node))]
    if any(text not in (new, mention.name) for text in twins):
        return None
    # If no use was renamed with it, the declaration must be otherwise unchanged to count as a rename.
    return new if new in twins or _same_but_name(mention, renamed) else None


def _same_but_name(old: NameUse, new: NameUse) -> bool:
    """True if two declarations have the same words apart from the name, or have a body or are parameters."""
    assert old.binder and new.binder
    if old.binder.child("body") or old.binder.kind.endswith("parameters"):
        return True
    return WORD.findall(old.binder.text.replace(old.name, new.name)) == WORD.findall(
        new.binder.text.replace(old.name, new.name)
    )


def _has_same_interface(old: NameUse, new: NameUse) -> bool:
    """True if a renamed declaration kept its type and parameter count, and is not a different import."""
    assert old.binder and new.binder
    if any(map(is_import, old.node.ancestors())) and not _is_alias(old) and not _is_alias(new):
        return False
    return _interface(old.binder) == _interface(new.binder)


def _is_alias(mention: NameUse) -> bool:
    """True if the mention is the alias in an import, as `b` is in `import a as b`."""
    return mention.node.field == "alias"


def _interface(binder: Node) -> tuple[bytes | None, int]:
    """Return a declaration's type (None if it has a body or no type) and its number of parameters."""
    holder = binder if binder.child("parameters") else binder.child("declarator") or binder
    parameters = holder.child("parameters")
    kind = binder.child("type") or (binder.parent.child("type") if binder.parent and binder.field else None)
    count = sum(each.named and not each.is_comment for each in parameters.children) if parameters else 0
    return kind.loose if kind and not binder.child("body") else None, count


def _carry(rename: Rename, writer: ChangedLines, counterparts: Counterparts) -> Splices:
    """Return the text replacements that apply a rename to the writer's version of the file.

    There are none unless the writer's new lines use the old name. Raises Doubt if the new name would clash.
    """
    names = writer.new.names
    binding = counterparts.of(rename.binding) if isinstance(rename.binding, Node) else rename.binding
    if binding is None or not (references := names.references(rename.old, binding)):
        return {}
    scope = binding if isinstance(binding, Node) else writer.new.source.root
    taken = [each for each in names.within(rename.new, scope) if each.start in writer.added]
    if any(_captures(each, references, scope, binding, writer.new) for each in taken):
        raise Doubt(f"one side renamed {rename}, a name that the other side took too", rename.new)
    splices = _splices(rename, writer.new, binding)
    return splices if any(start in writer.added for start, _ in splices) else {}


def _captures(
    mention: NameUse, references: list[NameUse], scope: Node, binding: Binding, side: Version
) -> bool:
    """True if a mention of a rename's new name would clash with the renamed `references`, or shadow them.

    `binding` is where the renamed name is declared, and `scope` is the node in which it is visible.
    """
    found = side.names.resolve(mention)
    if found == binding:
        return True
    if isinstance(found, Node) and scope in found.ancestors():
        return any(found.start <= each.start < found.end and each.receiver is None for each in references)
    return mention.receiver is None and isinstance(binding, Node)


def _splices(rename: Rename, version: Version, binding: Binding) -> Splices:
    """Map byte ranges to replacement text to rename a binding's references and keyword arguments.

    A shorthand such as `{old}` becomes `{old: new}`.
    """
    naming, splices = version.language.naming, {}
    for each in version.names.references(rename.old, binding):
        colon = each.node.has_role(naming.labels) and lacks_value(each.node)
        short = colon or each.node.kind in naming.shorthands or each.node.has_role(naming.shorthands)
        text = rename.old + b": " + rename.new if short else rename.new
        splices[each.start, each.start + len(rename.old) + colon] = text
    if naming.keywords and isinstance(binding, Node):
        splices |= {(node.start, node.end): rename.new for node in _keywords(rename.old, version, binding)}
    return splices


def _keywords(name: bytes, version: Version, function: Node) -> Iterator[Node]:
    """Yield the labels of the keyword arguments in the file that pass parameter `name` to `function`."""
    span, parameters = name_span(function), function.child("parameters")
    if (
        span is None
        or parameters is None
        or not any(m.binder for m in version.names.within(name, parameters))
    ):
        return
    declared = version.source.at(span[0])
    if declared.text == version.language.naming.constructor:
        # A constructor is called by the name of its class.
        owner = next((name_span(each) for each in function.ancestors() if name_span(each)), None)
        declared = version.source.at(owner[0]) if owner else declared
    calls = version.mentions(declared.text)
    targets = [version.names.resolve(each) for each in calls if each.node is declared]
    for mention in calls:
        if version.names.resolve(mention) in (*targets, None):
            yield from (label for label in _labels(mention) if label.text == name and not lacks_value(label))


def _labels(callee: NameUse) -> Iterator[Node]:
    """Yield the name nodes of the keyword arguments in the call at this mention."""
    arguments = arguments_after(callee.node)
    keywords = callee.node.source.language.naming.keywords
    if arguments is None:
        return
    for argument in arguments.children:
        yield from (part for part in argument.children if part.has_role(keywords))


def _spliced(version: Version, splices: Splices) -> Version:
    """Return the version of the file with these byte ranges replaced by their new text."""
    if not splices:
        return version
    parts, position = [], 0
    for (start, end), text in sorted(splices.items()):
        parts += [version.text[position:start], text]
        position = end
    return version.edited(b"".join([*parts, version.text[position:]]))
