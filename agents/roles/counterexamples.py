"""Takes a reviewer's failing tests to Self-Fix, and into the patch once they pass."""

from agents.errors import ToolError
from agents.evidence.counterexamples import passes_on
from agents.evidence.record import FailingTest, clip
from agents.journal import Run, Step
from agents.journal.submissions import Concern, Review
from agents.reports.runner_output import failures_only
from agents.roles import earlier_work, handoffs
from agents.roles.prompts import render
from agents.runtime.context import ToolContext
from merge import merge_trees

STILL_FAILS = "Not submitted yet: a test of the reviewer's still fails."


def describe_findings(run: Run, at: str | None) -> str:
    """Render the findings of a rejecting review for the agent that must fix them, or "" if there is none."""
    review = run.review_at(at)
    return render("findings", concerns=review.concerns) if review and not review.approves else ""


def shown_in(review: Step | None) -> list[tuple[Concern, FailingTest]]:
    """Return the review step's concerns that have a failing test, each paired with that test."""
    concerns = Review.model_validate(review.submission).concerns if review else []
    return [(concern, concern.test) for concern in concerns if concern.test]


def with_test(ctx: ToolContext, review: Step, test: FailingTest) -> str:
    """Return the tree of the current files with a review's test merged in, or unchanged on a conflict."""
    repository, reviewed = ctx.files.repository, ctx.run_context.files_at(review.id).tree
    merged = merge_trees(
        repository.path, reviewed, ctx.files.tree, repository.tree_with(reviewed, test.files)
    )
    return merged.tree if merged.clean else ctx.files.tree


def add_to_patch(ctx: ToolContext) -> None:
    """Add the last review's failing tests to the patch if they pass now.

    If one still fails, raises ToolError to send the patch back, but only once in a round.
    """
    if not (review := handoffs.earlier_review(ctx.run, ctx.at)):
        return
    failures = []
    for _, test in shown_in(review):
        tree = with_test(ctx, review, test)
        passes = passes_on(ctx.environment, tree, test.command)
        if passes:
            ctx.files.adopt(tree)
        elif passes is False:
            output = ctx.environment.results.observe(tree, test.command).output
            failures.append(f"$ {test.command}\n{clip(failures_only(output))}")
    if failures and not earlier_work.was_told(ctx, STILL_FAILS):
        advice = (
            "Fix that. If the test is mistaken or was overruled, say so in your summary and submit again."
        )
        raise ToolError("\n\n".join([STILL_FAILS, *failures, advice]))
