"""Limits on one request. Feedback from a person is a new request, with a new budget."""

from dataclasses import dataclass

from agents.journal import Usage


class OverBudget(Exception):
    """Raised when a request has used up its budget. The message names the limit."""


@dataclass(frozen=True)
class Limits:
    """The most money, tokens, model calls and time that one request may use."""

    dollars: float = 5
    tokens: int = 3_000_000
    steps: int = 120
    minutes: float = 60

    def check(self, spent: Usage) -> None:
        """Raise OverBudget if `spent` has reached any limit."""
        if spent.cost_usd >= self.dollars:
            raise OverBudget(f"It reached the budget's limit of ${self.dollars:g}.")
        if spent.paid_tokens >= self.tokens:
            raise OverBudget(f"It reached the budget's limit of {self.tokens:,} tokens.")
        if spent.calls >= self.steps:
            raise OverBudget(f"It reached the budget's limit of {self.steps} steps.")
        if self.seconds_left(spent) <= 0:
            raise self.out_of_time()

    def seconds_left(self, spent: Usage) -> float:
        """Return the seconds that remain of the time limit. Negative once it is exceeded."""
        return self.minutes * 60 - spent.seconds

    def out_of_time(self) -> OverBudget:
        """Return the error that reports the time limit, for the caller to raise."""
        return OverBudget(f"It reached the budget's time limit of {self.minutes:g} minutes.")
