"""What a host needs of the pipeline when the code under a run moves, or the run cannot go on."""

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
    """The entries that go on from the last of `merges`, each of which builds on the one before."""
    changes = repository.changes(baseline, merges[-1].tree)
    merge = Merge(
        methods={path: method for merged in merges for path, method in merged.methods.items()},
        conflicts={conflict.path: conflict.reason for merged in merges for conflict in merged.conflicts},
        notes=[note for merged in merges for note in merged.notes],
        by_people=[path for path in changes if path in by_people],
    )
    return pipeline.carry(run, parent, baseline, changes, merge, resumes=resumes)


def replay_after(run: Run, carried: list[Entry]) -> list[Entry]:
    """`carried`, then a round that takes up the waiting feedback from the merged files."""
    merged = run.after(carried)
    return [*carried, replay_round(merged, run.waiting, merged.tip)]


def same_code(run: Run, step: str | None) -> set[str | None]:
    """The steps whose files this one has, but for clean merges. And None, if no model ever edited."""
    steps: set[str | None] = set()
    for earlier in reversed(run.history(step)):
        steps.add(earlier.id)
        if earlier.merge.conflicts if earlier.merge else earlier.changes is not None:
            return steps
    return steps | {None}


def abandon(journal: Journal, cause: str, next_step: str) -> None:
    """Fail the run. Feedback that waits goes with it, or it would start the run again, to fail as before."""
    run = journal.run
    if run.waiting:
        journal.write(replay_round(run, run.waiting, run.tip if run.round else run.head))
    pipeline.fail(journal, cause, next_step)
