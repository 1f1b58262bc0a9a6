"""The `verify` workflow: a run that computes the evidence for anyone's change, and calls no model."""

from agents.evidence import Evidence
from agents.journal import Ending, Entry, EvidenceEntry, Round, Run, Task


def new_run(task: Task) -> Run:
    """Create a verify run whose only round has started. Writing the entries of `conclude` ends it."""
    return Run(task).after([Round(number=1, cause="task", agent="evidence")])


def conclude(evidence: Evidence, seconds: float = 0.0) -> list[Entry]:
    """The entries that end a verify run with this evidence."""
    next_step = "Nothing was changed."
    if evidence.awaits_acceptance:
        next_step = "Answer `accept` if the existing tests may change in this way."
    elif evidence.outcome == "unverified":
        next_step = "Fix this, then ask for `verify` again."
    ending = Ending(
        outcome=evidence.outcome, cause=evidence.cause, next_step=next_step, step=None, agent="evidence"
    )
    return [EvidenceEntry(step=None, evidence=evidence, seconds=seconds), ending]
