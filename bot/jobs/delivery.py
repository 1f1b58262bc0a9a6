"""Delivering an ending: the patch, the live comment, and an answer for everyone who is waiting for one."""

from contextlib import suppress

import structlog

from agents.journal import Ending, Run, spent
from bot import metrics, render
from bot.github.errors import HOPELESS
from bot.jobs import publish, pull_text
from bot.jobs.ci import follow_up
from bot.jobs.state import Work
from bot.jobs.turn import Turn

log = structlog.get_logger()


def deliver(turn: Turn, work: Work, obstacle: str = "") -> None:
    """With an `obstacle`, the patch is only shown."""
    run = turn.run_of(work)
    assert run.ending
    # With no new ending, it is `apply` that asks for the standing patch to be delivered again.
    ending = run.ending if run.ending.at != work.delivered else run.result
    assert ending
    if ending.patch and obstacle:
        publish.refuse(work, obstacle)
    elif ending.patch:
        try:
            publish.publish(turn, work, ending)
        except publish.Moved:
            return
        if work.delivery.patch == "published":
            with suppress(*HOPELESS):
                pull_text.annotate(turn, work)
    with suppress(*HOPELESS):
        follow_up.delivered(turn, work, ending)
    with suppress(*HOPELESS):
        turn.show(work)
    _answer(turn, work, run, ending)
    _finish(turn, work, run, ending)


def _answer(turn: Turn, work: Work, run: Run, ending: Ending) -> None:
    pending = {remark.id for remark in run.waiting} | set(run.round.feedback if run.round else ())
    askers = [asker for asker in work.askers if asker.feedback not in pending]
    key = f"{run.id}:{work.deliveries}"
    for place in dict.fromkeys((asker.number, asker.thread) for asker in askers):
        remarks = [each.feedback for each in askers if each.feedback and (each.number, each.thread) == place]
        body = render.answer(run, ending, remarks, work.delivery, work.comment_url)
        if ending.at <= work.delivered:
            body = render.applied(run, work.delivery, work.comment_url)
        with suppress(*HOPELESS):
            turn.say(place[0], body, f"{key}:{place[1] or 0}", place[1])
    number = work.destination.pull or work.number
    if not askers and number and (notice := render.notice(run, work.delivery, work.comment_url)):
        with suppress(*HOPELESS):
            turn.say(number, notice, key)
    work.askers = [asker for asker in work.askers if asker not in askers]


def _finish(turn: Turn, work: Work, run: Run, ending: Ending) -> None:
    usage = spent(run.request(ending))
    counts = (
        metrics.run_ended(ending.outcome, usage.cost_usd, usage.seconds) if ending.at > work.delivered else {}
    )
    work.due, work.released, work.delivered = False, None, max(ending.at, work.delivered)
    work.deliveries += 1
    turn.save(counts=counts, pinned=turn.state.pinned)
    log.info("delivered", outcome=ending.outcome, patch=work.delivery.patch, cost_usd=usage.cost_usd)
