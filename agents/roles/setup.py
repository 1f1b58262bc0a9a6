"""The setup agent, which finds how a repository is installed and tested when discovery cannot tell."""

from functools import partial
from typing import Any

from pydantic import ValidationError

from agents.environments import Environment, Override, Result
from agents.environments.explanation import explain_suite
from agents.environments.tree_folder import within
from agents.errors import ToolError
from agents.evidence.command_results import FAILING, with_status
from agents.evidence.reproducer import NONSENSE
from agents.journal.submissions import SetupSubmission, Text
from agents.project.paths import is_test
from agents.roles.role import Role
from agents.runtime.context import ToolContext
from agents.runtime.tools import READ, Tool
from agents.text import clip

MAX_LISTED = 150
MAX_SPOILED = 2000
MAX_OUTPUT = 6000
PROGRAMS = "cc make cmake autoreconf npm go cargo mvn perl ruby php dotnet curl"


class TrySetup(Tool):
    """Install, then run a command offline."""

    tool = "try_setup"
    setup: str | None = None
    command: Text

    def use(self, ctx: ToolContext) -> str:
        """Install and run the command on the baseline with this trial setup, and describe the result."""
        override = override_of(SetupSubmission(setup=self.setup, test=self.command))
        with _trial_environment(ctx, override) as environment:
            return _describe_test_run(environment.run_suite(environment.baseline, *environment.suites()))


def override_of(commands: SetupSubmission) -> Override:
    """Convert submitted setup commands to a config override. Raises ToolError if they are invalid."""
    try:
        return Override.model_validate(commands.as_keys())
    except ValidationError as error:
        problem = error.errors()[0]
        raise ToolError(f"{problem['loc'][0]}: {problem['msg']}") from None


def facts(ctx: ToolContext) -> dict[str, Any]:
    """Return the setup agent's prompt variables: files, programs, test plans and their failing output.

    The planned test commands are run, unless their results are cached.
    """
    environment, folder = ctx.environment, _folder(ctx)
    files = [path for path in ctx.files.repository.entries(ctx.files.tree) if within(path, folder)]
    results = map(partial(environment.results.cached, environment.baseline), environment.suites())
    return {
        "folder": folder,
        "programs": list(filter(environment.sandbox.which, PROGRAMS.split())),
        "files": sorted(files, key=lambda path: path.count("/"))[:MAX_LISTED],
        "tests": [path for path in files if is_test(path)][: MAX_LISTED // 5],
        "plans": [str(explain_suite(environment, suite)) for suite in environment.suites()],
        "failures": [f"$ {result.command}\n{_describe_test_run(result)}" for result in results],
    }


def accept(ctx: ToolContext, commands: SetupSubmission) -> str:
    """Run the submitted setup and test commands, and return a one-line summary of the result.

    Raises ToolError unless tests run and pass, or if the command still passes with corrupted test files.
    """
    with _trial_environment(ctx, override_of(commands)) as environment:
        [suite], repository = environment.suites(), environment.repository
        result = environment.results.cached(environment.baseline, suite)
        if not result.works or (result.limit and not result.passed):
            raise ToolError(f"That does not run the tests and see them pass.\n{_describe_test_run(result)}")
        tests = [p for p in repository.entries(ctx.files.tree) if is_test(p) and within(p, suite.folder)]
        if not any(case.file for case in result.cases or ()):
            spoiled = repository.tree_with(ctx.files.tree, dict.fromkeys(tests[:MAX_SPOILED], NONSENSE))
            after = environment.run_suite(spoiled, suite)
            if not after.exit_code and after.passed >= result.passed:
                raise ToolError("It passes even when the test files are spoiled, so it does not run them.")
    return _describe_test_run(result).partition("\n")[0]


def _folder(ctx: ToolContext) -> str:
    """Return the repository folder that the setup agent is working on."""
    return ctx.environment.focus[0]


def _trial_environment(ctx: ToolContext, override: Override) -> Environment:
    """Return a test environment in which `override` configures the setup agent's folder."""
    environment = ctx.environment
    return environment.with_config(environment.config.with_override(_folder(ctx), override))


def _describe_test_run(result: Result) -> str:
    """Describe a test run for the setup agent: exit code, test counts, problems and clipped output."""
    counts = f"{result.passed} tests passed and {len(with_status(result, *FAILING))} did not"
    lines = [f"Exit code {result.exit_code}; {'no test was named' if result.cases is None else counts}."]
    lines += [f"It was stopped at {result.limit}."] if result.limit else []
    lines += [f"{each.summary}\n{each.error}".strip() for each in result.problems if each.kind != "guess"]
    return "\n".join([*lines, clip(result.output, MAX_OUTPUT)])


SETUP = Role(
    name="setup",
    duty="finds the commands that install and test the default branch.",
    tools=(*READ, TrySetup),
    submit="submit_setup",
    submission=SetupSubmission,
    facts=facts,
    accept=accept,
)
