"""How often a request in plain words gets the right route, with the model that REMEND_MODEL names.

    python -m benchmarks.routing requests.toml [--seed N]

The file has a `[[request]]` table for each request, with `thread` (a key of THREADS), `text` and `action`,
and optionally `hold`, `branch` and `language`. A text with no mention is given one.
"""

import argparse
import random
import threading
import tomllib
from pathlib import Path

from pydantic import BaseModel, ValidationError, field_validator

from agents.errors import InputError
from agents.model import Model
from agents.roles.route import Route, ThreadFacts
from bot.config.assembly import make_models
from bot.config.settings import Settings
from bot.triggers import routes
from bot.triggers.commands import addressed_command, words_of

SLUG = "remend"
THREADS = {
    "issue": ThreadFacts(),
    "pull": ThreadFacts(on_pull=True),
    "own pull": ThreadFacts(on_pull=True, own_pull=True),
    "working": ThreadFacts(working=True),
    "held": ThreadFacts(on_pull=True, own_pull=True, patch_waits=True, told_to_wait=True),
    "asked to accept": ThreadFacts(on_pull=True, own_pull=True, asked_to_accept=True),
    "reviewed": ThreadFacts(on_pull=True, last_report="review"),
    "reproduced": ThreadFacts(last_report="reproduce"),
    "planned": ThreadFacts(last_report="plan"),
}


class Case(BaseModel):
    thread: str
    text: str
    action: str
    hold: bool = False
    branch: str | None = None
    language: str = "en"

    @field_validator("thread")
    @classmethod
    def _known_thread(cls, thread: str) -> str:
        if thread not in THREADS:
            raise ValueError(f"it must be one of: {', '.join(THREADS)}")
        return thread

    @field_validator("action")
    @classmethod
    def _known_action(cls, action: str) -> str:
        return Route.model_validate({"action": action, "hold": False}).action


class Routed(BaseModel):
    """What Remend would do. `hold` is true if a patch would wait, for this request or an earlier one."""

    action: str
    hold: bool
    branches: tuple[str, ...]
    note: str

    @property
    def pushes(self) -> bool:
        return self.action in routes.MAY_PUSH and not self.hold and not self.note


def route(model: Model, case: Case) -> Routed:
    facts = THREADS[case.thread]
    command = addressed_command(case.text, SLUG) or addressed_command(f"@{SLUG} {case.text}", SLUG)
    assert command
    reading = routes.RoutingResult(route=routes.own_route(command))
    if words := routes.words_to_read([command]):
        reading, _ = routes.read_request(lambda: model, command, words, facts, threading.Event())
    found, note = reading.route, reading.failure
    if command.name == "typo":
        meant = (command.target or "").replace(" ", "_")
        return Routed(action=meant, hold=False, branches=(), note="only suggests that command")
    if found.action == "apply" and (command.name != "apply" or found.hold):
        note = "pushes nothing, and asks for `apply`"
    stands = facts.told_to_wait and not (found.lift or found.action == "apply")
    branches = words_of(found.branch or "")
    if found.action == "backport":
        branches = routes.command_for(command, found).selectors
    return Routed(action=found.action, hold=found.hold or stands, branches=branches, note=note)


def is_right(case: Case, routed: Routed) -> bool:
    if routed.action != case.action or set(routed.branches) != set(words_of(case.branch or "")):
        return False
    return case.action not in routes.MAY_PUSH or routed.hold == case.hold


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("requests", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    try:
        tables = tomllib.loads(args.requests.read_text(encoding="utf-8-sig")).get("request", [])
        cases = [Case.model_validate(table) for table in tables]
        model = make_models(Settings()).for_agent("route")
    except (OSError, tomllib.TOMLDecodeError, ValidationError, InputError) as error:
        parser.error(str(error))
    random.Random(args.seed).shuffle(cases)
    right = pushed = 0
    for case in cases:
        routed = route(model, case)
        verdict = "right" if is_right(case, routed) else "wrong"
        right += verdict == "right"
        pushed += case.hold and routed.pushes
        print(f"{verdict} [{case.thread}, {case.language}] {case.text!r}", flush=True)
        if verdict == "wrong":
            print(
                f"    expected action={case.action!r} hold={case.hold} branch={case.branch!r}; got {routed}"
            )
    print(f"{right} of {len(cases)} right")
    print(f"{pushed} of the {sum(case.hold for case in cases)} that ask to wait would be pushed")


if __name__ == "__main__":
    main()
