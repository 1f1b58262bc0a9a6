"""Merges a patch into a working copy that may have uncommitted edits."""

from dataclasses import dataclass

from agents.environments import Environment
from agents.environments.lock_merges import lock_again, merge_patch, taken_locks, unchanged_locks
from bot.local.clone import LocalClone
from bot.local.plan import plan_writes
from bot.local.working_copy import WorkingCopy
from bot.local.writes import Write
from merge.results import Conflict


@dataclass(frozen=True)
class PatchPlan:
    """What applying a patch does to the working copy. With conflicts, it does nothing."""

    writes: tuple[Write, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    diff: str = ""
    notes: tuple[str, ...] = ()


def plan_patch(
    clone: LocalClone, baseline: str, patched: str, earlier: str | None, environment: Environment
) -> PatchPlan:
    """Work out how to merge the change from `baseline` to the tree `patched` into the working copy.

    `earlier` is the tree of the patch that was applied before, if any. The new patch replaces it, unless
    the user has taken it out again. `environment` is used only to lock dependencies again.
    """
    repository = clone.repository
    written = set(repository.changed_paths(baseline, earlier)) if earlier else set()
    touched = written.union(repository.changed_paths(baseline, patched))
    kept = written.intersection(repository.entries(earlier)) if earlier else set()
    before = WorkingCopy(clone).tree_to_merge(touched, kept)
    clone.fetch_missing(before)
    base = (
        earlier if earlier and written.intersection(repository.changed_paths(baseline, before)) else baseline
    )

    merged = merge_patch(repository, base, patched, before)
    if not merged.clean:
        return PatchPlan(conflicts=merged.conflicts)
    after, notes = merged.tree, merged.notes
    if locks := taken_locks(merged.methods):
        after = lock_again(environment, after, locks)
        notes += tuple(unchanged_locks(repository, before, after, locks))

    plan = plan_writes(clone, before, after)
    if plan.conflicts:
        return PatchPlan(conflicts=plan.conflicts)
    return PatchPlan(plan.writes, diff=repository.diff(before, after).decode(errors="replace"), notes=notes)
