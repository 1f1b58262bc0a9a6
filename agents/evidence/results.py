"""Reading a command's results, and keeping those that are asked for again and again."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from pydantic import ValidationError

from agents.evidence.record import Attempt, clip
from agents.workspace.eviction import evict, in_use

if TYPE_CHECKING:
    from agents.environments import Case, Environment, Problem, Result

MAX_CACHE_BYTES = 64 * 2**20
FAILING = ("failed", "error")


def remembered(environment: Environment, key: object, run: Callable[[], Result]) -> Result:
    """What `run` gave when it was last asked under this key, which must name a tree and a command."""
    from agents.environments import Result

    options = environment.sandbox.options
    # What ran for a fork is filed apart, so that no other run ever relies on it.
    scope = (environment.baseline, environment.fingerprint, environment.shared_cache)
    name = repr((1, key, scope, options.enabled, options.limits))
    entry = environment.cache_dir / "results" / hashlib.sha256(name.encode()).hexdigest()
    with in_use(entry):
        with suppress(OSError, ValidationError):
            return Result.model_validate_json((entry / "result.json").read_bytes())
        result = run()
        if not blocker(result):
            with suppress(OSError):  # a full disk costs only the cache
                entry.mkdir(exist_ok=True)
                draft = entry / uuid.uuid4().hex
                draft.write_bytes(result.model_dump_json().encode())
                draft.replace(entry / "result.json")
                evict(entry.parent, MAX_CACHE_BYTES)
        return result


def blocker(result: Result) -> Problem | None:
    """Why this result proves nothing, if the cause lies in the set-up."""
    return next((problem for problem in result.problems if problem.blocking), None)


def by_id(result: Result) -> dict[str, Case]:
    return {case.id: case for case in result.cases or ()}


def with_status(result: Result, *statuses: str) -> list[str]:
    return [case.id for case in result.cases or () if case.status in statuses]


def succeeded(result: Result) -> bool:
    return result.exit_code == 0 and not with_status(result, *FAILING)


def attempt(result: Result) -> Attempt:
    return Attempt(
        command=result.command,
        exit_code=result.exit_code,
        output=clip(result.output),
        limit=result.limit,
        seconds=result.seconds,
    )
