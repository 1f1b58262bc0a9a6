"""Finds a declaration that one side changed, and new code of the other side that needs it as it was.

The two may be in one file or in different ones.
"""

import re
from collections.abc import Container, Iterator
from typing import Literal, NamedTuple

from merge.declarations import arguments_after, header_start, is_import, name_span, outermost, parameters_of
from merge.errors import Doubt, shown
from merge.names import NameUse
from merge.syntax import Node
from merge.versions import ChangedLines, Lines, Version

Form = Literal["read", "call"]


def shared_declarations(version: Version, name: bytes, offsets: list[int] | None = None) -> list[NameUse]:
    """Return a file's declarations of a name that other code could use: not locals or imports.

    With `offsets`, only those positions are considered.
    """
    names, found = version.names, []
    for mention in names.binders(name, names.find(name, version.source.root) if offsets is None else offsets):
        binding = names.bound_in(mention)
        is_local = isinstance(binding, Node) and binding.parent
        if not is_local and not any(map(is_import, mention.node.ancestors())):
            found.append(mention)
    return found


class LostForm(NamedTuple):
    """A field that became a method, or the reverse. `form` is the kind of use that no longer works."""

    name: bytes
    form: Form
    is_member: bool
    is_same_file: bool
    """Whether the uses to check are in the file that declares it."""

    def check(self, user: ChangedLines) -> None:
        """Raise Doubt if `user` added code that reads what is now a function, or calls a value."""
        if not self._has_use(user.new, user.added.mentions(self.name)):
            return
        # In another file, `user.old` is the changer's version. If the changer left a similar use there,
        # the name must refer to something else.
        receivers = {each.receiver for each in user.added.mentions(self.name)}
        left = [each for each in user.old.mentions(self.name) if each.receiver in receivers]
        if self.is_same_file or not self._has_use(user.old, left):
            was, now = ("a value", "a function") if self.form == "read" else ("a function", "a value")
            reason = f"one side turned {shown(self.name)} from {was} into {now}"
            raise Doubt(f"{reason}, and the other began to use it", self.name)

    def _has_use(self, version: Version, mentions: list[NameUse]) -> bool:
        """True if any mention may refer to the changed declaration and uses it the old way: read or call."""
        names = version.names
        for mention in mentions:
            is_declaration = mention.binder and mention.receiver is None
            if is_declaration or any(map(is_import, mention.node.ancestors())):
                continue
            reach = names.reach(mention)
            if reach == "local" or (reach != "outside" and not self.is_same_file):
                continue
            may_mean_it = not self.is_member or mention.receiver is not None or names.naming.implicit_self
            if may_mean_it and _form_of_use(mention) == self.form:
                return True
        return False


def lost_forms(changer: ChangedLines, used: Container[bytes], is_same_file: bool) -> Iterator[LostForm]:
    """Yield each name in `used` that the change turned from a value into a function, or the reverse."""
    naming = changer.old.language.naming
    if naming.calls_without_brackets or not changer.new.text:
        return

    def forms(declarations: list[NameUse]) -> set[Form]:
        """Return how these declarations are used (read or call), skipping private ones across files."""
        return {_form_of(each) for each in declarations if is_same_file or not _is_private(each)}

    for spelling, offsets in sorted(_touched_words(changer).items()):
        name = spelling.removeprefix(naming.sigil)
        if name not in used or not (old := shared_declarations(changer.old, spelling, offsets)):
            continue
        new = [
            each for word in {name, naming.sigil + name} for each in shared_declarations(changer.new, word)
        ]
        is_member = isinstance(changer.old.names.bound_in(old[0]), bytes)
        if not (new_forms := forms(new)):
            continue
        for form in sorted(forms(old) - new_forms):
            # A function that became a plain variable may still be callable, so only a member counts.
            if form == "read" or is_member:
                yield LostForm(name, form, is_member, is_same_file)


def _is_private(declaration: NameUse) -> bool:
    """True if the modifiers before a declared name make it private, so other files cannot use it."""
    text = declaration.node.source.text
    line = text[text.rfind(b"\n", 0, declaration.start) + 1 : declaration.start]
    return bool(re.search(declaration.node.source.language.naming.private, re.split(rb"[{;,]", line)[-1]))


def _touched_words(change: ChangedLines) -> dict[bytes, list[int]]:
    """Map the words of the removed lines to their offsets in the old version.

    The line after a hunk is included if the hunk adds or removes a decorator such as `@property`.
    """
    ranges, pattern = [], change.old.language.naming.properties
    for before, after in change.hunks:
        lines = (*change.old.lines[before.start : before.stop], *change.new.lines[after.start : after.stop])
        is_decorated = before.stop < len(change.old.lines) and re.search(pattern, b"\n".join(lines))
        ranges.append(range(before.start, before.stop + bool(is_decorated)))
    return Lines(change.old, ranges).words


def _form_of(declaration: NameUse) -> Form:
    """Return "call" if a declaration is callable, and "read" if it is a value or a property."""
    binder = declaration.binder
    assert binder
    language = binder.source.language
    header = binder.source.text[header_start(outermost(binder)) : declaration.start]
    if re.search(language.naming.properties, header):
        return "read"
    declared = language.declarations.get(binder.kind)
    is_callable = declared and declared.kind in ("function", "class", "type", "macro")
    value = binder.child("right") or binder.child("type")
    holds_function = value and value.kind in language.naming.functions
    return "call" if is_callable or holds_function or parameters_of(binder) else "read"


def _form_of_use(mention: NameUse) -> Form:
    """Return "call" if the name is called at this mention, and otherwise "read"."""
    is_called = mention.node.source.text[mention.node.end : mention.node.end + 1] == b"("
    return "call" if is_called or arguments_after(mention.node) else "read"


class NewMember(NamedTuple):
    """A required member that one side added to a type, such as an interface's new method.

    `others` are the required members that the type `owner` already had.
    """

    name: bytes
    owner: bytes
    others: tuple[bytes, ...]

    def check(self, user: ChangedLines) -> None:
        """Raise Doubt if `user` added an implementation, literal or match that lacks this new member."""
        language = user.new.language
        if not all(each in user.added.words for each in self.others):
            return
        for offset in user.added.words[self.others[0]]:
            ancestors = user.new.source.at(offset).ancestors()
            listing = next((each for each in ancestors if each.kind in language.shape.listings), None)
            if listing and self._is_missing_from(listing, user):
                reason = f"one side added {shown(self.name)} to {shown(self.owner)}"
                raise Doubt(f"{reason}, and the other added code that lacks it", self.others[0])

    def _is_missing_from(self, listing: Node, user: ChangedLines) -> bool:
        """True if `listing` is new code that lists all the type's old members but not the new one."""
        language = user.new.language
        words = set(language.word.findall(listing.text))
        if self.name in words or not words.issuperset(self.others):
            return False
        if listing.kind == "file":  # A Go type implements an interface without naming it.
            return len(self.others) > 1 and all(map(user.added.binders, self.others))
        is_named = self.owner in words or (len(self.others) > 1 and b"Self" in words)
        return is_named and listing.start in user.added and not re.search(language.shape.rest, listing.text)


def new_members(changer: ChangedLines) -> Iterator[NewMember]:
    """Yield the required members that a change added to existing interfaces, traits, structs or enums."""
    closed = changer.new.language.shape.closed
    owners: set[Node] = set()
    if not closed or not changer.old.text:
        return
    for start, _ in changer.added.spans:
        raw = changer.new.source.root.raw.descendant_for_byte_range(start, start)
        while raw and raw.type not in closed:
            raw = raw.parent
        if raw:
            leaf = changer.new.source.at(raw.start_byte)
            owners |= {each for each in leaf.ancestors() if each.raw == raw}
    for owner in sorted(owners, key=lambda each: each.start):
        if not (span := name_span(owner)):
            continue
        name, members = changer.new.text[span[0] : span[1]], _required_members(owner)
        twins = [each.binder for each in shared_declarations(changer.old, name) if each.binder]
        before = [member for each in twins if each.kind == owner.kind for member in _required_members(each)]
        if others := tuple(member for member in members if member in before):
            yield from (NewMember(member, name, others) for member in members if member not in before)


def _required_members(owner: Node) -> list[bytes]:
    """Return the names of a type's members that each implementation, literal or match must list."""
    body = owner.child("body") or owner.child("type")
    required = owner.source.language.shape.closed[owner.kind]
    spans = (name_span(each) for each in body.children if re.match(required, each.text)) if body else ()
    return [owner.source.text[span[0] : span[1]] for span in spans if span]
