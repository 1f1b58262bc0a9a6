"""Steps and costs in a few words, as plain text."""

import json
from dataclasses import dataclass
from typing import Any

from agents.journal import ModelToolCall, Step, Usage

_MAIN_ARGUMENTS = ("name", "pattern", "command", "path", "within")
_RESULT_SIZE = 100


@dataclass(frozen=True)
class StepAction:
    """One tool call of a step, with short descriptions of it for display."""

    call: ModelToolCall

    @property
    def arguments(self) -> dict[str, Any]:
        """The call's arguments, parsed from JSON. Empty if the model did not write a valid object."""
        try:
            arguments = json.loads(self.call.arguments)
        except (ValueError, RecursionError):
            return {}
        return arguments if isinstance(arguments, dict) else {}

    @property
    def finishes(self) -> bool:
        """True if the call ends the agent's turn: `reply`, or a `submit_` tool."""
        return self.call.name == "reply" or self.call.name.startswith("submit_")

    @property
    def title(self) -> str:
        """The tool's name and main arguments, such as `read_file lexer.py:10-40`."""
        arguments = {} if self.finishes else self.arguments
        title = " ".join(
            [self.call.name, *(str(arguments[key]) for key in _MAIN_ARGUMENTS if arguments.get(key))]
        )
        start, end = arguments.get("start"), arguments.get("end")
        return f"{title}:{start or 1}-{end or ''}" if start or end else title

    @property
    def result(self) -> str:
        """The call's result in one line: the last line of a command, or a count of the lines that were read.

        For an error or any other tool it is the first line. It is "" for no output or a successful
        submission.
        """
        lines = self.call.result.strip().splitlines()
        if not lines or (self.finishes and not self.call.failed):
            return ""
        if self.call.failed or len(lines) == 1:
            return lines[0]
        if self.call.name == "run":
            return lines[-1].strip("= ")
        if self.call.name in {"read_file", "outline", "list_files"}:
            return count(len(lines), "line")
        if self.call.name == "edit_file":  # The rest shows the edited lines.
            return lines[0].rstrip(":")
        return f"{lines[0][:_RESULT_SIZE]} ({count(len(lines) - 1, 'more line')})"


def actions(step: Step) -> list[StepAction]:
    """A step's tool calls, each wrapped for display."""
    return [StepAction(call) for call in step.calls]


def thought(step: Step) -> str:
    """The provider's reasoning text for a step, if any, followed by the model's own message text."""
    reasoning = (step.reply or {}).get("reasoning_content")
    return "\n\n".join(
        part.strip() for part in (reasoning, step.thought) if isinstance(part, str) and part.strip()
    )


def gist(step: Step) -> str:
    """What a step did: its merge, or else its tool calls, or else the model's text."""
    if step.merge and step.merge.conflicts:
        return f"Met a conflict in {', '.join(step.merge.conflicts)}"
    if step.merge:
        return "Carried the patch onto the moved code"
    return (
        ", ".join(action.title for action in actions(step))
        or thought(step)
        or ("No tool call" if step.reply else "No model call")
    )


def count(number: int, noun: str) -> str:
    """A number with its noun in the singular or plural, such as `1 file` or `1,200 files`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    """Format seconds as `42 s` or `3 min 5 s`."""
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def price(usage: Usage) -> str:
    """Format the cost of model calls in dollars, saying so if some or all of them have no known price."""
    if usage.unpriced_calls:
        return "Price unknown" if usage.unpriced_calls >= usage.calls else f"At least ${usage.cost_usd:.2f}"
    return f"${usage.cost_usd:.2f}" if usage.cost_usd >= 0.005 or not usage.cost_usd else "Under $0.01"


def cost(usage: Usage) -> str:
    """Sum up model usage in one line: the price, calls, tokens and time."""
    if not usage.calls:
        return "No model calls"
    parts = [price(usage), count(usage.calls, "model call"), count(usage.tokens, "token")]
    return " · ".join([*parts, duration(usage.seconds)] if usage.seconds >= 1 else parts)
