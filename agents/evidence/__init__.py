"""Whether a patch is proven. Code decides that, never a model.

Whatever only stores or shows evidence imports `agents.evidence.record`.
"""

from agents.evidence.gathering import gather
from agents.evidence.record import Evidence
from agents.evidence.reproducer import Reproducer, check_reproducer, failure_output
from agents.evidence.weakening import weakenings

__all__ = ["Evidence", "Reproducer", "check_reproducer", "failure_output", "gather", "weakenings"]
