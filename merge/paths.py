"""Merges one path of a tree: its presence, name, mode and content."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from merge.diff import choose
from merge.files import MAX_MERGED_BYTES, merge_file
from merge.git import GitEntry, MergeRepository, PathChange
from merge.lines import mark_conflicts
from merge.results import Conflict, Driver, Method


class FileAtPath(NamedTuple):
    """A git entry, and the path that it has in one version."""

    path: str
    entry: GitEntry


class FileVersions(NamedTuple):
    """One file in the base, ours and theirs."""

    base: FileAtPath | None
    ours: FileAtPath | None
    theirs: FileAtPath | None


@dataclass
class PathOutcome:
    """The result of merging one file: none if it is deleted, and two if the sides renamed it apart."""

    files: list[FileAtPath]
    method: Method | None = None
    """None unless both sides changed the file."""
    conflicts: list[Conflict] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def histories(ours: Mapping[str, PathChange], theirs: Mapping[str, PathChange]) -> dict[str, FileVersions]:
    """Combine both sides' changes into each changed file's three versions, keyed by its base path."""
    found = {}
    for path in sorted(ours.keys() | theirs.keys()):
        old = (ours.get(path) or theirs[path]).old
        base = FileAtPath(path, old) if old else None
        found[path] = FileVersions(base, _after(base, ours.get(path)), _after(base, theirs.get(path)))
    return found


def _after(base: FileAtPath | None, change: PathChange | None) -> FileAtPath | None:
    """Return a file as it is after one side's change: the base if unchanged, or None if deleted."""
    if change is None:
        return base
    return FileAtPath(change.path, change.new) if change.new else None


def merge_path(store: MergeRepository, history: FileVersions, driver: Driver = "text") -> PathOutcome:
    """Merge one file's three versions, handling additions, deletions, renames, mode and content.

    Merged content is stored as a git blob. The outcome reports a conflict if one side deleted what the other
    changed, or the sides added different files, renamed it differently, or made edits that do not merge.
    """
    base, ours, theirs = history
    if base in (ours, theirs) or ours == theirs:
        file = choose(base, ours, theirs)
        return PathOutcome([file] if file else [], "trivial" if ours == theirs else None)
    if ours is None or theirs is None:
        return _conflict(ours or theirs, "one side deleted the file, and the other changed or renamed it")
    if base is None and driver == "union":
        base = FileAtPath(ours.path, store.write(b"", ours.entry.mode))
    if base is None:
        return both_added(store, ours, theirs)
    if len({base.path, ours.path, theirs.path}) == 3:
        outcome = _conflict(ours, f"both sides renamed {base.path}: to {ours.path} and to {theirs.path}")
        outcome.files.append(theirs)
        return outcome
    path = choose(base.path, ours.path, theirs.path)
    outcome = _merge_entries(store, path, (base.entry, ours.entry, theirs.entry), driver)
    if ours.path != theirs.path:
        outcome.notes.append(f"{path}: followed the file's rename from {base.path}")
    return outcome


def both_added(store: MergeRepository, ours: FileAtPath, theirs: FileAtPath) -> PathOutcome:
    """Return the conflict for two files added at one path, with markers if both are text, else ours."""
    if ours.entry.is_file and theirs.entry.is_file and not _is_too_large(store, ours.entry, theirs.entry):
        texts = store.read(ours.entry), store.read(theirs.entry)
        if not any(b"\0" in text for text in texts):
            ours = FileAtPath(ours.path, store.write(mark_conflicts(b"", *texts), ours.entry.mode))
    return _conflict(ours, "both sides added different files with this name")


def _merge_entries(
    store: MergeRepository, path: str, entries: tuple[GitEntry, GitEntry, GitEntry], driver: Driver
) -> PathOutcome:
    """Merge the content and mode of a file that all three versions have, and store the merged blob.

    Symbolic links, submodules and oversized files that both sides changed conflict, and keep our version.
    """
    base, ours, theirs = entries
    if base in (ours, theirs) or ours == theirs:
        return PathOutcome([FileAtPath(path, choose(*entries))], "trivial")
    if odd := next((each for each in (ours, theirs, base) if not each.is_file), None):
        kind = "a submodule" if odd.mode == "160000" else "a symbolic link"
        return _conflict(FileAtPath(path, ours), f"both sides changed a path that is or was {kind}")
    if _is_too_large(store, *entries):
        return _conflict(
            FileAtPath(path, ours), f"both sides changed a file of over {MAX_MERGED_BYTES:,} bytes"
        )
    merged = merge_file(store.read(base), store.read(ours), store.read(theirs), path, driver)
    entry = store.write(merged.content, choose(*(each.mode for each in entries)))
    notes = [f"{path}: {note}" for note in merged.notes]
    return PathOutcome([FileAtPath(path, entry)], merged.method, list(merged.conflicts), notes)


def _is_too_large(store: MergeRepository, *entries: GitEntry) -> bool:
    """True if any of these blobs is larger than `MAX_MERGED_BYTES`."""
    return any(size > MAX_MERGED_BYTES for size in store.sizes(entries).values())


def _conflict(file: FileAtPath | None, reason: str) -> PathOutcome:
    """Return an outcome that keeps `file` and reports a conflict at its path."""
    assert file
    return PathOutcome([file], "conflict", [Conflict(file.path, reason)])
