"""Reads a writer's request with one model call: which job it asks for, and whether a patch must wait.

The call is given the writer's own words and facts that code has established, and no other text.
"""

import threading
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field, ValidationError, field_validator

from agents.journal import Usage
from agents.model import Model
from agents.roles.prompts import render, system_prompt
from agents.runtime.tools import tool_schema

TOOL = "submit_route"
MAX_CHARACTERS = 20_000

Action = Literal[
    "change",
    "answer",
    "none",
    "plan",
    "review",
    "reproduce",
    "bisect",
    "verify",
    "rebase",
    "backport",
    "fix_ci",
    "fix_findings",
    "address_review",
    "rerun",
    "remember",
    "accept",
    "apply",
    "stop",
    "help",
]


class Route(BaseModel, frozen=True):
    """Say what the writer asks for."""

    action: Action
    hold: bool = Field(description="The writer wants no push until they have agreed to the patch.")
    branch: str | None = Field(None, description="The target branch, as written. Several: space-separated.")
    branch_is_guess: bool | None = Field(None, description="That word may not be meant as a branch.")
    lift: bool | None = Field(None, description="The writer withdraws an earlier request not to push.")
    arguments: list[str] | None = Field(
        None,
        description="fix_findings: ids, rules, paths or `all`. remember: the rule. review: any focus.",
    )
    also_change: bool | None = Field(
        None, description="For rebase: whether it also asks for an edit, other than resolving conflicts."
    )
    fixes_review: bool | None = Field(
        None, description="For a change after Remend's review: whether it asks to fix what that found."
    )

    @field_validator("action", mode="before")
    @classmethod
    def _one_spelling(cls, action: object) -> object:
        """Normalise the model's spelling of an action to lower case with underscores."""
        if not isinstance(action, str):
            return action
        return "_".join(action.lower().split()).replace("address_the_review", "address_review")


@dataclass(frozen=True)
class ThreadFacts:
    """The state of a thread, as the routing call is told it."""

    on_pull: bool = False
    own_pull: bool = False  # Remend has a pull request of its own here.
    working: bool = False
    patch_waits: bool = False
    told_to_wait: bool = False
    asked_to_accept: bool = False
    asked_question: bool = False
    last_report: Literal["review", "reproduce", "plan"] | None = None
    replies_to_remend: bool = False
    whole_review: bool = False  # The words are several comments of one review.


def ask_route(
    model: Model, words: str, facts: ThreadFacts, named: str | None, cancel: threading.Event
) -> tuple[Route | None, Usage]:
    """Ask the model which action a maintainer's comment requests. Returns the route and the usage.

    `named` is the action that the comment names itself, if any. The route is None if the reply is unusable,
    and has `hold` set if the words were too long to read whole. Raises as `Model.complete` does.
    """
    messages = [
        {"role": "system", "content": system_prompt("route")},
        {
            "role": "user",
            "content": render("route", words=words, limit=MAX_CHARACTERS, named=named, it=facts),
        },
    ]
    reply = model.complete(
        messages, [tool_schema(TOOL, Route.__doc__ or "", Route)], cancel, model.options.timeout
    )
    try:
        routes = [Route.model_validate_json(call.arguments) for call in reply.calls if call.name == TOOL]
    except ValidationError:
        return None, reply.usage
    if len(routes) != 1:
        return None, reply.usage
    if len(words) > MAX_CHARACTERS:  # The part that was cut may ask to wait.
        return routes[0].model_copy(update={"hold": True}), reply.usage
    return routes[0], reply.usage
