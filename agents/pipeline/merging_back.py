"""Feedback to the reproducer: the patch is set aside while it works, and then merged back over its tests."""

from typing import Any

from agents.evidence.change import Change
from agents.journal import Run, Step
from agents.roles import handoffs, revised_tests, revisions
from agents.runtime.context import RunContext
from merge import merge_trees


def set_patch_aside(ctx: RunContext, at: str) -> Step:
    """Journal and return a step that has the baseline's code with the current tests, without the fix."""
    files, written = ctx.files_at(at), ctx.run.last_step("reproducer", at)
    assert written
    paths = {*revised_tests.reproducer_of_revision(ctx, at, files).paths, *ctx.run.changes_at(written.id)}
    tests = Change(ctx.repository, files.baseline, files.tree).base_with_tests(paths)
    return _step_without_model(ctx, "reproducer", at, tests)


def merge_patch_back(ctx: RunContext, patched: Step, at: str) -> Step:
    """Journal and return a step that merges the set-aside patch with the revised tests at step `at`.

    The step counts as submitted if the merge is clean and the patch was complete.
    """
    aside = revisions.step_after(ctx.run, patched, at)
    trees = (ctx.files_at(step).tree for step in (aside.id, patched.id, at))
    merged = merge_trees(ctx.repository.path, *trees)
    was_finished = not patched.merge.conflicts if patched.merge else bool(patched.submission)
    submission = _resubmitted(ctx.run, at) if merged.clean and was_finished else None
    return _step_without_model(ctx, "patch", at, merged.tree, submission)


def _resubmitted(run: Run, at: str) -> dict[str, Any] | None:
    """Return the patch's last submission with a commit message for its updated tests, or None."""
    change, reproduction = handoffs.change_at(run, at), handoffs.reproduction_at(run, at)
    if not (change and reproduction):
        return None
    message = {"revision": run.task.titles.apply("Update the tests"), "revision_body": reproduction.summary}
    return change.model_dump(mode="json", exclude={"answers"}) | message


def _step_without_model(
    ctx: RunContext, agent: str, parent: str, tree: str, submission: dict[str, Any] | None = None
) -> Step:
    """Journal and return a finished step with the files of `tree`, making no model call.

    If this round already has that step, from a worker that crashed, it is reused.
    """
    run = ctx.run
    assert run.round
    for step in handoffs.steps_of_round(run):
        if (step.agent, step.parent, step.reply) == (agent, parent, None):
            return step
    baseline = run.baseline_at(parent)
    step = Step(
        id=run.next_step_id(agent),
        agent=agent,
        parent=parent,
        round=run.round.number,
        baseline=baseline,
        done=True,
        changes=ctx.repository.changes(baseline, tree),
        submission=submission,
    )
    ctx.journal.write(step)
    return step
