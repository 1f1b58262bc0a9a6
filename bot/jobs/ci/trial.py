"""Some checks only say that they failed. The repository's own tests and checks may show why."""

from agents.environments import Environment, Suite
from agents.evidence.reproducer import NOT_FOUND
from agents.evidence.results import FAILING, blocker, with_status
from agents.reports.triage import Triage, triage_text
from bot.config import Config
from bot.jobs.turn import Turn

MAX_SUITES = 5


def fails_here(turn: Turn, config: Config, commit: str, before: str | None, trusted: bool) -> Triage | None:
    """What fails at `commit` in the sandbox. What fails at `before` too may be the sandbox's own fault."""
    with turn.services.environments(turn.repository, turn.name, config, turn.lease.ending, trusted) as open_:
        here = open_(commit, ())
        for suite in [*here.suites(), *here.checks()][:MAX_SUITES]:
            failures, output = _run(here, suite)
            if failures and (not before or failures - _run(open_(before, ()), suite)[0]):
                certain = {"fixable": True, "kind": None, "rerun": False, "command": suite.from_root}
                return triage_text(output, turn.redact).model_copy(update=certain)
    return None


def _run(environment: Environment, suite: Suite) -> tuple[set[str], str]:
    result = environment.run_suite(environment.repository.tree_of(environment.baseline), suite)
    if blocker(result) or result.limit or result.exit_code in (0, *NOT_FOUND):
        return set(), ""
    return set(with_status(result, *FAILING)) or {suite.command}, result.output
