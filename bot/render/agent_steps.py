"""What a coding agent should do after each MCP tool. No text from a log or a commit is repeated here."""

from collections.abc import Sequence

from agents.bisect.record import Bisection
from agents.code.places import Hint
from agents.evidence.record import Evidence
from agents.reports.triage_result import Triage
from bot.render.next_steps import Wording, verify_next_step

_WORDING = Wording(
    again="call `verify` again",
    accept="ask the user to run `remend verify --accept`, since only they can accept that",
    where="on the base",
)
_PROVE = "write a test that fails because of the bug, fix the code, and call `verify`"
_AFTER_BISECT = {
    "passes": "Make the test fail because of the bug, and call `bisect` again.",
    "no_good_commit": f"Give `good` if you know a commit at which it passes. If it never did, {_PROVE}.",
    "range": "Read the commits in `suspects` with `git show`, then fix the code and call `verify`.",
    "flaky": "Make the test give the same result each time, and call `bisect` again.",
    "shallow": "Run `git fetch --unshallow`, and call `bisect` again.",
    "dependency": "Compare the versions of the dependencies. Adapt the code or pin one, and call `verify`.",
    "cannot_run": "Fix the command or the set-up problem in `cause`, and call `bisect` again.",
    "limit": "Call `bisect` again with a quicker `test`, or with a recent `good` commit.",
}


def after_verify(evidence: Evidence) -> str:
    """The instruction that tells a coding agent what to do next, given the verdict of `verify`."""
    if evidence.outcome == "unverified":
        return verify_next_step(evidence, wording=_WORDING)
    if evidence.outcome == "checked":
        step = (
            "Nothing broke, but no test shows that the change does its job. If it fixes a bug or adds "
            "behaviour, add a test that fails without it, and call `verify` again. If not, you are done."
        )
    else:
        step = "The change is proven. Tell the user which tests failed before it and pass now."
    if evidence.warnings:
        step += " First read each warning: fix its cause and call `verify` again, or explain it to the user."
    return step


def after_bisect(found: Bisection) -> str:
    """The instruction that tells a coding agent what to do next, given the result of `bisect`."""
    if found.culprit:
        return f"Read `git show {found.culprit.short_id}`, fix the cause, keep the test, and call `verify`."
    if found.fixed_by:
        return f"Change nothing. Tell the user that commit {found.fixed_by.short_id} has already fixed it."
    return _AFTER_BISECT[found.outcome]


def after_locate(files: Sequence[Hint]) -> str:
    """The instruction that tells a coding agent what to do next, given the files that `locate` ranked."""
    start = "Read the first few files" if files else "No file matches, so search the code yourself"
    return f"{start}. Then {_PROVE}."


def after_triage(triage: Triage) -> str:
    """The instruction that tells a coding agent what to do next, given the failures that `triage` found."""
    if not triage.fixable:
        advice = "Run it again" if triage.rerun else "Tell the user the cause"
        return f"Do not change the code, since no patch can fix this. {advice}."
    if any(failure.path for failure in triage.failures):
        return "Read the code at each failure's path and line, fix the cause, and call `verify`."
    return "Call `locate` with the excerpt to find the code. Then fix the cause, and call `verify`."
