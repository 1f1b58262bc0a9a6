"""Reads a scripted model's replies from a YAML file."""

from pathlib import Path
from typing import Any

from agents.errors import InputError
from agents.journal import Message
from agents.text.yaml_reader import read_yaml
from bot.demo.model import AGENTS, call, says

MAX_BYTES = 1_000_000


def read_script(path: Path) -> dict[str, list[Message]]:
    """Read a YAML file of scripted replies, and return each agent's model messages, in order.

    In the file, a reply maps tools' names to their arguments. Raises InputError for an unknown agent, a
    malformed reply, or a last reply that calls neither the agent's submit tool nor `reply`.
    """
    agents = read_yaml(path.read_bytes(), str(path), MAX_BYTES)
    if not agents or not isinstance(agents, dict):
        raise InputError(f"{path} must give a list of replies for each agent, such as `patch`")
    submit_tools = {agent: tool for tool, agent in AGENTS.items()}
    script = {}
    for agent, replies in agents.items():
        if agent not in submit_tools:
            raise InputError(f"{path}: `{agent}` is not an agent. The agents are {', '.join(submit_tools)}")
        if not (replies and isinstance(replies, list) and all(map(_is_reply, replies))):
            raise InputError(
                f"{path}: `{agent}` must be a list of replies such as `- outline: {{path: a.py}}`"
            )
        # The last reply is repeated, so one that never finishes would use up the run's budget.
        if not replies[-1].keys() & {submit_tools[agent], "reply"}:
            raise InputError(f"{path}: the last reply of `{agent}` must call {submit_tools[agent]} or reply")
        script[agent] = [_message(reply) for reply in replies]
    return script


def _is_reply(value: Any) -> bool:
    """Whether a value maps one or more tools to their arguments, which may be left out."""
    if not value or not isinstance(value, dict):
        return False
    return all(isinstance(arguments, dict | None) for arguments in value.values())


def _message(reply: dict[str, Any]) -> Message:
    """Turn one reply of the file into a model's message with tool calls."""
    return says("", *(call(tool, **(arguments or {})) for tool, arguments in reply.items()))
