"""Builds the entries by which a host asks something of a run. `advance` does the work."""

from collections.abc import Sequence

from agents.errors import InputError
from agents.journal import Entry, FailingCommand, Feedback, Merge, Round, Run, Step
from agents.pipeline.acceptance import asked_about
from agents.runtime.feedback_targets import AUTHOR, check_target, default_target
from agents.workspace.repository import Changes


def feedback(
    run: Run,
    author: str,
    text: str,
    target: str | None = None,
    *,
    path: str | None = None,
    line: int | None = None,
    quoted: str = "",
    images: Sequence[str] = (),
    check: FailingCommand | None = None,
) -> Feedback:
    """Build a feedback entry for the agent or step `target`, or a default one. It is not journalled.

    A bare "accept" or "yes" permits the test changes that the run has asked about. With `check` it is
    automatic. Raises InputError if the text is empty, the target is unknown, or the run is a `verify` run.
    """
    if run.task.verify:
        raise InputError("a verify run has no agent to give feedback to")
    if not text.strip():
        raise InputError("the feedback is empty")
    if target:
        check_target(run, target)
    return Feedback(
        id=f"feedback-{len(run.feedback) + 1}",
        author=author,
        text=text,
        target=target or default_target(run, path),
        patch=run.result.patch.diff if run.result and run.result.patch else "",
        quoted=quoted,
        images=list(images),
        path=path,
        line=line,
        check=check,
        automatic=check is not None,
        accepts=asked_about(run) if text.strip(" .!\n").lower() in ("accept", "yes") else [],
    )


def accept(run: Run, author: str) -> Feedback:
    """Build the feedback by which a maintainer lets the patch weaken or change existing tests.

    Raises InputError if nothing awaits acceptance.
    """
    evidence = run.evidence_at(run.result.step) if run.result else None
    awaited = evidence.weakenings if evidence and evidence.awaits_acceptance else []
    tests = [each.key for each in awaited] or asked_about(run)
    if not tests:
        raise InputError("There is nothing to accept: the patch weakens no test that awaits an answer.")
    remark = feedback(run, author, "I accept the changes to existing tests.", AUTHOR[run.task.workflow])
    return remark.model_copy(update={"accepts": tests})


def carry(
    run: Run, parent: str | None, baseline: str, changes: Changes, merge: Merge, *, resumes: bool = False
) -> list[Entry]:
    """Return the round and rebase step that put the patch at step `parent` on a new baseline.

    `changes` is the merged patch, whose conflicts the patch agent resolves later. `resumes` withdraws the
    last ending. Nothing is journalled here.
    """
    step = Step(
        id=run.next_step_id("rebase"),
        agent="rebase",
        parent=parent,
        round=run.next_round,
        baseline=baseline,
        merge=merge,
        done=True,
        changes=changes,
    )
    return [
        Round(number=run.next_round, cause="rebase", agent="rebase", start=step.id, resumes=resumes),
        step,
    ]
