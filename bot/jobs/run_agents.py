"""The working state: the agents take a run to its next ending."""

from collections.abc import Callable
from dataclasses import replace

import structlog

from agents import pipeline
from agents.errors import Cancelled, InputError
from agents.journal import WorkerStop
from agents.pipeline.host_operations import abandon
from bot.github.errors import FINAL
from bot.jobs import verify_runs
from bot.jobs.authorize import Authorizer
from bot.jobs.context import JobContext
from bot.jobs.thread import Thread
from bot.jobs.thread_state import RunRecord
from bot.jobs.watcher import watching
from bot.lifecycle import WORKING, Goal


def advance(ctx: JobContext, record: RunRecord, authorize: Authorizer, dispatch: Callable[[], None]) -> None:
    """Run the agents, or a verify run's tests, until the run ends or is cancelled.

    Meanwhile a watcher looks for `stop` and updates the live comment, and `dispatch` is called between steps.
    A permanent error ends the run as failed. Cancellation raises only if the lease is lost.
    """
    structlog.contextvars.bind_contextvars(run=record.run)
    thread, journal = ctx.thread, ctx.thread.journal(record)
    try:
        with watching(ctx, authorize, record):
            if journal.run.crashes and thread.failures <= 0:
                journal.write(WorkerStop())
            if record.goal == Goal.VERIFY:
                verify_runs.advance(ctx, record)
            else:
                _run_agents(ctx, record, dispatch)
    except Cancelled:
        thread.lease.check()
    except (InputError, *FINAL) as error:
        fail(thread, record, str(error))


def _run_agents(ctx: JobContext, record: RunRecord, dispatch: Callable[[], None]) -> None:
    """Fetch the run's baselines and run its pipeline, calling `dispatch` between the steps."""
    thread, journal = ctx.thread, ctx.thread.journal(record)
    run, trusted = journal.run, not record.destination.from_fork

    def between_steps() -> None:
        """Dispatch the inbox, and raise Cancelled if that has ended the run's work."""
        dispatch()
        if record.state != WORKING:
            raise Cancelled

    # This worker's disk may be new to the run.
    for baseline in {run.task.baseline, *(step.baseline for step in run.steps.values())}:
        ctx.clone.fetch_commit(baseline)
    repository, name = ctx.clone.repository, thread.repository
    config = record.config.read_from(ctx.clone.fetch_branch(thread.state.repo.default_branch))
    with ctx.services.run_context(
        journal, repository, name, config, ctx.cancel, between_steps, trusted, ctx.fetch_submodule
    ) as run_context:
        pipeline.advance(replace(run_context, published=record.pushed.step if record.pushed else None))


def fail(thread: Thread, record: RunRecord, cause: str) -> None:
    """End the run as failed, with `cause` as the reason that users see, and discard its waiting feedback."""
    abandon(thread.journal(record), f"Remend cannot go on: {cause.rstrip('.')}.", "Fix that, and ask again.")
