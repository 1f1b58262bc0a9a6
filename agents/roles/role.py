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
        return any(tool.edits for tool in self.tools)

    @cached_property
    def offered(self) -> dict[str, type[BaseModel]]:
        """What agents share comes first, so that their requests begin alike."""
        return {tool.tool: tool for tool in self.tools} | {"reply": Reply, self.submit: self.submission}

    @cached_property
    def schemas(self) -> list[Message]:
        return [
            tool_schema(name, kind.__doc__ or "Hand in your result.", kind)
            for name, kind in self.offered.items()
        ]

    @cached_property
    def system(self) -> str:
        return system_prompt(self.name)

    def opening(self, ctx: ToolContext) -> str:
        return render(self.name, task=handoffs.task_at(ctx), **self.facts(ctx))

    def setup(self, model: Model) -> str:
        setup = [model.name, model.options.effort, self.system, self.schemas]
        return short_hash(json.dumps(setup), 12)
