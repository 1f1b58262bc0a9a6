"""The workflows that end in a report and no patch: `reproduce`, `bisect` and `review`."""

from agents.evidence.counterexamples import failing_test
from agents.journal import Ending, Step
from agents.journal.submissions import Reproduction, Review
from agents.pipeline.bisecting import bisect_on_request
from agents.pipeline.stages import Stages
from agents.roles.reproducer import REPRODUCER
from agents.roles.review import REVIEW
from agents.runtime.context import RunContext
from agents.runtime.feedback_targets import Redirected


def play(ctx: RunContext, stages: Stages) -> Ending:
    """Run the reviewer or the reproducer for a read-only workflow, and return the ending with its report.

    The ending is not journalled. Raises Redirected if new feedback has arrived.
    """
    reviews = ctx.run.task.workflow == "review"
    step = stages.ask(REVIEW if reviews else REPRODUCER, stages.round.start)
    ctx.listen()
    if ctx.run.waiting:
        raise Redirected
    return _reviewed(step) if reviews else _reproduced(ctx, step)


def _reviewed(step: Step) -> Ending:
    """Build the ending of a review, whose answer is the reviewer's reasons."""
    return _ending(step, "The pull request was reviewed.", Review.model_validate(step.submission).text)


def _reproduced(ctx: RunContext, step: Step) -> Ending:
    """Run the reproducer's submitted test, and build the ending that says whether it shows the bug.

    The ending holds the test if it fails. A `bisect` run also bisects with it, and reports the result.
    """
    said, files = Reproduction.model_validate(step.submission), ctx.files_at(step.id)
    if not said.command:
        return _ending(step, "It was not reproduced.", said.summary)
    test = failing_test(ctx.environment(files.baseline), said.command, files.changes)
    found = bisect_on_request(ctx, step.id, said.command).cause if ctx.run.task.workflow == "bisect" else ""
    if isinstance(test, str):
        return _ending(step, f"It was not reproduced. {found or ctx.redact(test)}", said.summary)
    ending = _ending(step, f"It was reproduced. {found}".strip(), said.summary)
    return ending.model_copy(update={"test": test.redacted(ctx.redact)})


def _ending(step: Step, cause: str, answer: str) -> Ending:
    """Build an `answered` ending at this step, which says that nothing was changed."""
    next_step = "Nothing was changed."
    return Ending(
        outcome="answered", cause=cause, next_step=next_step, step=step.id, agent=step.agent, answer=answer
    )
