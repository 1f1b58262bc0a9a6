"""The base classes of journal entries, and the model usage that several kinds of entry record."""

import time

from pydantic import BaseModel, ConfigDict, Field


class JournalModel(BaseModel):
    """The immutable base class of everything that a journal stores."""

    model_config = ConfigDict(frozen=True)


class DatedEntry(JournalModel):
    """A journal entry, with the Unix time at which it was created."""

    at: float = Field(default_factory=time.time)


class Usage(JournalModel):
    """The model calls, tokens, money and time that some work consumed."""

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
        """Input and output tokens together."""
        return self.input_tokens + self.output_tokens

    @property
    def paid_tokens(self) -> int:
        """Tokens that count against the budget. A cached token counts as a tenth, roughly its cost."""
        return self.tokens - self.cached_tokens * 9 // 10

    def __add__(self, other: "Usage") -> "Usage":
        """Add two usages field by field."""
        return Usage(**{name: value + getattr(other, name) for name, value in self})
