"""Delivering an ending: the patch, the live comment, and an answer for everyone who is waiting for one."""

from contextlib import suppress

import structlog

from agents.journal import Ending, Run, spent
from bot import metrics, render
from bot.github.errors import MissingPermission, NotFound, Refused
from bot.jobs import publish
from bot.jobs.ci import follow_up
from bot.jobs.state import Asker, Work
from bot.jobs.turn import Turn

log = structlog.get_logger()

HOPELESS = (MissingPermission, NotFound, Refused)
"""Such as a thread that was deleted or locked. Trying again would not help."""


def deliver(turn: Turn, work: Work) -> None:
    run = turn.run_of(work)
    assert run.ending
    # With no new ending, it is `apply` that asks for the standing patch to be delivered again.
    ending = run.ending if run.ending.at != work.delivered else run.result
    assert ending
    if ending.patch:
        try:
            publish.publish(turn, work, ending)
        except publish.Moved:
            return
        if work.delivery.patch == "published":
            with suppress(*HOPELESS):
                publish.annotate(turn, work)
    with suppress(*HOPELESS):
        follow_up.delivered(turn, work, ending)
    with suppress(*HOPELESS):
        turn.show(work)
    _answer(turn, work, run, ending)
    _finish(turn, work, run, ending)


def _answer(turn: Turn, work: Work, run: Run, ending: Ending) -> None:
    pending = {remark.id for remark in run.waiting} | set(run.round.feedback if run.round else ())
    askers = [asker for asker in work.askers if asker.feedback not in pending]
    places: dict[tuple[int, int | None], Asker] = {(asker.number, asker.thread): asker for asker in askers}
    key = f"{run.id}:{work.deliveries}"
    for asker in places.values():
        with suppress(*HOPELESS):
            body = render.answer(run, ending, asker.feedback, work.delivery)
            turn.say(asker.number, body, f"{key}:{asker.thread or 0}", asker.thread)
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
    pinned = True if work.destination.pull and not work.closed else None
    turn.save(counts=counts, pinned=pinned)
    log.info("delivered", outcome=ending.outcome, patch=work.delivery.patch, cost_usd=usage.cost_usd)
