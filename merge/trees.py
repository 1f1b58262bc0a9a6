"""Merges three git trees."""

from pathlib import Path

from merge.files import merge_file
from merge.git import Repository
from merge.results import Conflict, Method, TreeMerge


def merge_trees(repo: Path, base: str, ours: str, theirs: str) -> TreeMerge:
    """Merge three commits or trees. Only new objects are written to `repo`."""
    store = Repository(repo)
    old, mine, other = (store.entries(store.tree(each)) for each in (base, ours, theirs))
    entries, conflicts = {}, []
    methods: dict[str, Method] = {}
    for path in sorted(mine.keys() | other.keys()):
        b, o, t = old.get(path), mine.get(path), other.get(path)
        if o == t or b in (o, t):
            entry = t if b == o else o
        elif o and t and o.is_file and t.is_file:
            merged = merge_file(store.read(b) if b else b"", store.read(o), store.read(t), path)
            entry = store.write(merged.content, t.mode if b and b.mode == o.mode else o.mode)
            conflicts += merged.conflicts
            methods[path] = merged.method
        else:
            entry, methods[path] = o or t, "conflict"
            conflicts.append(Conflict(path, "one side deleted the file and the other changed it"))
        if entry:
            entries[path] = entry
    return TreeMerge(store.write_tree(entries), tuple(conflicts), methods)
