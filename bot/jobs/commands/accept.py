"""`accept` is a writer's leave for weakened tests. It holds only for the patch that they were shown."""

from agents import pipeline
from agents.errors import InputError
from bot.jobs import verdicts
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.context import JobContext
from bot.jobs.state import PullVerdict, RunRecord
from bot.lifecycle import CLOSED, find_run

STALE = "The patch has changed since you were shown its tests, so nothing was accepted."


def handle(ctx: JobContext, comment: AuthorizedComment) -> None:
    """Remend's own pull request may have both a verdict and a run that wait for it."""
    thread, number = ctx.thread, comment.message.number
    verdict, record = thread.state.verdicts.get(number), find_run(thread.state.runs, number)
    verdict = verdict if verdict and verdict.evidence.awaits_acceptance else None
    waits = record and record.state != CLOSED and pipeline.awaits_acceptance(thread.run(record))
    if not (verdict or waits):
        raise InputError("There is nothing to accept: no weakened test awaits an answer here.")
    accepted = bool(verdict and _accept_verdict(ctx, comment, verdict))
    accepted |= bool(record and waits and _accept_patch(ctx, comment, record))
    if not accepted:
        again = "Read the latest one" if waits else f"Write `@{ctx.github.bot.slug} verify`"
        raise InputError(f"{STALE} {again}, and then accept that.")


def _accept_verdict(ctx: JobContext, comment: AuthorizedComment, verdict: PullVerdict) -> bool:
    message = comment.message
    head = ctx.clone.fetch_head(ctx.github.pulls.get(message.number))
    if head != verdict.commit or comment.item.received < verdict.at:
        return False
    accepted = verdict.model_copy(update={"evidence": verdict.evidence.accepted(message.sender.login)})
    verdicts.show(ctx, message.number, accepted, f"verify:{comment.key}")
    return True


def _accept_patch(ctx: JobContext, comment: AuthorizedComment, record: RunRecord) -> bool:
    run = ctx.thread.run(record)
    if not run.result or comment.item.received < run.result.at:
        return False
    remark = pipeline.accept(run, comment.message.sender.login)
    record.request([comment.asker.model_copy(update={"feedback": remark.id})])
    ctx.thread.resume(record, [remark], [comment.item])
    return True
