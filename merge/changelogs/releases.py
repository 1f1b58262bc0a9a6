"""Keeps one side's new entries out of a release that the other side made."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from merge.changelogs.entries import (
    corrections,
    drop_placeholders,
    entry_keys,
    find,
    keys_of,
    releases_of,
    was_released,
)
from merge.changelogs.headings import UNRELEASED, ReleaseState, oldest_first, state, unreleased_heading
from merge.errors import Doubt
from merge.keyed.entries import KeyedEntry
from merge.keyed.matching import alike
from merge.keyed.order import label
from merge.keyed.trees import merge_entries


def follow_release(
    old: KeyedEntry, base: KeyedEntry, ours: KeyedEntry, theirs: KeyedEntry
) -> Iterator[KeyedEntry]:
    """Track the base's section `old` through a release or rename by one side, editing the trees.

    The section gets its new key in all three trees. Entries that the other side added to it meanwhile are
    removed, and yielded as an "Unreleased" section. Raises Doubt if the sides disagree.
    """
    sides = ours, theirs
    now = [_successor(old, base, side) for side in sides]
    keys = {each.key for each in now if each} - {old.key}
    released = [bool(each and was_released(old, each)) for each in now]
    if len(keys) > 1 or (keys and all(released) and not all(each and each.key in keys for each in now)):
        raise Doubt(f"the sides released or renamed {label(old)} in different ways")
    for own, other, is_released in zip(now, now[::-1], released[::-1], strict=True):
        if own and other and is_released and not was_released(old, own):
            entries = _take_new(own, old, keys_of(old) | keys_of(other) | corrections(old, own))
            _check_nothing_withdrawn(old, own, other)
            if entries.children:
                yield replace(entries, key=UNRELEASED, head=unreleased_heading(own))
    # A side that released only some of the entries still has the section.
    kept = (find(side, old.key) for side, new in zip(sides, now, strict=True) if new and new.key != old.key)
    if keys and not any(each and entry_keys(each) & entry_keys(old) for each in kept):
        if any(find(side, *keys) not in (None, own) for side, own in zip(sides, now, strict=True)):
            raise Doubt(f"one side renamed {label(old)} to a version that the other side added")
        for each in filter(None, (old, *now)):
            (each.key,) = keys


def _successor(old: KeyedEntry, base: KeyedEntry, side: KeyedEntry) -> KeyedEntry | None:
    """Return the side's section that the base's changelog section `old` has become, or None.

    It is the one with the same key, unless the side released or renamed `old`. Then it is the new section
    that shares the most entries with `old`.
    """
    same = find(side, old.key)
    if same and (state(old) != ReleaseState.UNRELEASED or same.text == old.text):
        return same
    known = {release.key for release in releases_of(base)}
    new = [release for release in releases_of(side) if release.key not in known]
    entries = entry_keys(old) - (entry_keys(same) if same else set())
    best = max(reversed(new), key=lambda release: len(entries & entry_keys(release)), default=None)
    if best and entries & entry_keys(best):
        return best
    # The entries may have been reworded for the release, or there were none.
    emptied = not same or (entries and entries == entry_keys(old) and not was_released(old, same))
    return best if best and emptied and state(old) == ReleaseState.UNRELEASED else same


def _check_nothing_withdrawn(old: KeyedEntry, own: KeyedEntry, release: KeyedEntry) -> None:
    """Raise Doubt if `own` removed an entry of `old` that the other side published in `release`.

    `old` is the base's changelog section and `own` is one side's version of it. A reworded entry is allowed.
    """
    kept, released = keys_of(own), entry_keys(release)
    gone = [each for each in old.walk() if each.key not in kept and each.key in released]
    known = keys_of(old)
    added = [each for each in own.walk() if each.key not in known]
    reworded = {i for i, _ in alike(gone, added)}
    for at, entry in enumerate(gone):
        if at not in reworded:
            raise Doubt(f"one side released {label(entry)}, which the other removed or replaced")


def _take_new(parent: KeyedEntry, old: KeyedEntry, staying: set[bytes | None]) -> KeyedEntry:
    """Remove from a changelog section, recursively, the entries whose keys are not in `staying`.

    Returns a copy of `parent` that holds only those entries, under their headings. A heading that is left
    empty is removed too, unless the base's section `old` has it.
    """
    kept, taken = [], []
    for child in parent.children:
        # A new paragraph under a bullet is part of that bullet's entry.
        is_entry = child.kind != "section" and (parent.kind == "section" or child.kind == "list")
        if is_entry and child.key not in staying:
            taken.append(child)
            continue
        if (inner := _take_new(child, old, staying)).children:
            taken.append(inner)
        if child.children or child.kind != "section" or find(old, child.key):
            kept.append(child)
    for run in (kept, taken):
        if run and run[0].kind != "section":
            run[0] = replace(run[0], lead=parent.children[0].lead)
    parent.children = kept
    return replace(parent, children=taken)


def add_unreleased(tree: KeyedEntry, entries: KeyedEntry) -> None:
    """Merge `entries` into the changelog's unreleased section, or insert them as its newest section."""
    releases = releases_of(tree)
    rises = sum(oldest_first(a) < oldest_first(b) for a, b in pairwise(releases))
    is_rising = len(releases) > 1 and 2 * rises >= len(releases)
    newest = releases[-1 if is_rising else 0]
    at = tree.children.index(newest)
    if state(newest) == ReleaseState.UNRELEASED:
        drop_placeholders(newest, keep=set())
        tree.children[at] = merge_entries(
            replace(newest, children=[]), newest, replace(entries, head=newest.head)
        )
    elif is_rising:
        tree.children.insert(at + 1, replace(entries, lead=newest.lead))
    else:
        gap = releases[1].lead if len(releases) > 1 else b"\n\n"
        tree.children[at : at + 1] = [
            replace(entries, lead=newest.lead if entries.head else b""),
            replace(newest, lead=newest.lead if newest.lead.count(b"\n") > 1 else gap),
        ]
