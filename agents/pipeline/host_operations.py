"""Operations for the program that hosts a run, when the code under it changes or it cannot continue."""

from collections.abc import Collection, Sequence

from agents import pipeline
from agents.journal import Entry, Journal, Merge, Run
from agents.runtime.feedback_targets import replay_round
from agents.workspace.repository import Repository
from merge import TreeMerge


def carry_merged(
    run: Run,
    repository: Repository,
    parent: str | None,
    baseline: str,
    merges: Sequence[TreeMerge],
    by_people: Collection[str],
    resumes: bool = False,
) -> list[Entry]:
    """Return the round and rebase step that put the patch at step `parent` on the commit `baseline`.

    The step has the files of the last of the `merges`, and the conflicts and notes of all. `by_people` lists
    paths that people's commits changed. `resumes` withdraws the last ending. Nothing is journalled here.
    """
    changes = repository.changes(baseline, merges[-1].tree)
    merge = Merge(
        methods={path: method for merged in merges for path, method in merged.methods.items()},
        conflicts={conflict.path: conflict.reason for merged in merges for conflict in merged.conflicts},
        notes=[note for merged in merges for note in merged.notes],
        by_people=[path for path in changes if path in by_people],
    )
    return pipeline.carry(run, parent, baseline, changes, merge, resumes=resumes)


def replay_after(run: Run, carried: list[Entry]) -> list[Entry]:
    """Return the rebase entries `carried`, then a round that handles the waiting feedback after them."""
    merged = run.after(carried)
    return [*carried, replay_round(merged, run.waiting, merged.tip)]


def same_code(run: Run, step: str | None) -> set[str | None]:
    """Return the ids of the step and its ancestors that hold the same patch, apart from clean merges.

    The set also contains None if no model ever edited a file.
    """
    steps: set[str | None] = set()
    for earlier in reversed(run.history(step)):
        steps.add(earlier.id)
        is_edit = bool(earlier.merge.conflicts) if earlier.merge else earlier.changes is not None
        if is_edit:
            return steps
    return steps | {None}


def abandon(journal: Journal, cause: str, next_step: str) -> None:
    """Fail the run and discard its waiting feedback, which would otherwise restart it only to fail again."""
    run = journal.run
    if run.waiting:
        journal.write(replay_round(run, run.waiting, run.tip if run.round else run.head))
    pipeline.fail(journal, cause, next_step)
