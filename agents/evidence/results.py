"""Reading a command's results, and keeping those that are asked for again and again."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from pydantic import ValidationError

from agents.evidence.record import CommandResult, clip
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
    name = repr((2, key, scope, options.enabled, options.limits))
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


def only(result: Result, wanted: Collection[str]) -> Result:
    """The result with only these tests, or the tests of these files."""
    if result.cases is None:
        return result
    cases = tuple(case for case in result.cases if case.id in wanted or case.file in wanted)
    return result.model_copy(update={"cases": cases, "exit_code": 0})


def joined(results: Sequence[Result]) -> Result:
    """One result for several commands."""
    reported = [result.cases for result in results if result.cases is not None]
    whole = {
        "command": "; ".join(dict.fromkeys(result.command for result in results)),
        "exit_code": next((result.exit_code for result in results if result.exit_code != 0), 0),
        "output": "\n".join(result.output for result in results),
        "limit": next((result.limit for result in results if result.limit), None),
        "seconds": sum(result.seconds for result in results),
        "cases": sum(reported, ()) if reported else None,
        "problems": sum((result.problems for result in results), ()),
        "trace": sum((result.trace for result in results), ()),
    }
    return results[0].model_copy(update=whole)


def recorded(result: Result) -> CommandResult:
    return CommandResult(
        command=result.command,
        exit_code=result.exit_code,
        output=clip(result.output),
        limit=result.limit,
        seconds=result.seconds,
    )
