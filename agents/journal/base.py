"""The base classes of journal entries, and the model usage that several kinds of entry record."""

import time

from pydantic import BaseModel, ConfigDict, Field


class JournalModel(BaseModel):
    model_config = ConfigDict(frozen=True)


class DatedEntry(JournalModel):
    at: float = Field(default_factory=time.time)


class Usage(JournalModel):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float = 0.0
    unpriced_calls: int = 0
    """Calls to a model whose price is unknown. `cost_usd` leaves them out."""
    seconds: float = 0.0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def paid_tokens(self) -> int:
        """A token read from a provider's cache costs about a tenth of another."""
        return self.tokens - self.cached_tokens * 9 // 10

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: value + getattr(other, name) for name, value in self})
