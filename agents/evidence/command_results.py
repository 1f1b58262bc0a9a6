"""Reading a command's results."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from agents.evidence.record import CommandResult, clip

if TYPE_CHECKING:
    from agents.environments import CaseResult, Problem, Result

FAILING = ("failed", "error")


def blocker(result: Result) -> Problem | None:
    """Why this result proves nothing, if the cause lies in the set-up."""
    return next((problem for problem in result.problems if problem.blocking), None)


def by_id(result: Result) -> dict[str, CaseResult]:
    return {case.id: case for case in result.cases or ()}


def with_status(result: Result, *statuses: str) -> list[str]:
    return [case.id for case in result.cases or () if case.status in statuses]


def succeeded(result: Result) -> bool:
    return result.exit_code == 0 and not with_status(result, *FAILING)


def ended_normally(result: Result) -> bool:
    """Whether the command reported tests, was not stopped, and has a test to show for any failure."""
    if not result.cases or result.blocked or result.limit:
        return False
    return result.exit_code == 0 or bool(with_status(result, *FAILING))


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
