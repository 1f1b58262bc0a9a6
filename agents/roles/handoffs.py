"""The work that agents hand on to each other, read from the history of a step."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TYPE_CHECKING

from agents.conventions.formatters import format_files
from agents.conventions.instructions import instructions_for
from agents.evidence import Evidence, FailingCheck, ProofSource, Reproducer, failure_of
from agents.evidence.record import PatchWarning
from agents.journal import Ending, FailingCommand, Feedback, Merge, Run, Step, Task
from agents.journal.submissions import (
    ChangeSubmission,
    ContextSubmission,
    FixSubmission,
    Reproduction,
    Review,
)
from agents.project.paths import is_test
from agents.runtime.context import RunContext, ToolContext
from agents.runtime.feedback_targets import holds_patch
from agents.workspace.files import Files
from agents.workspace.repository import Changes

if TYPE_CHECKING:
    from agents.environments import Result

EVIDENCE = "evidence"
"""The author of the remark that asks about warnings."""


@dataclass(frozen=True)
class PatchCandidate:
    """A patch as the agents that judge it see it: description, diff, evidence, review and warnings."""

    change: ChangeSubmission | None
    diff: str
    evidence: Evidence | None
    review: Review | None
    warnings: list[tuple[PatchWarning, str | None]]


def task_at(ctx: ToolContext) -> Task:
    """Return the task with the repository instructions for the files changed or suspected so far."""
    task, context = ctx.run.task, context_at(ctx.run, ctx.at)
    places = [*task.places, *(context.locations if context else ctx.run.hints[:3])]
    paths = {*ctx.files.changed_paths, *(place.path for place in places)}
    text = instructions_for(task.instruction_files, paths)
    return task.model_copy(update={"instructions": text or task.instructions})


def format_changes(ctx: ToolContext) -> None:
    """Run the repository's formatters on the files that the agent edited since the last submission."""
    files = ctx.files
    edited = set(files.repository.changed_paths(files_before_edits(ctx).tree, files.tree))
    paths = [path for path in files.changed_paths if path in edited]
    files.tree = format_files(ctx.environment, files.tree, paths)


def files_before_edits(ctx: ToolContext) -> Files:
    """Return the files as they were last submitted or merged, before the agent's current edits."""
    steps = [step.id for step in ctx.run.history(ctx.at) if step.submission or not step.reply]
    return ctx.run_context.files_at(steps[-1] if steps else None)


def last_edit(run: Run, at: str | None) -> str | None:
    """Return the id of the latest step up to `at` that is not a review, selection or diagnosis."""
    steps = (step for step in reversed(run.history(at)) if step.agent not in ("review", "select", "self-fix"))
    return next((step.id for step in steps), None)


def steps_of_round(run: Run) -> list[Step]:
    """Return the steps of the round in progress, oldest first. Empty if there is no such round."""
    return [step for step in run.steps.values() if run.round and step.round == run.round.number]


def open_remarks(run: Run) -> list[Feedback]:
    """Return the feedback that the current request or round is handling."""
    ids = {entry.id for entry in run.request() if isinstance(entry, Feedback)}
    ids.update(run.round.feedback if run.round else ())
    return [remark for remark in run.feedback if remark.id in ids]


def is_revision(run: Run) -> bool:
    """Whether a patch existed before the current round, so that its author may edit tests too."""
    this_round = {step.id for step in steps_of_round(run) if not step.merge}
    authored = (step for step in run.steps.values() if step.agent in ("patch", "solo", "rebase"))
    return any(holds_patch(run, step.id) for step in authored if step.id not in this_round)


def candidate_at(ctx: RunContext, step: str | None, context_lines: int = 3) -> PatchCandidate:
    """Collect the patch at a step with its description, diff, evidence, review and warnings."""
    run, files = ctx.run, ctx.files_at(step)
    diff = files.repository.diff(files.baseline, files.tree, f"--unified={context_lines}")
    return PatchCandidate(
        change_at(run, step),
        diff.decode(errors="replace"),
        run.evidence_at(step),
        run.review_at(step),
        run.warnings_at(step),
    )


def reproduction_at(run: Run, step: str | None) -> Reproduction | None:
    """Return the reproducer's submission at a step, with any new test command from a revision, or None."""
    reproduction = run.submitted(Reproduction, "reproducer", step)
    for later in takewhile(lambda each: each.agent != "reproducer", reversed(run.history(step))):
        if later.agent == "patch" and later.submission and (command := later.submission.get("command")):
            kept = reproduction if reproduction and reproduction.command else None
            summary = kept.summary if kept else "A revision added it."
            promises = reproduction.promises if reproduction else []
            return Reproduction(command=command, summary=summary, promises=promises)
    return reproduction


def failure_at(ctx: ToolContext) -> "Result | None":
    """Return the result of the reproducer's command without the fix, or None if it cannot be run.

    The command ran when it was submitted, so the result is normally cached.
    """
    return failure_of(ctx.environment, ctx.files.tree, reproducer_at(ctx.run, ctx.at))


def context_at(run: Run, step: str | None) -> ContextSubmission | None:
    """Return the context agent's latest submission in a step's history, or None."""
    return run.submitted(ContextSubmission, "context", step)


def change_at(run: Run, step: str | None) -> ChangeSubmission | None:
    """Return the patch or solo agent's latest submission (title, summary) in a step's history, or None."""
    return run.submitted(ChangeSubmission, "patch", step) or run.submitted(ChangeSubmission, "solo", step)


def earlier_review(run: Run, step: str | None) -> Step | None:
    """Return the latest review step from an earlier round, or None.

    A review of a patch in the history of `step` is preferred. After a rewind there may be none, and any
    review counts.
    """
    assert run.round
    reviews = [each for each in run.steps.values() if each.agent == "review" and each.submission]
    reviews = [each for each in reviews if each.round < run.round.number]
    history = {each.id for each in run.history(step)}
    related = [each for each in reviews if last_edit(run, each.id) in history]
    return next(reversed(related or reviews), None)


def without_seen_failure(evidence: Evidence, seen: Evidence | None) -> Evidence:
    """Return the evidence without its pre-patch test output, if `seen` showed that for the same tests."""
    if not seen or seen.command != evidence.command:
        return evidence
    has_other_tests = seen.tests and evidence.tests and seen.tests != evidence.tests
    return evidence if has_other_tests else evidence.model_copy(update={"before": None})


def explains_warnings(run: Run) -> bool:
    """Whether the current round only asks the author to fix or explain the evidence's warnings."""
    remarks = run.round.feedback if run.round else []
    return any(remark.author == EVIDENCE for remark in run.feedback if remark.id in remarks)


def merge_at(run: Run, step: str | None) -> Merge | None:
    """Return the merge record of the latest rebase in a step's history, or None."""
    rebase = run.last_step("rebase", step)
    return rebase.merge if rebase else None


def reproducer_at(run: Run, step: str | None) -> ProofSource:
    """Return the test command and test files that must prove the patch at a step.

    They come from the solo agent's submission, or else the reproducer's, with any tests that people changed
    on the branch. For solo, the result also says whether the tests were written before the code.
    """
    fix, last = run.submitted(FixSubmission, "solo", step), run.last_step("reproducer", step)
    submission = fix or reproduction_at(run, step)
    command = submission.command if submission else None
    own, first = list(run.changes_at(last.id if last and command else None)), True
    if fix:
        # The tests of solo's first result stand for a reproducer's. Its later edits are revisions.
        shown = {ending.step for ending in run.all(Ending) if ending.patch}
        origin = next((each.id for each in run.history(step) if each.id in shown), step)
        own = (run.submitted(FixSubmission, "solo", origin) or fix).test_paths
        first = not _edits_tests_after_code(run, origin, own)
    merges = [earlier.merge for earlier in run.history(step) if earlier.merge]
    theirs = [path for merge in merges for path in merge.by_people if is_test(path)]
    return replace(reproducer_for(run.task.check, command, [*own, *theirs]), first=first)


def _edits_tests_after_code(run: Run, step: str | None, tests: list[str]) -> bool:
    """Whether the solo agent changed any of these test files after it had changed other files.

    It may then have changed an expectation to fit what the code now does.
    """
    earlier: Changes = {}
    for each in run.history(step):
        if each.changes is not None:
            has_code = bool(earlier.keys() - set(tests)) and each.agent == "solo"
            if has_code and any(each.changes.get(path) != earlier.get(path) for path in tests):
                return True
            earlier = each.changes
    return False


def reproducer_for(check: FailingCommand | None, command: str | None, paths: Iterable[str]) -> ProofSource:
    """Wrap a command and its test files as a FailingCheck if there is a `check`, else as a Reproducer."""
    paths = tuple(dict.fromkeys(paths))
    if not check:
        return Reproducer(command, paths)
    return FailingCheck(
        command,
        paths,
        original=check.command,
        errors=tuple(check.errors),
        upgrade_base=check.upgrade_base,
    )


def reproducer_diff(ctx: ToolContext) -> str:
    """Return the diff of the reproducer's latest files against the baseline, or "" if it has not run."""
    last = ctx.run.last_step("reproducer", ctx.at)
    return ctx.run_context.files_at(last.id).diff if last else ""
