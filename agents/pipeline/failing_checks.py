"""Reproduces a failing CI check in the sandbox, and gives the failure to a run as feedback."""

from collections.abc import Callable

from agents.environments import Environment, Suite
from agents.evidence.command_results import FAILING, blocker, with_status
from agents.evidence.reproducer import NOT_FOUND
from agents.journal import Feedback, Round, Run
from agents.pipeline.check_tasks import check_of
from agents.pipeline.requests import feedback
from agents.reports.triage import Triage, triage_text
from agents.runtime.feedback_targets import AUTHOR, replay_round
from agents.text.redaction import Redactor

MAX_SUITES = 5


def replay_for_check(run: Run, at: str | None, text: str, triage: Triage) -> tuple[Feedback, Round]:
    """Build a CI failure's feedback for the patch's author, and the round that revises the patch at `at`.

    Neither is journalled here.
    """
    remark = feedback(run, "CI", text.strip(), AUTHOR[run.task.workflow], check=check_of(triage))
    return remark, replay_round(run, [remark], at)


def fails_in_sandbox(
    environment: Callable[[str, tuple[str, ...]], Environment],
    commit: str,
    before: str | None,
    redact: Redactor,
) -> Triage | None:
    """Run the commit's tests and checks in the sandbox, and triage the first that newly fails, or None.

    This is for a CI check that gives no log. What also fails at commit `before` is ignored, since the sandbox
    may be at fault.
    """
    here = environment(commit, ())
    for suite in [*here.suites(), *here.checks()][:MAX_SUITES]:
        failures, output = _run(here, suite)
        if failures and (not before or failures - _run(environment(before, ()), suite)[0]):
            certain = {"fixable": True, "kind": None, "rerun": False, "command": suite.from_root}
            return triage_text(output, redact).model_copy(update=certain)
    return None


def _run(environment: Environment, suite: Suite) -> tuple[set[str], str]:
    """Run a suite on the environment's baseline, and return its failing tests (or its command) and output.

    Both are empty if the suite passes or cannot run.
    """
    result = environment.run_suite(environment.repository.tree_of(environment.baseline), suite)
    if blocker(result) or result.limit or result.exit_code in (0, *NOT_FOUND):
        return set(), ""
    return set(with_status(result, *FAILING)) or {suite.command}, result.output
