"""Bisects with the reproducer's test: on request, or during a repair in case the bug is a regression."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from agents.bisect.bisection import bisect
from agents.bisect.commits import parents_of
from agents.bisect.record import Bisection
from agents.bisect.runner import SearchLimits
from agents.errors import Cancelled
from agents.evidence import failure_of
from agents.journal.entries import BisectionEntry
from agents.roles import handoffs
from agents.runtime.context import RunContext

LIMITS = SearchLimits(seconds=600, commits=40)
MAX_TEST_SECONDS = 30
"""A slower test could not get through a search within the limit."""
UNDECIDED_WAIT, REGRESSION_WAIT = 20, 60
"""How long a repair waits for the search: while it has no good commit, and once it has one."""
_STOPPED = Bisection(outcome="limit", cause="The search was stopped when the repair ended.")


def bisect_on_request(ctx: RunContext, step: str, command: str) -> Bisection:
    """Bisect with a reproducer's test, and journal and return the result. A finished result is reused."""
    files = ctx.files_at(step)
    known = ctx.run.bisected_at(step)
    if known and (known.command, known.tree) == (command, files.tree) and known.result.outcome != "limit":
        return known.result
    limits = SearchLimits(seconds=min(SearchLimits.seconds, ctx.limits.seconds_left(ctx.run.budget_used)))
    found = bisect(ctx.environment(files.baseline), files.tree, command, limits=limits, cancel=ctx.cancel)
    found = found.redacted(ctx.redact)
    ctx.journal.write(BisectionEntry(step=step, command=command, tree=files.tree, result=found))
    return found


@contextmanager
def bisecting_beside(ctx: RunContext) -> Iterator[RunContext]:
    """Yield a context that bisects in a background thread once the repair has a failing test.

    A running search is cancelled on exit. For a pull request, a backport or a workflow other than `staged`,
    it yields `ctx` unchanged.
    """
    task = ctx.run.task
    if task.workflow != "staged" or task.diff or task.backport:  # These two know which change is in question.
        yield ctx
        return
    with ThreadPoolExecutor(1, "bisect") as pool:
        beside = _BackgroundBisections(ctx, pool)
        try:
            yield replace(ctx, listen=beside.listen, before_ending=beside.finish)
        finally:
            beside.cancel()


@dataclass
class _BisectionJob:
    """A bisection running in the background, with the events that report on it and cancel it."""

    entry: BisectionEntry
    """What to journal if the search gives no result."""
    future: Future[Bisection] = field(init=False)
    cancel: threading.Event = field(default_factory=threading.Event)
    has_good_commit: threading.Event = field(default_factory=threading.Event)
    has_held_patch: bool = False


class _BackgroundBisections:
    """Starts, awaits and journals the bisections that run during a repair.

    Only the search itself runs in the other thread. The repair's thread reads and writes the journal.
    """

    def __init__(self, ctx: RunContext, pool: ThreadPoolExecutor) -> None:
        self._ctx, self._pool = ctx, pool
        self._job: _BisectionJob | None = None
        self._considered: set[str] = set()

    def listen(self) -> None:
        """Before each model call: start or journal a bisection as needed, then take in feedback.

        The patch agent's first call waits a little for the culprit.
        """
        run = self._ctx.run
        self._start()
        last = run.steps.get(run.tip or "")
        is_patch_next = last and last.agent == "context" and last.submission is not None
        if self._job and is_patch_next and not self._job.has_held_patch:
            self._job.has_held_patch = True
            self._wait(self._job, UNDECIDED_WAIT)
        if self._job and self._job.future.done():
            self._record(self._job)
        self._ctx.listen()

    def finish(self) -> None:
        """Stop the running bisection and journal its result, after a wait if it has a good commit."""
        if job := self._job:
            self._wait(job, 0)
            job.cancel.set()
            self._record(job)

    def cancel(self) -> None:
        """Ask the running bisection, if any, to stop."""
        if self._job:
            self._job.cancel.set()

    def _start(self) -> None:
        """Start a background bisection if the reproducer has submitted a new, quick, failing test.

        Each submission is considered once. A new test cancels the search that is running for an earlier one.
        """
        ctx, run = self._ctx, self._ctx.run
        step = run.last_step("reproducer", run.tip)
        if not step or step.submission is None or step.id in self._considered:
            return
        self._considered.add(step.id)
        reproducer, files = handoffs.reproducer_at(run, step.id), ctx.files_at(step.id)
        known = self._job.entry if self._job else run.bisected_at(step.id)
        command = reproducer.command
        if not command or (known and (known.command, known.tree) == (command, files.tree)):
            return
        self.cancel()
        self._job = None
        if not parents_of(ctx.repository, files.baseline):
            return
        environment = ctx.environment(files.baseline)
        failure = failure_of(environment, files.tree, reproducer)  # It ran when it was submitted.
        if not failure or failure.seconds > MAX_TEST_SECONDS:
            return
        self._job = job = _BisectionJob(
            BisectionEntry(step=step.id, command=command, tree=files.tree, result=_STOPPED)
        )
        job.future = self._pool.submit(
            bisect,
            environment,
            files.tree,
            command,
            first_run=failure,
            limits=LIMITS,
            is_quick=True,
            on_good_commit=job.has_good_commit.set,
            cancel=job.cancel,
        )

    def _wait(self, job: _BisectionJob, undecided_seconds: float) -> None:
        """Wait for the bisection up to `undecided_seconds`, or longer once it has found a good commit.

        Raises Cancelled if the run is cancelled meanwhile.
        """
        started = time.monotonic()
        while not job.future.done():
            if self._ctx.cancel.is_set():
                raise Cancelled
            patience = REGRESSION_WAIT if job.has_good_commit.is_set() else undecided_seconds
            if time.monotonic() - started >= patience:
                return
            wait([job.future], timeout=0.2)

    def _record(self, job: _BisectionJob) -> None:
        """Wait for the bisection to end, and journal its result, cancellation or error."""
        self._job = None
        if not (error := job.future.exception()):
            result = job.future.result().redacted(self._ctx.redact)
        elif isinstance(error, Cancelled):
            result = _STOPPED
        else:  # The repair does not depend on the search.
            result = Bisection(outcome="cannot_run", cause=self._ctx.redact(f"The search failed: {error!r}"))
        self._ctx.journal.write(job.entry.model_copy(update={"result": result, "at": time.time()}))
