"""Merges a patch into a working copy that may have uncommitted edits."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from agents.environments import Environment
from agents.environments.lock_merges import lock_again, merge_patch, taken_locks, unchanged_locks
from agents.workspace.repository import REGULAR, Changes, File
from bot.local.buffers import Buffers
from bot.local.clone import LocalClone
from bot.local.working_copy import WorkingCopy
from bot.local.write_plan import plan_writes
from bot.local.writes import DiskFile, Write
from merge.results import Conflict


@dataclass(frozen=True)
class PatchPlan:
    """What applying a patch does to the working copy. With conflicts, it does nothing."""

    writes: tuple[Write, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    diff: str = ""
    notes: tuple[str, ...] = ()


def plan_patch(
    clone: LocalClone,
    baseline: str,
    patched: str,
    earlier: str | None,
    environment: Environment,
    buffers: Buffers,
) -> PatchPlan:
    """Work out how to merge the patch from `baseline` to the tree `patched` into the working copy.

    Returns the writes with their diff, or else the conflicts, and writes none of the user's files. Unsaved
    edits in `buffers` are merged too. `earlier` is the tree of a patch that was applied before, which the new
    one replaces unless the user has taken it out. `environment` is used only to regenerate lock files.
    """
    repository = clone.repository
    written = set(repository.changed_paths(baseline, earlier)) if earlier else set()
    touched = written.union(repository.changed_paths(baseline, patched))
    kept = written.intersection(repository.entries(earlier)) if earlier else set()
    saved = WorkingCopy(clone).tree_to_merge(touched, kept)
    clone.fetch_missing(saved)
    unsaved = _unsaved(clone, buffers, saved, touched)
    while True:
        before = _tree_with(clone, saved, unsaved)
        has_earlier = earlier and written.intersection(repository.changed_paths(baseline, before))
        merged = merge_patch(repository, earlier if earlier and has_earlier else baseline, patched, before)
        if not merged.clean:
            return PatchPlan(conflicts=merged.conflicts)
        # The merge may have followed moved code into another file, which can have unsaved edits too.
        reached = _unsaved(clone, buffers, saved, repository.changed_paths(before, merged.tree))
        if reached.keys() <= unsaved.keys():
            break
        unsaved |= reached
    after, notes = merged.tree, merged.notes
    if locks := taken_locks(merged.methods):
        after = lock_again(environment, after, locks)
        notes += tuple(unchanged_locks(repository, before, after, locks))

    plan = plan_writes(clone, before, after, unsaved)
    if plan.conflicts:
        return PatchPlan(conflicts=plan.conflicts)
    return PatchPlan(plan.writes, diff=repository.diff(before, after).decode(errors="replace"), notes=notes)


def _unsaved(clone: LocalClone, buffers: Buffers, tree: str, paths: Iterable[str]) -> dict[str, DiskFile]:
    """The editor's content for each of `paths` that has unsaved edits.

    A file on disk that `tree` lacks is one that git ignores, and is not read.
    """
    entries = clone.repository.entries(tree)
    readable = [path for path in paths if path in entries or not os.path.lexists(clone.root / path)]
    unsaved = {}
    for path in sorted(readable):
        if file := buffers.unsaved(path):
            unsaved[path] = file
    return unsaved


def _tree_with(clone: LocalClone, tree: str, unsaved: Mapping[str, DiskFile]) -> str:
    """Write a git tree that is `tree` plus the unsaved files, passed through the user's git filters."""
    repository = clone.repository
    git = clone.git.with_env(GIT_OBJECT_DIRECTORY=repository.path / "objects")
    entries = repository.entries(tree)
    changes: Changes = {}
    for path, file in unsaved.items():
        blob = git.line("hash-object", "-w", f"--path={path}", "--stdin", stdin=file.content)
        changes[path] = File(
            mode=entries[path].mode if path in entries else REGULAR, content=repository.blob(blob)
        )
    return repository.tree_with(tree, changes)
