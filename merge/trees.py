"""Merges three git trees."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from merge.attributes import drivers, is_attributes_file
from merge.cross_file import CrossFileMerge
from merge.diff import choose
from merge.errors import Doubt
from merge.git import GitEntry, MergeRepository, PathChange
from merge.lines import mark_conflicts
from merge.paths import FileAtPath, FileVersions, PathOutcome, both_added, histories, merge_path
from merge.picks import OURS, THEIRS
from merge.results import Conflict, Method


@dataclass(frozen=True)
class TreeMerge:
    """The result of merging three git trees."""

    tree: str
    """The id of the merged tree. It is written even if there are conflicts."""
    conflicts: tuple[Conflict, ...] = ()
    methods: Mapping[str, Method] = field(default_factory=dict)
    """How each file that both sides changed was merged, by its path in `tree`."""
    notes: tuple[str, ...] = ()

    @property
    def clean(self) -> bool:
        """True if every file merged without conflicts."""
        return not self.conflicts


def merge_trees(repo: Path, base: str, ours: str, theirs: str) -> TreeMerge:
    """Three-way merge commits or trees in `repo`, and return the merged tree's id and any conflicts.

    The tree is written even if there are conflicts. Only new objects are written, and no hook runs. Raises
    MergeError if the repository or a revision does not exist.
    """
    with closing(MergeRepository.open(repo)) as store:
        return _merge_trees(store, base, ours, theirs)


def _merge_trees(store: MergeRepository, base: str, ours: str, theirs: str) -> TreeMerge:
    """Merge three revisions file by file, run the cross-file checks, and write the merged git tree.

    Edits follow code that moved between files, and clashing paths are reported as conflicts. If a side is
    unchanged from the base, the other side's tree is returned.
    """
    base, ours, theirs = (store.tree(each) for each in (base, ours, theirs))
    if base in (ours, theirs):
        return TreeMerge(theirs if ours == base else ours)
    changes = store.changes(base, ours), store.changes(base, theirs)
    files = histories(*changes)
    entries = {path: entry for path, entry in store.entries(base).items() if path not in files}
    outcomes = _merge_paths(store, files, entries)
    across = CrossFileMerge(store, files, outcomes)
    across.follow_moves()
    for key, doubt in across.broken_files({OURS: ours, THEIRS: theirs}).items():
        outcomes[key] = _as_conflict(store, files[key], outcomes[key], doubt)

    conflicts = [conflict for outcome in outcomes.values() for conflict in outcome.conflicts]
    conflicts += _added_to_renamed_folders(entries, *changes)
    conflicts += _added_to_renamed_folders(entries, *changes[::-1])
    conflicts += _add_merged_files(store, entries, files, outcomes)
    conflicts += _make_room_for_folders(entries)
    methods = {
        outcome.files[0].path if outcome.files else key: outcome.method
        for key, outcome in outcomes.items()
        if outcome.method
    }
    methods |= {conflict.path: "conflict" for conflict in conflicts}
    notes = tuple(note for outcome in outcomes.values() for note in outcome.notes)
    return TreeMerge(store.write_tree(entries), tuple(conflicts), methods, notes)


def _merge_paths(
    store: MergeRepository, files: Mapping[str, FileVersions], unchanged: Mapping[str, GitEntry]
) -> dict[str, PathOutcome]:
    """Merge each changed file, and return the outcomes by base path.

    The `.gitattributes` files are merged first, since they choose the merge driver for the others.
    """
    first = {key: merge_path(store, history) for key, history in files.items() if is_attributes_file(key)}
    sources = {**unchanged, **dict(file for outcome in first.values() for file in outcome.files)}
    contested = {
        key: choose(key, ours.path, theirs.path)
        for key, (base, ours, theirs) in files.items()
        if ours and theirs and base not in (ours, theirs)
    }
    chosen = drivers(store, sources, contested.values()) if contested else {}
    return {
        key: first.get(key) or merge_path(store, history, chosen.get(contested.get(key, key), "text"))
        for key, history in files.items()
    }


def _as_conflict(
    store: MergeRepository, history: FileVersions, outcome: PathOutcome, doubt: Doubt
) -> PathOutcome:
    """Turn a file's clean outcome into a conflict, with markers around the changes that `doubt` names."""
    base, ours, theirs = (store.read(file.entry) if file else b"" for file in history)
    path, entry = outcome.files[0]
    entry = store.write(mark_conflicts(base, ours, theirs, doubt.name), entry.mode)
    return PathOutcome([FileAtPath(path, entry)], "conflict", [Conflict(path, str(doubt))], outcome.notes)


def _add_merged_files(
    store: MergeRepository,
    entries: dict[str, GitEntry],
    files: Mapping[str, FileVersions],
    outcomes: Mapping[str, PathOutcome],
) -> Iterator[Conflict]:
    """Add the merged files to `entries`, and yield a conflict where a rename brings two to one path."""
    for key, outcome in outcomes.items():
        for file in outcome.files:
            if entries.setdefault(file.path, file.entry) != file.entry:
                pair = [FileAtPath(file.path, entries[file.path]), file]
                ours = files[key].ours
                is_ours = ours and ours.path == file.path
                clash = both_added(store, *(pair[::-1] if is_ours else pair))
                entries[file.path] = clash.files[0].entry
                yield from clash.conflicts


def _folders(path: str) -> list[str]:
    """Return every ancestor folder of a path, outermost first: `a/b/c` gives `a` and `a/b`."""
    parts = path.split("/")
    return ["/".join(parts[:length]) for length in range(1, len(parts))]


def _make_room_for_folders(entries: dict[str, GitEntry]) -> Iterator[Conflict]:
    """Rename each file whose path is also a folder to `PATH~file` in `entries`, and yield a conflict."""
    folders = {folder for path in entries for folder in _folders(path)}
    for path in sorted(folders & entries.keys()):
        aside = f"{path}~file"
        while aside in entries:
            aside += "~"
        entries[aside] = entries.pop(path)
        yield Conflict(path, f"one side has a file here and the other a folder; the file is now {aside}")


def _added_to_renamed_folders(
    unchanged: Mapping[str, GitEntry], mover: Mapping[str, PathChange], adder: Mapping[str, PathChange]
) -> Iterator[Conflict]:
    """Yield a conflict for each file that `adder` put in a folder that `mover` renamed."""
    emptied = {str(PurePosixPath(old).parent) for old, change in mover.items() if change.path != old} - {"."}
    if not emptied:
        return
    remaining = [*unchanged, *(change.path for change in mover.values() if change.new)]
    remaining += [old for old, change in adder.items() if change.old and old not in mover]
    emptied -= {folder for path in remaining for folder in _folders(path)}
    for old, change in adder.items():
        is_new_here = change.new and (change.old is None or change.path != old)
        if is_new_here and emptied.intersection(_folders(change.path)):
            yield Conflict(change.path, "one side added the file to a folder that the other side renamed")
