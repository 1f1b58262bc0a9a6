"""Limits on one request. Feedback from a person is a new request, with a new budget."""

from dataclasses import dataclass

from agents.journal import Usage


class OverBudget(Exception):
    """The message names the limit."""


@dataclass(frozen=True)
class Limits:
    dollars: float = 5
    tokens: int = 3_000_000
    steps: int = 120
    minutes: float = 60

    def check(self, spent: Usage) -> None:
        if spent.cost_usd >= self.dollars:
            raise OverBudget(f"It reached the budget's limit of ${self.dollars:g}.")
        if spent.paid_tokens >= self.tokens:
            raise OverBudget(f"It reached the budget's limit of {self.tokens:,} tokens.")
        if spent.calls >= self.steps:
            raise OverBudget(f"It reached the budget's limit of {self.steps} steps.")
        if self.seconds_left(spent) <= 0:
            raise self.out_of_time()

    def seconds_left(self, spent: Usage) -> float:
        return self.minutes * 60 - spent.seconds

    def out_of_time(self) -> OverBudget:
        return OverBudget(f"It reached the budget's time limit of {self.minutes:g} minutes.")
