"""Resumes a run that was cut short, so that it continues as if it had never ended."""

from agents.journal import Run, Step
from agents.journal.endings import Resume, was_cut_short
from agents.pipeline.endings import not_run


def resume(run: Run) -> Resume:
    """Build the entry that withdraws the run's last ending, which must have cut the run short.

    If the ending kept the last step's tool calls from running, the entry reopens that step. Otherwise it may
    reset the count of unusable replies.
    """
    ending = run.ending
    assert ending and was_cut_short(ending)
    steps = [entry for entry in run.request(ending) if isinstance(entry, Step)]
    if not steps:
        return Resume()
    last = run.steps[steps[-1].id]
    if last.calls and all(call.result == not_run(ending.cause) for call in last.calls):
        return Resume(reopens=last.id)
    return Resume(forgives=last.id if last.misfire and ending.outcome != "stopped" else None)
