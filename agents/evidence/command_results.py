"""Helpers that read, filter and combine the results of test commands."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from agents.evidence.record import CommandResult, clip

if TYPE_CHECKING:
    from agents.environments import CaseResult, Problem, Result

FAILING = ("failed", "error")


def blocker(result: Result) -> Problem | None:
    """The first setup problem that kept the command from running properly, or None."""
    return next((problem for problem in result.problems if problem.blocking), None)


def by_id(result: Result) -> dict[str, CaseResult]:
    """The result's test cases, by id."""
    return {case.id: case for case in result.cases or ()}


def with_status(result: Result, *statuses: str) -> list[str]:
    """The ids of the result's tests that have one of these statuses."""
    return [case.id for case in result.cases or () if case.status in statuses]


def succeeded(result: Result) -> bool:
    """True if the command exited with 0 and no test failed or had an error."""
    return result.exit_code == 0 and not with_status(result, *FAILING)


def ended_normally(result: Result) -> bool:
    """True if the command reported tests, was not stopped, and a failing test explains any exit code."""
    if not result.cases or result.blocked or result.limit:
        return False
    return result.exit_code == 0 or bool(with_status(result, *FAILING))


def only(result: Result, wanted: Collection[str]) -> Result:
    """A copy of the result with exit code 0 and only the tests whose id or file is in `wanted`.

    A result that names no tests is returned unchanged.
    """
    if result.cases is None:
        return result
    cases = tuple(case for case in result.cases if case.id in wanted or case.file in wanted)
    return result.model_copy(update={"cases": cases, "exit_code": 0})


def joined(results: Sequence[Result]) -> Result:
    """Merge the results of several commands into one, which has the first nonzero exit code."""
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
    """Convert a result to the form that evidence stores, with its output clipped."""
    return CommandResult(
        command=result.command,
        exit_code=result.exit_code,
        output=clip(result.output),
        limit=result.limit,
        seconds=result.seconds,
    )
