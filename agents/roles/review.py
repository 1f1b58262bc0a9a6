"""The reviewer, of a repair's patch and of anyone's pull request alike."""

import re
from dataclasses import replace
from typing import Any

from agents.errors import ToolError
from agents.evidence.counterexamples import passes_on
from agents.journal import Step
from agents.journal.endings import DroppedChange
from agents.journal.promises import status_of
from agents.journal.submissions import Review
from agents.roles import counterexamples, handoffs, preloaded_code, revisions
from agents.roles.concerns import check_concerns
from agents.roles.promise_checks import check_promises, standing_promises
from agents.roles.prompts import render
from agents.roles.review_tools import EditTest, RunOnBoth, RunOnNew, WriteTest
from agents.roles.review_trees import ReviewTrees
from agents.roles.role import Role
from agents.runtime.context import RunContext, ToolContext
from agents.runtime.tools import READ
from agents.workspace.files import Files
from agents.workspace.repository import Changes

SENT_BACK = "Correct these, or withdraw them, and submit again."
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")


def files(ctx: RunContext, at: str | None) -> Files:
    """Return the code under review at step `at`, with the files that the reviewer wrote on top.

    A new review starts with the previous review's files, except those whose paths the patch has changed
    since.
    """
    files, drafts = ctx.files_at(at), ctx.run.drafts_at(at)
    if drafts is None and (earlier := handoffs.earlier_review(ctx.run, at)):
        written: Changes = {}
        for _, test in counterexamples.shown_in(earlier):
            written |= test.files
        written |= ctx.run.drafts_at(earlier.id) or {}
        # A draft of a file that has changed since would hide that change.
        changed = ctx.repository.changed_paths(ctx.files_at(earlier.id).tree, files.tree)
        drafts = {path: file for path, file in written.items() if path not in changed}
    files.tree = ctx.repository.tree_with(files.tree, drafts or {})
    return files


def facts(ctx: ToolContext) -> dict[str, Any]:
    """Return the reviewer's prompt variables: the numbered diff, evidence, promises and changed source."""
    trees, pull = ReviewTrees.of(ctx), ctx.run.task.review
    if pull:
        warnings = [(warning, None) for warning in pull.evidence.warnings]
        candidate = handoffs.PatchCandidate(None, pull.diff, pull.evidence, None, list(warnings))
    else:
        candidate = handoffs.candidate_at(ctx.run_context, ctx.at)
    return _progress(trees) | {
        "pull": pull,
        "old": trees.old,
        "reproduction": handoffs.reproduction_at(ctx.run, ctx.at),
        "context": handoffs.context_at(ctx.run, ctx.at),
        "candidate": replace(candidate, diff=""),
        "diff": numbered(candidate.diff),
        "by_people": _peoples_commits(ctx, since=None),
        "sources": preloaded_code.changed(ctx, trees.old),
        "environment": ctx.environment.describe(),
    }


def news(ctx: ToolContext, last: Step) -> str:
    """Render the prompt that tells the reviewer how the patch changed since step `last`, or "" if not."""
    run, trees = ctx.run, ReviewTrees.of(ctx)
    if handoffs.last_edit(run, last.id) == handoffs.last_edit(run, ctx.at):
        return ""
    seen, patch = ctx.run_context.files_at(last.id), ctx.run_context.files_at(ctx.at)
    evidence = handoffs.without_seen_failure(trees.evidence, run.evidence_at(last.id))
    moved = run.last_step("rebase", last.id) != run.last_step("rebase", ctx.at)
    # The revision's diff leaves out others' commits, so after those the changed functions are shown again.
    differing = set(trees.repository.changed_paths(seen.tree, patch.tree))
    unseen = differing.intersection(patch.changed_paths).difference([] if moved else seen.changed_paths)
    reproduction = handoffs.reproduction_at(run, ctx.at)
    return render(
        "review_again",
        **_progress(trees),
        revised=revisions.compare(ctx.run_context, last.id, ctx.at, patch),
        moved=moved,
        by_people=_peoples_commits(ctx, since=last.id),
        sources=preloaded_code.changed_functions(ctx, unseen, trees.old).texts,
        reproduction=reproduction if reproduction != handoffs.reproduction_at(run, last.id) else None,
        candidate=replace(handoffs.candidate_at(ctx.run_context, ctx.at), diff="", evidence=evidence),
    )


def accept(ctx: ToolContext, review: Review) -> None:
    """Run the tests behind a review's concerns and promises, and update `review` with the results.

    If claims do not hold, it raises ToolError, but only once in a round. After that they are kept as
    unproven.
    """
    trees = ReviewTrees.of(ctx)
    problems = check_concerns(trees, review) + check_promises(trees, review)
    steps = [step for step in handoffs.steps_of_round(ctx.run) if step in ctx.run.history(ctx.at)]
    was_sent_back = any(call.failed and SENT_BACK in call.result for step in steps for call in step.calls)
    if problems and not was_sent_back:
        raise ToolError("\n\n".join([*problems, SENT_BACK]))


def numbered(diff: str) -> str:
    """Prefix each added or context line of a diff with its new line number, which models miscount."""
    rows, number = [], 0
    for row in diff.split("\n"):
        if row.startswith(("diff --git", "@@")):
            number = int(hunk[1]) if (hunk := _HUNK.match(row)) else 0
        elif number and row.startswith(("+", " ")):
            row, number = f"{number} {row}", number + 1
        rows.append(row)
    return "\n".join(rows)


def _progress(trees: ReviewTrees) -> dict[str, Any]:
    """Return prompt variables on the promises, the reviewer's files and tests, and dropped changes.

    The reviewer's earlier tests are run again here, so that it need not run them.
    """
    ctx, retried = trees.ctx, []
    if earlier := handoffs.earlier_review(ctx.run, ctx.at):
        for concern, test in counterexamples.shown_in(earlier):
            tree = counterexamples.with_test(ctx, earlier, test)
            retried.append((concern, passes_on(ctx.environment, tree, test.command)))
    return {
        "promises": [status_of(check, trees.evidence) for check in standing_promises(trees)],
        "drafts": list(trees.drafts.files),
        "retried": retried,
        "dropped": _dropped(ctx),
    }


def _dropped(ctx: ToolContext) -> list[DroppedChange]:
    """Return the parts of the previously delivered patch that the current revision no longer has."""
    earlier, patch = revisions.reviewed_patch(ctx.run_context), ctx.run_context.files_at(ctx.at)
    return revisions.compare(ctx.run_context, earlier, ctx.at, patch).dropped if earlier else []


def _peoples_commits(ctx: ToolContext, since: str | None) -> str:
    """Return the diff of what other people's commits changed after step `since`.

    It covers their commits on the branch, and changes to the patch's files that a rebase brought in.
    """
    repository, diffs = ctx.files.repository, []
    known = {step.id for step in ctx.run.history(since)}
    for step in ctx.run.history(ctx.at):
        if step.merge and step.parent and step.id not in known:
            before, after = (ctx.run_context.files_at(each) for each in (step.parent, step.id))
            paths = {*step.merge.by_people, *before.changed_paths}
            theirs = repository.tree_with(
                before.tree, {path: repository.read(after.tree, path) for path in paths}
            )
            diffs.append(repository.diff(before.tree, theirs).decode(errors="replace"))
    return "".join(diffs)


REVIEW = Role(
    name="review",
    duty="judges the patch and the test. It is at fault only if it rejects for a defect that is not there.",
    tools=(*READ, EditTest, WriteTest, RunOnNew, RunOnBoth),
    submit="submit_review",
    submission=Review,
    facts=facts,
    accept=accept,
    files=files,
    news=news,
    keeps_drafts=True,
    sees_images=True,
)
