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


def examine(folder: Path, settings: Settings) -> bool:
    """Prints it all for HEAD, with the working copy's configuration. Returns whether every suite runs."""
    with open_clone(root_of(folder), settings) as clone:
        return _examine(Caller(settings), clone)


def _examine(caller: Caller, clone: LocalClone) -> bool:
    root, services = clone.root, caller.services
    commit, config = commit_of(clone.git), load_local_config(root)
    clone.fetch_missing(commit)
    kept = {at for at in services.setups(str(root)).read().found if not config.says_how(at)}

    def show(text: object) -> None:
        print("\n".join(map(printable, services.redactor(str(text)).splitlines())), flush=True)

    with caller.environments(clone, config) as opened:
        environment = opened(commit, ())
        suites = [] if environment.sandbox.problem else _suites(environment)
        for problem in environment.problems() if not suites else ():
            show(_problem(problem))
        results = []
        for suite in suites:
            print(f"Running the tests in {printable(suite.folder or '.')}", file=sys.stderr)
            suite = environment.baseline_tests.choose(suite)
            results.append(environment.results.cached(environment.baseline, suite))
            text = str(explain_suite(environment, suite))
            if suite.folder in kept:
                text = text.replace(f"(from {CONFIGURED})", "(from the setup agent)")
            show(
                "\n".join(
                    [str(ExplanationPart("folder", suite.folder or ".")), text, *_outcome(results[-1]), " "]
                )
            )
    services.tidy()
    # A Rust crate is built by its suite even if it has no tests, as with a fuzzer beside a library.
    with_tests = [result for result in results if result.cases != () or result.exit_code != 0]
    return bool(with_tests) and all(result.ran_tests for result in with_tests)


def _suites(environment: Environment) -> list[Suite]:
    """A project with no test files has a command only for the tests that it may get."""
    return [suite for suite in environment.suites() if environment.discovery.expects_tests(suite)]


def _outcome(result: Result) -> list[str]:
    counts = Counter(case.status for case in result.cases or ())
    rest = "".join(f", {number} {status}" for status, number in counts.items() if status != "passed")
    ran = f"{count(counts.total(), 'test')}: {result.passed} passed{rest}"
    ran = f"exit code {result.exit_code}, with no results by test" if result.cases is None else ran
    stopped = f"; stopped at {result.limit}" if result.limit else ""
    parts = [ExplanationPart("result", f"{ran}, in {result.seconds:.1f} s{stopped}")]
    parts += map(_problem, result.problems)
    if not (result.ran_tests or any(problem.error for problem in result.problems)):
        parts.append(ExplanationPart("output", result.output[-2000:].strip()))
    return list(map(str, parts))


def _problem(problem: Problem) -> ExplanationPart:
    lines = f"Add lines like these to .github/remend.yml:\n{textwrap.indent(problem.config, '  ')}"
    said = [problem.summary, problem.error, lines if problem.config else ""]
    return ExplanationPart("problem", "\n".join(filter(None, said)).strip())
