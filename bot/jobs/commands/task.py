"""A request in a person's own words. It begins a repair, or is feedback on the run that it is about."""

from dataclasses import replace

from agents.code.places import Place
from agents.journal import Run, Task
from agents.journal.submissions import Concern
from bot import render
from bot.jobs import base_branches, failing_tests, pinned_commits, reviews, tasks
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext
from bot.jobs.feedback import add_feedback, give_feedback
from bot.jobs.remarks import read_remarks
from bot.jobs.thread_state import RunRecord
from bot.lifecycle import Goal

ONLY_ASKS = ("answer", "plan")


def begin_repair(ctx: JobContext, comment: AuthorizedComment, earlier: RunRecord | None = None) -> None:
    """Create and store a repair run for a comment, with its review comments as feedback.

    `earlier` is the review or reproduction whose findings the repair starts from. For `plan` the run stops at
    a plan. For that or a question, any patch waits for `apply`.
    """
    message, seen, command = comment.message, ctx.thread.state.seen, comment.message.command
    words = f"{command.target}: {command.text}" if command.name == "steer" else command.text
    own, *remarks = read_remarks(ctx.github, comment, None, seen)
    if own.reply_to:
        remarks.insert(0, replace(own, target=None, text=words or "Do as this thread asks."))
    places = (
        [Place(path=message.path, line=message.line, reason="the comment is on it")] if message.path else []
    )
    pull = pinned_commits.open_pull(ctx, comment) if message.on_pull else None
    base = None if pull else base_branches.named_base(ctx.clone, comment.route)
    if earlier and not (pull or base):
        base = earlier.destination.base
    record, run = tasks.run_for(ctx, comment, pull, message.subject, base=base, words=words, places=places)
    if earlier:
        run = Run(_with_findings(ctx, comment, earlier, run.task))
    if comment.route.action == "plan":
        run, record.planning = Run(run.task.model_copy(update={"plan_first": True})), True
    record.text.closes = None if pull else message.number
    record.tentative = comment.route.action in ONLY_ASKS
    add_feedback(record, run, message.number, remarks, ctx.redact)
    seen += {comment.key, *(remark.key for remark in remarks)}
    ctx.thread.begin(record, run, comment.item)


def continue_run(ctx: JobContext, comment: AuthorizedComment, record: RunRecord) -> None:
    """Give the comment to an existing run as feedback, and update whether its patch is tentative.

    A question to an idle run makes its next patch wait for `apply`. It does not hold back a change that is
    under way.
    """
    was_tentative = record.tentative
    if comment.route.action in ONLY_ASKS:
        record.tentative = was_tentative or not record.active
    elif comment.message.command.text or comment.message.review_id:  # A bare mention only says to go on.
        record.tentative = False
    try:
        give_feedback(ctx, record, comment)
    finally:
        if comment.item.id not in ctx.thread.taken:
            record.tentative = was_tentative


def _with_findings(ctx: JobContext, comment: AuthorizedComment, earlier: RunRecord, task: Task) -> Task:
    """Return the task with the failing test and concerns of an `earlier` reproduction or review."""
    if earlier.goal == Goal.REPRODUCE:
        test = failing_tests.from_reproduction(ctx.clone, ctx.thread.run(earlier), task.baseline)
    else:
        concerns = _concerns(ctx, comment, ctx.thread.run(earlier))
        found = "".join(f"\n- {each.path}:{each.line}: {each.text}" for each in concerns)
        discussion = f"{task.discussion}\n\nRemend's review found:{found}".strip()
        task = task.model_copy(update={"discussion": discussion}) if concerns else task
        test = failing_tests.from_concerns(ctx.clone, concerns, task.baseline)
    # The solo agent has no reproducer's step to start from.
    return task.model_copy(update={"test": test, "workflow": "staged"}) if test else task


def _concerns(ctx: JobContext, comment: AuthorizedComment, review: Run) -> list[Concern]:
    """Return the review's concern that the comment replies to, or else all of its open bugs."""
    message = comment.message
    if not comment.note:
        return [each for each in reviews.standing_concerns(review) if each.kind == "bug"]
    posted = (each for each in ctx.github.reviews.comments(message.number) if each.id == message.in_reply_to)
    numbers = [render.concern_of(each.body) for each in posted]
    concerns = failing_tests.concerns_at(review, comment.note[1])
    return [each for at, each in enumerate(concerns) if at in numbers]
