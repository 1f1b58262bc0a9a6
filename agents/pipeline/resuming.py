"""Resumes a run that was cut short, so that it continues as if it had never ended."""

from agents.journal import Ending, Run, Step
from agents.journal.endings import Resume
from agents.pipeline.endings import not_run


def was_cut_short(ending: Ending) -> bool:
    """Whether a stop, a limit or an error caused the ending, so that the run can be resumed.

    A failure that asks a question needs an answer instead.
    """
    if ending.interrupted or ending.outcome in ("stopped", "over_budget"):
        return True
    return ending.outcome == "failed" and not ending.question


def resume(run: Run) -> Resume:
    """Build the entry that withdraws the run's last ending, which must have cut the run short."""
    ending = run.ending
    assert ending and was_cut_short(ending)
    steps = [entry for entry in run.request(ending) if isinstance(entry, Step)]
    if not steps:
        return Resume()
    last = run.steps[steps[-1].id]
    if last.calls and all(call.result == not_run(ending.cause) for call in last.calls):
        return Resume(reopens=last.id)
    return Resume(forgives=last.id if last.misfire and ending.outcome != "stopped" else None)
