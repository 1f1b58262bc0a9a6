"""Whether a patch is proven. Code decides that, never a model."""

from agents.evidence.record import Evidence

__all__ = ["Evidence"]
