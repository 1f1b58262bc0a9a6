"""Compares a patch with an earlier one, across any rebases and people's commits between them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from agents.journal import Run, Step
from agents.journal.endings import DroppedChange, RevisionDiff
from agents.roles import handoffs
from agents.runtime.context import RunContext
from agents.runtime.feedback_targets import holds_patch
from agents.workspace.files import Files
from agents.workspace.repository import File
from merge import merge_trees
from merge.diff import common, gaps


@dataclass(frozen=True)
class CarriedFiles:
    """An earlier step's files, merged with the rebases and commits that a later step includes."""

    tree: str
    conflicts: set[str]
    """Files that could not be merged. They are as the earlier step had them."""


def carry_files(ctx: RunContext, earlier: str, later: str | None, with_tests: bool = False) -> CarriedFiles:
    """Return the tree of step `earlier` merged across the rebases between it and step `later`.

    Files that conflict keep their earlier content, and are listed. `with_tests` also merges in what the
    reproducer has changed since.
    """
    run, repository = ctx.run, ctx.repository
    old, new = run.history(earlier), run.history(later)
    shared = len({step.id for step in old} & {step.id for step in new})
    moves: list[tuple[str | None, str | None]]
    moves = [(step.id, step.parent) for step in reversed(old[shared:]) if step.merge]
    for step in new[shared:]:
        if step.merge:
            moves.append((step.parent, step.id))
        elif with_tests and is_merge_back(step) and (aside := patch_set_aside(run, step.parent)):
            moves.append((aside.id, step.id))

    tree, conflicts = ctx.files_at(earlier).tree, set[str]()
    for before, after in moves:
        merged = merge_trees(repository.path, ctx.files_at(before).tree, tree, ctx.files_at(after).tree)
        conflicts.update(conflict.path for conflict in merged.conflicts)
        if after and (merge := run.steps[after].merge):
            conflicts.update(merge.conflicts)
        tree = repository.tree_with(merged.tree, {path: repository.read(tree, path) for path in conflicts})
    return CarriedFiles(tree, conflicts)


def is_merge_back(step: Step) -> bool:
    """Whether this step merged the patch back over the reproducer's revised test."""
    return step.agent == "patch" and step.reply is None


def patch_set_aside(run: Run, at: str | None) -> Step | None:
    """If `at` is a reproducer's step, return its latest ancestor by another agent. Otherwise None.

    That step holds the patch, which is put aside while the reproducer revises its test.
    """
    earlier = [step for step in run.history(at) if step.agent != "reproducer"]
    return earlier[-1] if earlier and run.steps[at or ""].agent == "reproducer" else None


def step_after(run: Run, step: Step, at: str | None) -> Step:
    """The child of `step` in the history of `at`."""
    return next(later for later in run.history(at) if later.parent == step.id)


def reviewed_patch(ctx: RunContext) -> str | None:
    """Return the step id of the patch that a revision replaces: the published one, else the latest."""
    return ctx.published or (ctx.run.result.step if ctx.run.result else None)


def earlier_patch(run: Run) -> str | None:
    """Return the step id of the patch that feedback is about: the delivered one, else the last try."""
    if run.result:
        return run.result.step
    for step in reversed(run.steps.values()):
        is_earlier = run.round and step.round < run.round.number
        if not is_earlier or step.agent in ("reproducer", "context"):
            continue
        if holds_patch(run, step.id) or _sent_back_with_edits(run, step):
            return step.id
    return None


def _sent_back_with_edits(run: Run, step: Step) -> bool:
    """Whether the patch agent returned the reproducer's test as mistaken, after it had edited files."""
    if not (step.submission and step.submission.get("reproducer_mistake")):
        return False
    return any(each.agent == "patch" and each.changes is not None for each in run.history(step.id))


def is_rewind(run: Run, earlier: str, at: str | None) -> bool:
    """Whether the work at `at` branched off before the patch at `earlier` was finished."""
    return handoffs.last_edit(run, earlier) not in {step.id for step in run.history(at)}


def compare(ctx: RunContext, earlier: str, at: str | None, files: Files) -> RevisionDiff:
    """Describe how `files`, which follow step `at`, differ from the patch at `earlier` and what is lost."""
    repository, before = ctx.repository, carry_files(ctx, earlier, at)
    paths = repository.changed_paths(before.tree, files.tree)
    versions = {}
    for path in paths:
        baseline = ctx.run.baseline_at(earlier) if path in before.conflicts else files.baseline
        versions[path] = [repository.read(tree, path) for tree in (baseline, before.tree, files.tree)]
    dropped = [
        change.model_copy(update={"lines": [ctx.redact(line) for line in change.lines]})
        for change in _dropped(versions)
    ]
    diff = repository.diff(before.tree, files.tree).decode(errors="replace")
    return RevisionDiff(since=earlier, paths=paths, diff=ctx.redact(diff), dropped=dropped)


def _dropped(versions: dict[str, list[File | None]]) -> Iterator[DroppedChange]:
    """Yield the changes of an earlier patch that a revision undid without moving or replacing them.

    `versions` has each file on the baseline, in the earlier patch, and in the revision.
    """
    arrived: Counter[str] = Counter()
    for _, earlier, revised in versions.values():
        arrived += Counter(map(str.strip, _lines(revised))) - Counter(map(str.strip, _lines(earlier)))
    new_files = [revised for _, earlier, revised in versions.values() if revised and not earlier]
    for path, (base, earlier, revised) in versions.items():
        if earlier == base or (revised is None and earlier in new_files):
            continue
        lines = _undone_lines(_lines(base), _lines(earlier), _lines(revised), arrived)
        was_moved = not lines and revised is None and bool(_lines(earlier))
        if lines or (revised == base and not was_moved):
            yield DroppedChange(path=path, whole_file=revised == base, lines=lines)


def _undone_lines(
    base: list[str], earlier: list[str], revised: list[str], arrived: Counter[str]
) -> list[str]:
    """Return the earlier patch's diff lines, each with its `+` or `-`, that the revision takes back.

    The lists are one file's lines in three versions. Lines in `arrived` were moved elsewhere and do not
    count. Nor do lines that give way to at least half as many new ones, since they were replaced.
    """
    kept = common(base, earlier)
    added = set(range(len(earlier))) - {position for _, position in kept}
    removed = Counter(base) - Counter(earlier)
    known = set(base) | set(earlier)
    undone = []
    for gone, come in gaps(common(earlier, revised), len(earlier), len(revised)):
        new = [revised[position] for position in come if revised[position].strip()]
        lost = [earlier[position] for position in gone if position in added]
        lost = [line for line in lost if line.strip() and not arrived[line.strip()]]
        taken_back = [f"-{line}" for line in new if removed[line]] + [f"+{line}" for line in lost]
        if len(taken_back) > 2 * sum(line not in known for line in new):
            undone += taken_back
    return undone


def _lines(file: File | None) -> list[str]:
    """Return a file's lines. Empty for a missing or binary file."""
    if not file or b"\0" in file.content:
        return []
    return file.content.decode(errors="replace").splitlines()
