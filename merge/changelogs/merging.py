"""Merges changelogs, and checks where their new entries end up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from merge.changelogs.entries import (
    Path,
    corrections,
    drop_placeholders,
    entry_keys,
    find,
    headings_of,
    keys_of,
    paths_of,
    releases_of,
    was_released,
)
from merge.changelogs.headings import ReleaseState, state
from merge.changelogs.releases import add_unreleased, follow_release
from merge.errors import Doubt
from merge.keyed.entries import KeyedEntry
from merge.keyed.matching import alike
from merge.keyed.order import label
from merge.keyed.trees import merge_entries


def merge_changelogs(base: KeyedEntry, ours: KeyedEntry, theirs: KeyedEntry) -> KeyedEntry:
    """Merge three parsed changelogs, keeping new entries out of a release that the other side made.

    The arguments are not modified. Raises Doubt on a conflict.
    """
    _check_one_history(base, ours, theirs)
    base, ours, theirs = map(_copy, (base, ours, theirs))
    drop_placeholders(base, keep=keys_of(ours) | keys_of(theirs))
    _drop_repeats(base, ours, theirs)
    held_back: list[KeyedEntry] = []
    for old in releases_of(base):
        held_back += follow_release(old, base, ours, theirs)
    outside = {child.key for side in (ours, theirs) for child in side.children if child.kind != "section"}
    for side in (ours, theirs):
        _follow_edits(base, side)
    _restore_headings(base, ours, theirs, outside)
    _restore_headings(base, theirs, ours, outside)
    merged = merge_entries(base, ours, theirs)
    for entries in held_back:
        add_unreleased(merged, entries)
    return merged


def check_headings(versions: Sequence[KeyedEntry], merged: KeyedEntry) -> None:
    """Raise Doubt if the merge puts a new entry under another heading, or in a release made without it."""
    base, ours, theirs = versions
    places = {path[-1].key: path for path in paths_of(merged)}
    releases = {release.key for release in releases_of(merged)}
    for side, other in ((ours, theirs), (theirs, ours)):
        known = keys_of(base) | keys_of(other) | corrections(base, side)
        copies = Counter(path[-1].key for path in paths_of(side))
        for own in paths_of(side):
            found = places.get(own[-1].key)
            if found is None or own[-1].key in known or copies[own[-1].key] > 1:
                continue
            if was_released(own[0], found[0]):
                raise Doubt(f"{label(own[-1])} would be in a release that was made without it")
            strayed = found[0].key != own[0].key and own[0].key in releases and state(found[0])
            if strayed or headings_of(found) != headings_of(own):
                raise Doubt(f"{label(own[-1])} would be under another heading")


def _check_one_history(base: KeyedEntry, ours: KeyedEntry, theirs: KeyedEntry) -> None:
    """Raise Doubt if each side added a dated release that the other side lacks.

    Listing one below the other would wrongly imply that the later release includes the earlier.
    """
    mine, other = _own_release(ours, base, theirs), _own_release(theirs, base, ours)
    if mine and other:
        raise Doubt(f"each side made a release of its own: {label(mine)} and {label(other)}")


def _own_release(side: KeyedEntry, base: KeyedEntry, other: KeyedEntry) -> KeyedEntry | None:
    """Return the side's first dated release that neither the base nor the other side has, or None."""
    known = {release.key for release in releases_of(base) + releases_of(other)}
    for release in releases_of(side):
        if release.key not in known and state(release) == ReleaseState.RELEASED:
            return release
    return None


def _copy(entry: KeyedEntry) -> KeyedEntry:
    """Return a deep copy of an entry and its children."""
    return replace(entry, children=[*map(_copy, entry.children)])


def _drop_repeats(base: KeyedEntry, ours: KeyedEntry, theirs: KeyedEntry) -> None:
    """Remove, in place, one copy of each changelog entry that both sides added in different places.

    The copy in the release that is further along stays. Both stay if they are in different releases that have
    both been made.
    """
    known = keys_of(base)
    added = {path[-1].key: path for path in paths_of(ours) if path[-1].key not in known}
    repeats: list[Path] = []
    for path in paths_of(theirs):
        twin = added.pop(path[-1].key, None)
        if twin is None or twin[-1].text.split() != path[-1].text.split():
            continue
        first, second = sorted(
            (twin, path), key=lambda each: (-state(each[0]), each[0].key, headings_of(each))
        )
        if first[0].key == second[0].key:
            if headings_of(first) != headings_of(second):
                repeats.append(second)
        elif state(second[0]) == ReleaseState.UNRELEASED:
            repeats.append(second)
    _remove(repeats, base)


def _remove(paths: list[Path], base: KeyedEntry) -> None:
    """Remove these entries from their changelog, and any new heading that this leaves empty."""
    entries = {path[-1] for path in paths}
    for release, parent in {(path[0], path[-2]) for path in paths}:
        parent.children = [child for child in parent.children if child not in entries]
        old = find(base, release.key)
        if parent is not release and not parent.children and not (old and find(old, parent.key)):
            release.children.remove(parent)


def _restore_headings(
    base: KeyedEntry, remover: KeyedEntry, adder: KeyedEntry, outside: set[bytes | None]
) -> None:
    """Put back into `remover`, empty, each heading that it dropped while `adder` added entries to it.

    An older branch lacks the entries around a backported one, and often their heading too. A heading whose
    key is in `outside` still exists outside any release, so it does not count as dropped.
    """
    kept = {each.key: each for each in releases_of(remover)}
    added = {each.key: each for each in releases_of(adder)}
    sections = releases_of(base)
    for at, old in enumerate(sections):
        new = added.get(old.key)
        if new is None or entry_keys(new) <= entry_keys(old):
            continue
        is_open = base.kind == "section" or state(old) == ReleaseState.UNRELEASED
        is_dropped = old.key not in kept and old.key not in outside
        if is_dropped and is_open and not entry_keys(old) & entry_keys(remover):
            kept[old.key] = replace(old, children=[])
            following = next((kept[each.key] for each in sections[at + 1 :] if each.key in kept), None)
            place = remover.children.index(following) if following else len(remover.children)
            remover.children.insert(place, kept[old.key])
        if old.key in kept:
            drop_placeholders(kept[old.key], keep=keys_of(old))
            _restore_headings(old, kept[old.key], new, outside)


def _follow_edits(base: KeyedEntry, side: KeyedEntry) -> None:
    """Give each entry that a side reworded the key that it has in the base, so that the two match."""
    old = {child.key: child for child in base.children}
    new = {child.key: child for child in side.children}
    gone = [child for key, child in old.items() if key not in new and child.kind in ("list", "mapping")]
    added = [child for key, child in new.items() if key not in old]
    for i, j in alike(gone, added):
        added[j].key = gone[i].key
    for child in side.children:
        if child.key in old and child.children:
            _follow_edits(old[child.key], child)
