"""Carrying a patch over whatever others have done to the code since its baseline.

Each such move is remembered as two commits. A patch, however old the step that it was replayed from,
is merged with just the moves that it lacks. So people's commits stay, and edits that it dropped do not.
"""

from collections.abc import Sequence

from agents import pipeline
from agents.journal import Ending, Entry, Merge, Run
from bot.jobs import tasks
from bot.jobs.state import Move, Work
from bot.jobs.turn import Turn
from merge import TreeMerge, merge_trees


def notice(turn: Turn, work: Work, tip: str, on_base: bool) -> None:
    """Remember that the destination is now at `tip`. Until a pull request is opened, that is `on_base`."""
    if tip == work.head:
        return
    destination = work.destination
    if work.rebasing:
        baseline = None
    elif destination.own and not on_base:
        baseline = tasks.fork_point(turn, destination.base, tip)
    else:
        # Once the branch has the patch, its head can no longer show the test failing.
        baseline = None if work.published else tip
    work.moves.append(Move(before=work.head, after=tip, baseline=baseline))
    work.head = tip


def lacking(run: Run, work: Work, ending: Ending) -> list[Move]:
    rebase = run.last_step("rebase", ending.step)
    return work.moves[work.carried[rebase.id] if rebase else 0 :]


def carry_over(turn: Turn, work: Work, ending: Ending, moves: Sequence[Move], resumes: bool) -> list[Entry]:
    assert ending.patch
    run, repository = turn.run_of(work), turn.repository
    baseline, tree = ending.patch.baseline, ending.patch.tree
    merges, by_people = [], []
    for move in moves:
        before, after = turn.clone.fetch_commit(move.before), turn.clone.fetch_commit(move.after)
        merges.append(merge_trees(repository.path, before, tree, after))
        tree = merges[-1].tree
        baseline = turn.clone.fetch_commit(move.baseline) if move.baseline else baseline
        if move.baseline != after:
            by_people += repository.changed_paths(before, after)
    return rebase_entries(turn, work, run, ending.step, baseline, merges, by_people, resumes)


def rebase_entries(
    turn: Turn,
    work: Work,
    run: Run,
    parent: str | None,
    baseline: str,
    merges: Sequence[TreeMerge],
    by_people: Sequence[str],
    resumes: bool = False,
) -> list[Entry]:
    """The journal's entries for the last of `merges`, which has all the moves so far."""
    changes = turn.repository.changes(baseline, merges[-1].tree)
    merge = Merge(
        methods={path: method for merged in merges for path, method in merged.methods.items()},
        conflicts={conflict.path: conflict.reason for merged in merges for conflict in merged.conflicts},
        notes=[note for merged in merges for note in merged.notes],
        by_people=[path for path in changes if path in by_people],
    )
    work.carried[run.next_step_id("rebase")] = len(work.moves)
    return pipeline.carry(run, parent, baseline, changes, merge, resumes=resumes)
