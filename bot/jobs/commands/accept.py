"""`accept` is a writer's consent to weakened tests. It holds only for the patch that they were shown."""

from agents import pipeline
from agents.errors import InputError
from agents.journal import Run
from agents.journal.task import VerifySubject
from agents.pipeline.acceptance import asked_about
from bot.jobs import pinned_commits, verify_runs
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext
from bot.jobs.thread_state import PullVerdict, RunRecord
from bot.lifecycle import CLOSED, find_run
from bot.store import InboxItem, RetryLater

STALE = "The patch or its base has changed since you were shown its tests, so nothing was accepted."


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Accept the weakened tests that a `verify` verdict or a run's patch is waiting on.

    If both wait, the verdict goes first and RetryLater brings the comment back for the patch. Raises
    InputError if nothing waits, or if it has changed since the comment was written.
    """
    thread, number = ctx.thread, comment.message.number
    verdict, record = thread.state.verdicts.get(number), find_run(thread.state.runs, number)
    verdict = verdict if verdict and verdict.evidence.awaits_acceptance else None
    waits = record and record.state != CLOSED and _has_asked_to_accept(thread.run(record))
    if not (verdict or waits):
        raise InputError("There is nothing to accept: no weakened test awaits an answer here.")
    result = thread.run(record).result if record and waits else None
    saw_patch = bool(result and comment.item.received >= result.at)
    if verdict and _accept_verdict(ctx, comment, verdict, take=[] if saw_patch else [comment.item]):
        if saw_patch:
            raise RetryLater(0)  # One run works at a time, so the comment is read again for the patch.
    elif record and saw_patch:
        _accept_patch(ctx, comment, record)
    else:
        again = "Read the latest one" if waits else f"Write `@{ctx.github.bot.slug} verify`"
        raise InputError(f"{STALE} {again}, and then accept that.")


def _has_asked_to_accept(run: Run) -> bool:
    """Whether the run is waiting for a writer to accept changes to existing tests."""
    return pipeline.awaits_acceptance(run) or bool(asked_about(run))


def _accept_verdict(
    ctx: JobContext, comment: AuthorizedComment, verdict: PullVerdict, take: list[InboxItem]
) -> bool:
    """Begin a verify run that reports the verdict as accepted. Returns False if the verdict is stale."""
    pull, by = pinned_commits.pull_of(ctx, comment), comment.message.sender.login
    if not pull or comment.item.received < verdict.at:
        return False
    head = ctx.clone.fetch_head(pull)
    subject = VerifySubject(base=ctx.clone.fork_point(pull.base.ref, head), branch=pull.base.ref)
    if not verdict.is_for(subject.base, head):
        return False
    marker, accepted = f"verify:{comment.key}", verdict.evidence.accepted(by)
    verify_runs.begin(ctx, take, pull, subject, head, marker, by, [comment.asker], accepted)
    return True


def _accept_patch(ctx: JobContext, comment: AuthorizedComment, record: RunRecord) -> None:
    """Resume the run with the commenter's acceptance of its changes to tests."""
    remark = pipeline.accept(ctx.thread.run(record), comment.message.sender.login)
    record.request([comment.asker.model_copy(update={"feedback": remark.id})])
    ctx.thread.resume(record, [remark], [comment.item])
