"""Looks up the releases and entries of a changelog."""

import re
from collections.abc import Iterator

from merge.changelogs.headings import state
from merge.keyed.entries import KeyedEntry
from merge.keyed.matching import alike

_PLACEHOLDER = re.compile(rb"\W*(?:xxx|todo|tb[ad]|n/a|none|nothing\b.{0,30}|no \w+( \w+)?( yet)?)?\W*", re.I)
_NUMBER = re.compile(rb"\d+(?:\.\d+)+")

Path = tuple[KeyedEntry, ...]
"""Where an entry is: its release, the heading above it if there is one, and the entry itself."""


def releases_of(tree: KeyedEntry) -> list[KeyedEntry]:
    """Return the child sections: a changelog's releases, or the headings inside a release."""
    return [child for child in tree.children if child.kind == "section"]


def paths_of(tree: KeyedEntry) -> Iterator[Path]:
    """Yield each changelog entry as (release, entry), or as (release, heading, entry)."""
    for release in releases_of(tree):
        for child in release.children:
            if child.kind == "section":
                yield from ((release, child, entry) for entry in child.children)
            else:
                yield release, child


def headings_of(path: Path) -> list[bytes | None]:
    """Return the keys of the headings, such as "Fixed", between an entry and its release."""
    return [heading.key for heading in path[1:-1]]


def find(parent: KeyedEntry, key: bytes | None) -> KeyedEntry | None:
    """Return the first direct child with this key, or None."""
    return next((child for child in parent.children if child.key == key), None)


def keys_of(tree: KeyedEntry) -> set[bytes | None]:
    """Return the keys of everything in the tree that is not a section, including placeholders."""
    return {entry.key for entry in tree.walk() if entry.kind != "section"}


def entry_keys(section: KeyedEntry) -> set[bytes | None]:
    """Return the keys of the changelog entries under a section, without placeholders such as "TBD"."""
    return {entry.key for entry in section.walk() if entry.kind != "section" and not is_placeholder(entry)}


def was_released(before: KeyedEntry, after: KeyedEntry) -> bool:
    """True if a release's heading advanced, from unreleased towards released with a date."""
    return state(after) > state(before)


def is_placeholder(entry: KeyedEntry) -> bool:
    """True if a changelog entry is only filler, such as "TBD" or "Nothing yet"."""
    return entry.kind != "section" and not entry.children and bool(_PLACEHOLDER.fullmatch(entry.head))


def drop_placeholders(tree: KeyedEntry, keep: set[bytes | None]) -> None:
    """Remove filler entries such as "Nothing yet" from the tree, unless their key is in `keep`."""
    for parent in tree.walk():
        parent.children = [each for each in parent.children if each.key in keep or not is_placeholder(each)]


def corrections(base: KeyedEntry, side: KeyedEntry) -> set[bytes | None]:
    """Return the new keys of the changelog entries that a side reworded.

    An entry whose version numbers changed counts as a new entry, not a rewording.
    """
    old_keys, new_keys = keys_of(base), keys_of(side)
    gone = [each for each in base.walk() if each.kind != "section" and each.key not in new_keys]
    added = [each for each in side.walk() if each.kind != "section" and each.key not in old_keys]
    pairs = ((gone[i], added[j]) for i, j in alike(gone, added))
    return {new.key for old, new in pairs if _NUMBER.findall(old.head) == _NUMBER.findall(new.head)}
