"""Verifies a change by running tests on the trees before and after it. No model takes part.

The entry point is `gather`. Code that only stores or shows evidence imports `agents.evidence.record`.
"""

from agents.evidence.gathering import gather
from agents.evidence.proof_sources import FailingCheck, ProofSource, Reproducer
from agents.evidence.record import Evidence
from agents.evidence.reproducer import check_reproducer, failure_of

__all__ = [
    "Evidence",
    "FailingCheck",
    "ProofSource",
    "Reproducer",
    "check_reproducer",
    "failure_of",
    "gather",
]
