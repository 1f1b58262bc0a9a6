"""`remend doctor --repo`: how a repository is installed and tested, and how many of its tests run."""

import sys
import textwrap
from collections import Counter
from pathlib import Path

from agents.environments import Environment, Problem, Result, Suite
from agents.environments.explanation import CONFIGURED, ExplanationPart, explain_suite
from agents.text import printable
from bot.config.remend_yml import load_local_config
from bot.config.settings import Settings
from bot.local.caller import Caller
from bot.local.clone import LocalClone, open_clone
from bot.local.git import root_of
from bot.local.revisions import commit_of
from bot.render.steps import count

MAX_FAILURES = 5
ALREADY_FAILING = "Verdicts ignore these. If they pass for you, they may need `env`, `services` or `setup`."


def examine(folder: Path, settings: Settings) -> bool:
    """Run a repository's tests at HEAD, and print how each suite is set up and what it gave.

    It uses the working copy's `remend.yml`. Returns whether there are tests and every suite of them runs.
    """
    with open_clone(root_of(folder), settings) as clone:
        return _examine(Caller(settings), clone)


def _examine(caller: Caller, clone: LocalClone) -> bool:
    """Run each test suite of a clone at HEAD, and print its set-up and result, with secrets redacted.

    Returns True if there are tests and every suite of them ran, even with failures. With no suite to run, it
    prints the set-up problems. It trims the caches at the end.
    """
    root, services = clone.root, caller.services
    commit, config = commit_of(clone.git), load_local_config(root)
    clone.fetch_missing(commit)
    saved = services.setups(str(root)).read().found
    from_setup_agent = {folder for folder in saved if not config.says_how(folder)}

    def show(text: object) -> None:
        """Print text with its secrets redacted and its control characters made harmless."""
        print("\n".join(map(printable, services.redactor(str(text)).splitlines())), flush=True)

    with caller.environments(clone, config) as opened:
        environment = opened(commit, ())
        suites = [] if environment.sandbox.problem else _suites(environment)
        if not suites:
            for problem in environment.problems():
                show(_problem(problem))
        results = []
        for suite in suites:
            print(f"Running the tests in {printable(suite.folder or '.')}", file=sys.stderr)
            suite = environment.baseline_tests.choose(suite)
            result = environment.results.cached(environment.baseline, suite)
            results.append(result)
            text = str(explain_suite(environment, suite))
            if suite.folder in from_setup_agent:
                text = text.replace(f"(from {CONFIGURED})", "(from the setup agent)")
            heading = ExplanationPart("folder", suite.folder or ".")
            show("\n".join([str(heading), text, *_outcome(result), " "]))
    services.tidy()
    # A Rust crate is built by its suite even if it has no tests, as with a fuzzer beside a library.
    with_tests = [result for result in results if result.cases != () or result.exit_code != 0]
    return bool(with_tests) and all(result.ran_tests for result in with_tests)


def _suites(environment: Environment) -> list[Suite]:
    """The environment's test suites, without those of projects that have no test files yet."""
    return [suite for suite in environment.suites() if environment.discovery.expects_tests(suite)]


def _outcome(result: Result) -> list[str]:
    """Lines that report a test run: its counts and time, its first failing tests, and set-up problems.

    If no test ran and no problem has an error, the end of the output is added.
    """
    if result.cases is None:
        ran = f"exit code {result.exit_code}, with no results by test"
    else:
        counts = Counter(case.status for case in result.cases)
        rest = "".join(f", {number} {status}" for status, number in counts.items() if status != "passed")
        ran = f"{count(counts.total(), 'test')}: {result.passed} passed{rest}"
    stopped = f"; stopped at {result.limit}" if result.limit else ""
    parts = [ExplanationPart("result", f"{ran}, in {result.seconds:.1f} s{stopped}")]
    if failing := [case for case in result.cases or () if case.status in ("failed", "error")]:
        lines = [f"{case.id}: {_last_line(case.message)}" for case in failing[:MAX_FAILURES]]
        parts.append(ExplanationPart("failing", "\n".join([*lines, ALREADY_FAILING])))
    parts += map(_problem, result.problems)
    if not (result.ran_tests or any(problem.error for problem in result.problems)):
        parts.append(ExplanationPart("output", result.output[-2000:].strip()))
    return list(map(str, parts))


def _last_line(message: str) -> str:
    """The last line of a test's failure message, which usually names the error, cut at 200 characters."""
    return message.strip().rpartition("\n")[2][:200]


def _problem(problem: Problem) -> ExplanationPart:
    """Describe a set-up problem: its summary, its error, and any lines to add to `remend.yml`."""
    lines = f"Add lines like these to .github/remend.yml:\n{textwrap.indent(problem.config, '  ')}"
    said = [problem.summary, problem.error, lines if problem.config else ""]
    return ExplanationPart("problem", "\n".join(filter(None, said)).strip())
