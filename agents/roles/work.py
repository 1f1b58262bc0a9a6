"""The work that agents hand on to each other, read from the history of a step."""

from collections.abc import Iterable
from dataclasses import dataclass

from agents.code.paths import is_test
from agents.evidence import Evidence, Reproducer
from agents.journal import FailingCommand, Merge, Run
from agents.journal.submissions import Change, Context, Fix, Reproduction, Review
from agents.run_context import RunContext, ToolContext


@dataclass(frozen=True)
class PatchCandidate:
    change: Change | None
    diff: str
    evidence: Evidence | None
    review: Review | None


def candidate_at(ctx: RunContext, step: str | None) -> PatchCandidate:
    run, files = ctx.run, ctx.files_at(step)
    diff = files.repository.diff(files.baseline, files.tree, "--unified=10").decode(errors="replace")
    return PatchCandidate(change_at(run, step), diff, run.evidence_at(step), review_at(run, step))


def reproduction_at(run: Run, step: str | None) -> Reproduction | None:
    return run.submitted(Reproduction, "reproducer", step)


def context_at(run: Run, step: str | None) -> Context | None:
    return run.submitted(Context, "context", step)


def change_at(run: Run, step: str | None) -> Change | None:
    return run.submitted(Change, "patch", step) or run.submitted(Change, "solo", step)


def review_at(run: Run, step: str | None) -> Review | None:
    """The review of the latest patch. A clean rebase leaves it standing; an edit does not."""
    for earlier in reversed(run.history(step)):
        if earlier.agent == "review" and earlier.submission:
            return Review.model_validate(earlier.submission)
        if earlier.agent == "patch":
            break
    return None


def merge_at(run: Run, step: str | None) -> Merge | None:
    rebase = run.last_step("rebase", step)
    return rebase.merge if rebase else None


def reproducer_at(run: Run, step: str | None) -> Reproducer:
    """Tests that people changed on the branch count with it: they are frozen, and no fault of the patch."""
    fix, last = run.submitted(Fix, "solo", step), run.last_step("reproducer", step)
    submission = fix or reproduction_at(run, step)
    own = fix.test_paths if fix else run.changes_at(last.id if last else None)
    merges = [earlier.merge for earlier in run.history(step) if earlier.merge]
    theirs = [path for merge in merges for path in merge.by_people if is_test(path)]
    return reproducer_for(run.task.check, submission.command if submission else None, [*own, *theirs])


def reproducer_for(check: FailingCommand | None, command: str | None, paths: Iterable[str]) -> Reproducer:
    paths = tuple(dict.fromkeys(paths))
    if not check:
        return Reproducer(command, paths)
    return Reproducer(command, paths, given=True, original=check.command, errors=tuple(check.errors))


def reproducer_diff(ctx: ToolContext) -> str:
    last = ctx.run.last_step("reproducer", ctx.at)
    return ctx.run_context.files_at(last.id).diff if last else ""
