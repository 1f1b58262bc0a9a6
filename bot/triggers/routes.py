"""Turns a comment's words into a route: the action asked for. A model proposes it, within limits set here."""

import re
import threading
from collections.abc import Callable, Sequence

from pydantic import BaseModel

from agents.errors import InputError
from agents.journal import Usage
from agents.model import Model, ModelError
from agents.roles.route import Route, ThreadFacts, ask_route
from bot.triggers.commands import VERBS, Command, words_of
from bot.triggers.markdown import request_words

FREE_TEXT = ("task", "steer")
MAY_PUSH = {
    "change",
    "address_review",
    "rebase",
    "backport",
    "fix_ci",
    "fix_findings",
    "remember",
    "accept",
    "apply",
}

_BARE_FIX = re.compile(r"(?:fix(?: this)?)?[.! ]*", re.I)


class RoutingResult(BaseModel, frozen=True):
    """The result of a routing call. It is stored, so that no request is paid for twice."""

    route: Route
    failure: str = ""  # Why the words could not be read. The route then pushes nothing.


def own_route(command: Command) -> Route:
    """Return a command's route without a model: its named action, `change` for free text, or `none`."""
    return Route.model_validate({"action": _named_action(command) or _default_action(command), "hold": False})


def words_to_read(commands: Sequence[Command]) -> str:
    """Return the prose that the routing model must read in a comment, or in a review's comments.

    It is empty if no model is needed, as for a bare command or "fix this".
    """
    texts, needs_model = [], False
    for command in commands:
        if command.routed or command.name == "stop" or not (command.name in FREE_TEXT or command.has_prose):
            continue
        if words := request_words(command.text):
            texts.append(words)
            needs_model = needs_model or not _BARE_FIX.fullmatch(words)
    return "\n\n---\n\n".join(texts) if needs_model else ""


def read_request(
    model: Callable[[], Model], command: Command, words: str, facts: ThreadFacts, cancel: threading.Event
) -> tuple[RoutingResult, Usage]:
    """Ask the routing model what `words` request, and return the route and the model's usage.

    If that fails, the result names the failure and has a route that pushes nothing. `model` may raise
    InputError, when none is set.
    """
    named = None if facts.whole_review else _named_action(command)
    usage = Usage()
    try:
        route, usage = ask_route(model(), words, facts, named, cancel)
        failure = "the model's reply named no valid route"
    except (InputError, ModelError) as error:
        route, failure = None, str(error).rstrip(".")
    except TimeoutError:
        route, failure = None, "the model did not reply in time"
    if route:
        return RoutingResult(route=_within_bounds(route, command, named, facts)), usage
    safe = own_route(command) if named and named not in MAY_PUSH else Route(action="none", hold=False)
    return RoutingResult(route=safe, failure=failure), usage


def command_for(command: Command, route: Route) -> Command:
    """Return the command renamed to the route's action, with any arguments that the model found.

    It is unchanged if the action is not a named command or is `apply`, or if the writer wrote just that
    command.
    """
    if route.action not in VERBS or (command.name == route.action and not command.has_prose):
        return command
    if route.action == "apply":  # Only the writer can name it.
        return command
    selectors, remark = command.selectors, command.remark
    if route.action == "backport":
        selectors = words_of(route.branch or "") or tuple(route.arguments or ()) or selectors
    elif route.action == "fix_findings":
        selectors = tuple(route.arguments or ()) or selectors
    elif route.action == "remember" and not remark:
        remark = " ".join(route.arguments or ()) or request_words(command.text)
    elif route.action == "review":
        remark = remark or " ".join(route.arguments or ())
    return command.model_copy(update={"name": route.action, "selectors": selectors, "remark": remark})


def _named_action(command: Command) -> str | None:
    """Return the action that a command names, `change` for a `steer`, or None for anything else."""
    if command.name == "steer":
        return "change"
    return command.name if command.name in VERBS else None


def _default_action(command: Command) -> str:
    """Return the action for a command that names none: `change` for free text, otherwise `none`."""
    return "change" if command.name == "task" else "none"


def _within_bounds(route: Route, command: Command, named: str | None, facts: ThreadFacts) -> Route:
    """Return the model's route, corrected where it exceeds what the model may decide.

    The action that the writer `named` wins, a whole review is only ever feedback, and `accept` counts only as
    an answer to Remend's question. A missing `also_change` is inferred, and `hold` cancels `lift`.
    """
    action, also_change = named or route.action, route.also_change
    if facts.whole_review and action not in ("change", "none"):
        action = "change" if action == "address_review" else "answer"
    elif action == "accept" and not (named or facts.asked_to_accept):
        action = "answer"
    if also_change is None:  # A remark after `rebase` is a further request, unless it only asks to wait.
        also_change = bool(command.remark) and (route.action == "change" or not route.hold)
    changes = {"action": action, "also_change": also_change, "lift": bool(route.lift and not route.hold)}
    return route.model_copy(update=changes)
