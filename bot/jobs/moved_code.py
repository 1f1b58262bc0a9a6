"""Carrying a patch over whatever others have done to the code since its baseline.

Each such move is remembered as two commits. A patch, however old the step that it was replayed from,
is merged with just the moves that it lacks. So people's commits stay, and edits that it dropped do not.
"""

from agents.environments.lock_merges import merge_patch
from agents.journal import Ending, Entry, Run
from agents.pipeline.host_operations import carry_merged
from bot.github import Clone
from bot.github.pulls import PinnedPull
from bot.jobs.thread_state import Destination, Move, RunRecord


def record_new_head(clone: Clone, record: RunRecord, tip: str, on_base: bool = False) -> None:
    """Record that someone else has moved the run's destination branch to `tip`, if it is new.

    It appends a Move, with the baseline for later evidence, and sets the destination's head. `on_base` says
    that the branch does not exist yet, so that `tip` is its base's.
    """
    destination = record.destination
    if tip == destination.head:
        return
    if destination.rebasing:
        baseline = None
    elif record.own and not on_base:
        baseline = clone.fork_point(destination.base, tip)
    else:
        # Once the branch has the patch, its head can no longer show the test failing.
        baseline = None if record.pushed else tip
    destination.moves.append(Move(before=destination.head, after=tip, baseline=baseline))
    destination.head = tip


def record_pinned_head(clone: Clone, record: RunRecord, pull: PinnedPull) -> None:
    """Record the pull request's pinned head as the destination's, unless the run is past it.

    The run may have gone past the pinned commit while the command waited.
    """
    head = clone.fetch_head(pull)
    if pull.moved:
        known = clone.fetch_commit(record.destination.head)
        if clone.repository.merge_base(known, head) != known:
            return
    record_new_head(clone, record, head)


def unmerged(destination: Destination, run: Run, ending: Ending) -> list[Move]:
    """Return the moves of the destination branch that the patch at `ending` has not been merged with."""
    rebase = run.last_step("rebase", ending.step)
    return destination.moves[destination.carried[rebase.id] if rebase else 0 :]


def restore_tree(clone: Clone, run: Run, ending: Ending) -> None:
    """Rebuild the patch's git tree in the clone from the journal: this worker's disk may lack it."""
    clone.repository.tree_with(clone.fetch_commit(run.baseline_at(ending.step)), run.changes_at(ending.step))


def carry_over(
    clone: Clone, destination: Destination, run: Run, ending: Ending, resumes: bool
) -> list[Entry]:
    """Merge the patch at `ending` with the branch's newer commits, and return the rebase's journal entries.

    `destination` records that the rebase step includes all of its moves. `resumes` withdraws the last ending.
    """
    assert ending.patch
    repository, baseline, tree = clone.repository, ending.patch.baseline, ending.patch.tree
    merges, by_people = [], []
    for move in unmerged(destination, run, ending):
        before, after = clone.fetch_commit(move.before), clone.fetch_commit(move.after)
        merges.append(merge_patch(repository, before, tree, after))
        tree = merges[-1].tree
        baseline = clone.fetch_commit(move.baseline) if move.baseline else baseline
        if move.baseline != after:
            by_people += repository.changed_paths(before, after)
    destination.carried[run.next_step_id("rebase")] = len(destination.moves)
    return carry_merged(run, repository, ending.step, baseline, merges, by_people, resumes)
