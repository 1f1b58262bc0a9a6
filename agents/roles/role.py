"""An agent is data: a name, a prompt, its tools, and the result it submits."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from agents.journal import Message, Step
from agents.journal.submissions import Submission
from agents.model import Model
from agents.roles import handoffs
from agents.roles.prompts import render, system_prompt
from agents.runtime.context import RunContext, ToolContext
from agents.runtime.tools import Reply, Tool, tool_schema
from agents.text.hashes import short_hash
from agents.workspace.files import Files

S = TypeVar("S", bound=Submission)


@dataclass(frozen=True)
class Role(Generic[S]):
    """The definition of an agent: its prompt, its tools, and how its submission is checked."""

    name: str
    duty: str
    """One line on its job, which Self-Fix reads when it looks for the agent at fault."""
    tools: Sequence[type[Tool]]
    submit: str
    submission: type[S]
    facts: Callable[[ToolContext], dict[str, Any]]
    """What its template needs, beyond the task."""
    accept: Callable[[ToolContext, S], str | None] = lambda ctx, submission: None
    """Raises ToolError to send a submission back. It may return what it saw in checking it."""
    files: Callable[[RunContext, str | None], Files] = lambda ctx, at: ctx.files_at(at)
    """The files that it works on after a step."""
    news: Callable[[ToolContext, Step], str] | None = None
    """For an agent that judges a patch again in the same conversation: what is new since its last step."""
    sees_images: bool = False
    keeps_drafts: bool = False
    """The files that it writes are stored with its steps, and stay out of the patch."""

    @property
    def edits(self) -> bool:
        """Whether any of the agent's tools edits the patch."""
        return any(tool.edits for tool in self.tools)

    @cached_property
    def offered(self) -> dict[str, type[BaseModel]]:
        """The argument model of each tool that the agent may call, by name, with `reply` and submit.

        Shared tools come first, so that the requests of different agents begin alike.
        """
        return {tool.tool: tool for tool in self.tools} | {"reply": Reply, self.submit: self.submission}

    @cached_property
    def schemas(self) -> list[Message]:
        """The function-calling schemas of the agent's tools, as they are sent to the model."""
        return [
            tool_schema(name, kind.__doc__ or "Hand in your result.", kind)
            for name, kind in self.offered.items()
        ]

    @cached_property
    def system(self) -> str:
        """The agent's system prompt."""
        return system_prompt(self.name)

    def opening(self, ctx: ToolContext) -> str:
        """Render the agent's first user message from the task and the agent's prompt variables."""
        return render(self.name, task=handoffs.task_at(ctx), **self.facts(ctx))

    def setup(self, model: Model) -> str:
        """Hash the model, effort, system prompt and tools. A conversation continues only if this holds."""
        setup = [model.name, model.options.effort, self.system, self.schemas]
        return short_hash(json.dumps(setup), 12)
