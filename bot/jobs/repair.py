"""A first request on an issue or a pull request begins a run; then the run is worked on until it ends."""

import threading
from collections.abc import Callable

import structlog

from agents import pipeline
from agents.code.places import Place
from agents.errors import Cancelled, InputError
from agents.journal import Run
from agents.routing import replay_round
from bot.github.errors import HOPELESS
from bot.jobs import tasks
from bot.jobs.mail import Mail
from bot.jobs.state import Work
from bot.jobs.turn import Turn
from bot.jobs.watcher import watching
from bot.triggers.requests import Message


def prepare(turn: Turn, message: Message, request: str) -> tuple[Work, Run]:
    text = f"{message.title}\n\n{message.body}".strip()
    facts = tasks.conversation(turn, message.number, f"{message.body}\n\n{request}", message.comment_id)
    facts |= {"request": turn.redact(request), "author": message.sender.login}
    if not message.on_pull:
        work, run = tasks.for_branch(turn, message.number, text, **facts)
        work.closes = message.number
        return work, run
    places = (
        [Place(path=message.path, line=message.line, reason="the comment is on it")] if message.path else []
    )
    return tasks.for_pull(turn, turn.github.pulls.get(message.number), text, places=places, **facts)


def advance(turn: Turn, work: Work, mail: Mail, listen: Callable[[], None]) -> None:
    """Returns when the run has ended, or when the inbox holds a reason to stop it."""
    structlog.contextvars.bind_contextvars(run=work.run)
    journal, cancel = turn.journal(work), threading.Event()
    trusted = not work.destination.from_fork
    try:
        with (
            watching(turn, work, mail, cancel),
            turn.services.run_context(
                journal, turn.repository, turn.name, work.config, cancel, listen, trusted
            ) as ctx,
        ):
            # This worker's disk may be new to the run.
            for baseline in {ctx.run.task.baseline, *(step.baseline for step in ctx.run.steps.values())}:
                turn.clone.fetch_commit(baseline)
            pipeline.advance(ctx)
    except Cancelled:
        turn.lease.check()
    except (InputError, *HOPELESS) as error:
        fail(turn, work, str(error))


def fail(turn: Turn, work: Work, cause: str) -> None:
    run, journal = turn.run_of(work), turn.journal(work)
    if run.waiting:  # Or they would start the run again, only to fail in the same way.
        journal.write(replay_round(run, run.waiting, run.tip if run.round else run.head))
    pipeline.fail(journal, f"Remend cannot go on: {cause.rstrip('.')}.", "Mend that, and ask again.")
