"""Checks that two sides' edits to a data file are independent. Each check raises Doubt."""

import re
from collections import Counter
from collections.abc import Sequence

from merge.errors import Doubt, shown
from merge.keyed.entries import KeyedEntry, loose
from merge.keyed.order import label
from merge.record_fields import naming_fields

_NOT_TEXT = re.compile(rb"""(?i)["']?(?:true|false|yes|no|on|off|null|~|[-+]?\d[\d_.e]*|)["']?""")
_PINNED_VERSION = re.compile(rb"@(?:v?\d[\d.]*|[0-9a-f]{40})$")
_NAME = re.compile(rb"\w[\w-]*")
_REFERENCE = re.compile(rb"(?:[$%][{(]|\{\{)[^})]*")


def check_item(base: KeyedEntry, ours: KeyedEntry, theirs: KeyedEntry) -> None:
    """Raise Doubt if both sides edited a list item, and only one changed a field that identifies it.

    The other side's edit was meant for the item as it was.
    """
    fields = base.members
    naming = naming_fields([(_field_name(each), _is_text(each)) for each in fields])
    old, mine, other = map(_field_texts, (base, ours, theirs))
    if old in (mine, other):
        return
    # The head holds the attributes of an XML element.
    names = [(base, loose(base.head))]
    if fields:
        names += [(fields[at], _normalised_text(fields[at])) for at in sorted(naming)]
    for field, text in names:
        if (text in mine) != (text in other):
            reason = f"one side changed {label(field)}, which identifies a list item"
            raise Doubt(f"{reason}, and the other edited the item", field.key or b"")


def _field_texts(item: KeyedEntry) -> set[bytes]:
    """Return the normalised texts of a list item's head and of each of its fields."""
    return {loose(item.head), *map(_normalised_text, item.members)}


def _normalised_text(entry: KeyedEntry) -> bytes:
    """Return a field's text without whitespace, quotes or a pinned version such as `@v4`.

    Another version of an action or package is still the same thing.
    """
    return _PINNED_VERSION.sub(b"", loose(entry.text).translate(None, b"\"'"))


def _field_name(entry: KeyedEntry) -> bytes | None:
    """Return a field's name: its tag if it is an XML element, and otherwise its key."""
    element = re.match(rb"<([\w:.-]+)", entry.head)
    return element[1] if element else entry.key


def _is_text(entry: KeyedEntry) -> bool:
    """True if the entry's value is a string, and not a number, boolean, null or collection."""
    return entry.kind == "value" and not _NOT_TEXT.fullmatch(re.sub(rb"<[^>]*>", b"", entry.value))


def check_references(versions: Sequence[KeyedEntry], conflicting: Sequence[bytes]) -> None:
    """Raise Doubt if one side renamed or changed a key that the other side's edited values refer to.

    `versions` are the base, ours and theirs. `conflicting` is each side's text within the conflicts of the
    line merge, and a changed value counts only there.
    """
    base, ours, theirs = ([each for each in tree.walk() if each.kind != "comment"] for tree in versions)
    for changer, user in ((ours, theirs), (theirs, ours)):
        _check_renamed(base, changer, user)
    edited = _new_values(base, ours, theirs, conflicting[0]), _new_values(base, theirs, ours, conflicting[1])
    known = _key_names(base) if all(edited) else set()
    for changes, uses in (edited, edited[::-1]):
        references = b" ".join(found for each in uses for found in _REFERENCE.findall(each.value))
        for name in sorted(known & _key_names(changes) & set(_NAME.findall(references))):
            raise Doubt(f"one side changed the value of {shown(name)}, and the other a use of it", name)


def _key_names(entries: list[KeyedEntry]) -> set[bytes]:
    """Return the last word of each entry's key, which is how a value would refer to it."""
    return {name for each in entries for name in _NAME.findall(each.key or b"")[-1:]}


def _new_values(
    base: list[KeyedEntry], side: list[KeyedEntry], other: list[KeyedEntry], within: bytes
) -> list[KeyedEntry]:
    """Return the value entries that only `side` has, and whose words all occur in the text `within`."""
    known, words = {each.head for each in (*base, *other)}, set(_NAME.findall(within))
    new = [each for each in side if each.kind == "value" and each.head not in known]
    return [each for each in new if words.issuperset(_NAME.findall(each.head))]


def _check_renamed(base: list[KeyedEntry], renamer: list[KeyedEntry], writer: list[KeyedEntry]) -> None:
    """Raise Doubt if `writer` added a reference to a key, such as a CI job, that `renamer` renamed.

    A key counts as renamed if `renamer` dropped it and all references to it, and added some other key.
    """
    before, after = _key_names(base), _key_names(renamer)
    if before <= after or after <= before:
        return
    old, kept, written = (
        Counter(name for each in entries if each.kind == "value" for name in _NAME.findall(each.value))
        for entries in (base, renamer, writer)
    )
    for name in sorted(before - after):
        if written[name] > old[name] and not kept[name] and not name.isdigit():
            raise Doubt(f"one side removed or renamed {shown(name)}, which the other began to use", name)
