"""The reporting state: the patch, the live comment, and an answer for everyone who is waiting for one."""

import time
from contextlib import suppress

import structlog

from agents.errors import InputError
from agents.journal import Ending, Run, spent
from agents.pipeline.host_operations import same_code
from bot import render
from bot.github.errors import FINAL
from bot.jobs import pull_text, reviews, verify_runs
from bot.jobs.ci import follow_up
from bot.jobs.comments import Comments
from bot.jobs.context import JobContext
from bot.jobs.publish import BranchMoved, Publisher, fate_of
from bot.jobs.thread import Thread
from bot.jobs.thread_state import RunRecord
from bot.lifecycle import Asker, Fate, Goal
from bot.monitoring import metrics

log = structlog.get_logger()


def report(ctx: JobContext, record: RunRecord) -> None:
    """Publish a run's latest ending, answer whoever asked, and move the run out of the reporting state.

    That covers its patch, check run, live comment and replies. If the branch has moved, the patch is merged
    with it and the run goes back to work instead. It is safe to repeat after a crash.
    """
    run = ctx.thread.run(record)
    ending = ending_to_report(record, run)
    if ending.patch:
        try:
            _publish(ctx, record, run, ending)
        except BranchMoved as moved:
            record.carry()
            return ctx.thread.journal(record).write(*moved.entries)
    if record.goal == Goal.VERIFY:
        return _report_verdict(ctx, record, run, ending)
    with suppress(*FINAL):
        follow_up.report_repair(ctx.comments, record, run, ending)
    with suppress(*FINAL):
        ctx.comments.update_live(record, run)
    return _finish(ctx.thread, record, ending, _answer(ctx.comments, record, run, ending))


def ending_to_report(record: RunRecord, run: Run) -> Ending:
    """Return the run's latest ending if it is unreported, or else the ending of its current patch.

    With no new ending, it is `apply` that asks for the patch to be reported again.
    """
    ending = run.ending if run.ending and run.ending.at != record.reported_at else run.result
    assert ending
    return ending


def _report_verdict(ctx: JobContext, record: RunRecord, run: Run, ending: Ending) -> None:
    """Report a verify run: complete its check run, post its verdict, and drop its record.

    The verdict's comment answers whoever asked. Without a verdict, they get a reply that says why.
    """
    verify_runs.complete_check(ctx.comments, record, run, ending)
    answered = list(record.askers)
    if evidence := run.evidence_at(None):
        verify_runs.show(ctx, record, run, evidence)
    else:
        answered = _answer(ctx.comments, record, run, ending)
    _finish(ctx.thread, record, ending, answered)
    ctx.thread.state.runs.remove(record)  # The stored state has dropped it already.


def _publish(ctx: JobContext, record: RunRecord, run: Run, ending: Ending) -> None:
    """Publish the ending's patch, and open or update Remend's pull request if it was pushed.

    If the run is blocked or GitHub refuses, the patch is recorded as refused, with the reason.
    """
    try:
        if not record.obstacle:
            ctx.locate()
            pull = Publisher(ctx.clone, ctx.comments, record, run, ending).publish()
            if record.fate == Fate.PUSH:
                if record.own:
                    pull_text.write_description(ctx.comments, ctx.clone.repository, record, run, pull)
                if not pull:
                    ctx.thread.save(aliases=[ctx.thread.sibling(record.pull)])
                with suppress(*FINAL):
                    pull_text.annotate(ctx.comments, record, run)
            return
    except (InputError, *FINAL) as error:
        record.block(str(error))
    record.set_fate(fate_of(record, run, ending), render.as_sentence(record.obstacle))


def _answer(comments: Comments, record: RunRecord, run: Run, ending: Ending) -> list[Asker]:
    """Post a run's result for those who asked, and return the askers who are now answered.

    There is one summary, and a short reply under each review comment. A review run posts its review, and
    unasked work may post a notice. Askers whose feedback is still pending go on waiting.
    """
    pending = {remark.id for remark in run.waiting} | set(run.round.feedback if run.round else ())
    askers = [asker for asker in record.askers if asker.feedback not in pending]
    key, shown = f"{run.id}:{record.reports}", comments.publication(record, run)
    url = None if record.read_only else record.comment.url
    owed = askers
    if record.goal == Goal.REVIEW and reviews.is_submitted(run, ending):
        with suppress(*FINAL):
            is_first = reviews.post(comments, record, run, ending)
            if is_first:  # The review itself answers whoever asked for it on the pull request.
                owed = [asker for asker in askers if asker.feedback or asker.number != record.pull]
    for place, remarks, gets_summary in _places(owed, ending):
        if ending.at <= record.reported_at:
            body = render.applied(run, shown, url)
        elif gets_summary:
            body = render.answer(run, ending, remarks, shown, url)
        else:
            body = render.thread_reply(run, ending, remarks, shown)
        with suppress(*FINAL):
            posted = comments.reply(place, body, f"{key}:{place.reply_to or 0}")
            if gets_summary and record.read_only and not (record.goal == Goal.REVIEW and record.comment.url):
                record.comment.url = posted  # With no live comment, its page links to this.
    number = record.pull or record.comment.number
    if not askers and number and (notice := render.notice(run, shown, url)):
        with suppress(*FINAL):
            comments.reply(Asker(number=number), notice, key)
    return askers


def _places(askers: list[Asker], ending: Ending) -> list[tuple[Asker, list[str], bool]]:
    """Return where to reply, each place with its feedback ids and whether the summary goes there.

    Review threads come first, then the conversation, which gets the summary. If nobody asked there, the last
    thread gets it instead when it is the only one or the agent only answered.
    """
    remarks: dict[Asker, list[str]] = {}
    for asker in askers:
        here = remarks.setdefault(Asker(number=asker.number, reply_to=asker.reply_to), [])
        if asker.feedback:
            here.append(asker.feedback)
    threads = [place for place in remarks if place.reply_to]
    summaries = [place for place in remarks if not place.reply_to]
    if threads and not summaries:
        if len(threads) == 1 or ending.answer:
            summaries = [threads.pop()]
        else:
            summaries = [Asker(number=threads[0].number)]
    return [(place, remarks.get(place, []), place in summaries) for place in threads + summaries]


def _finish(thread: Thread, record: RunRecord, ending: Ending, answered: list[Asker]) -> None:
    """Move a run out of the reporting state, and store it with its metrics.

    A patch that was set aside for a rebase is then put up to be reported again.
    """
    run, aside = thread.run(record), record.set_aside
    usage, blocked = spent(run.request(ending)), record.obstacle
    worked = ending.at > record.reported_at and run.request(ending)
    counts = metrics.run_ended(ending.outcome, usage.cost_usd, usage.seconds) if worked else {}
    record.finish_report(ending.at, answered, more_work=run.busy)
    log.info("reported", outcome=ending.outcome, patch=record.fate, cost_usd=usage.cost_usd)
    if aside and ending.patch and not (record.active or blocked):
        record.bring_back(
            included=any(step.id in same_code(run, aside.step) for step in run.history(run.head))
        )
        if record.active:
            again = next(each for each in reversed(run.all(Ending)) if each.patch and each.step == aside.step)
            return thread.journal(record, counts=counts).write(again.model_copy(update={"at": time.time()}))
    return thread.save(counts=counts)
