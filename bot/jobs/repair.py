"""A first request on an issue or a pull request begins a run; then the run is worked on until it ends."""

import threading
from collections.abc import Callable

import structlog

from agents import pipeline
from agents.code.places import Place
from agents.errors import Cancelled, InputError
from agents.journal import Run
from bot.github.errors import MissingPermission, NotFound, Refused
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
    """Returns when the run has ended, or when a `stop` is waiting in the inbox."""
    structlog.contextvars.bind_contextvars(run=work.run)
    journal, cancel = turn.journal(work), threading.Event()
    trusted = not work.destination.from_fork
    try:
        with (
            watching(turn, work, mail, cancel),
            turn.workshop.bench(
                journal, turn.repository, turn.name, work.config, cancel, listen, trusted
            ) as bench,
        ):
            # This worker's disk may be new to the run.
            for baseline in {bench.run.task.baseline, *(step.baseline for step in bench.run.steps.values())}:
                turn.clone.fetch_commit(baseline)
            pipeline.advance(bench)
    except Cancelled:
        turn.lease.check()
    except (InputError, MissingPermission, NotFound, Refused) as error:
        pipeline.fail(journal, f"Remend cannot go on: {error}.", "Mend that, and ask again.")
