"""The gates find what is certainly wrong with a change. Each reads a `Verification` and returns a verdict."""

from collections.abc import Callable

from agents.evidence.gates.assertions import assertions
from agents.evidence.gates.checks import checks
from agents.evidence.gates.earlier_tests import earlier_tests
from agents.evidence.gates.existing_tests import existing_tests
from agents.evidence.gates.not_run import not_run
from agents.evidence.gates.reach import new_coverage, reach
from agents.evidence.gates.regression import regression
from agents.evidence.gates.soundness import soundness
from agents.evidence.verdict import Verdict
from agents.evidence.verification import Verification

Gate = Callable[[Verification], Verdict]

# These run only while the proof holds, and a fault from one of them invalidates it.
PROOF_GATES: tuple[Gate, ...] = (assertions, reach)

# In order: a gate sees the findings of those before it.
GATES: tuple[Gate, ...] = (
    new_coverage,
    soundness,
    existing_tests,
    earlier_tests,
    regression,
    not_run,
    checks,
)
