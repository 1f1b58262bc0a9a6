"""Starts the repository's tests beside the first agent, and asks the setup agent if they do not run.

That agent's commands get the network, so it works in a run of its own: one that holds the default branch,
and nothing that anyone wrote in an issue.
"""

from dataclasses import replace

from agents.environments import Environment, Override, advice
from agents.environments.tree_folder import within
from agents.journal import (
    Entry,
    EvidenceEntry,
    Journal,
    Round,
    Run,
    SetupEntry,
    Step,
    StepResults,
    Task,
    spent,
)
from agents.journal.submissions import SetupSubmission
from agents.loop import Loop
from agents.model import ModelError
from agents.project.paths import is_test
from agents.roles.setup import SETUP, override_of
from agents.runtime.budget import Limits, OverBudget
from agents.runtime.context import RunContext
from agents.runtime.feedback_targets import READ_ONLY
from merge.languages import language_for

MAX_STEPS = 25
SHARE_OF_BUDGET = 0.5
DOUBTFUL_SECONDS = 10
"""How long agents wait for a suite that is not yet known to run. A broken one fails within this time."""
_SCRIPTS = (".sh", ".bats", ".t", ".pl", ".rb", ".php", ".lua", ".tcl", ".test")


def start_test_setup(ctx: RunContext) -> RunContext:
    """Start the baseline's tests in the background, and return a context with a `ready` hook for them.

    If they turn out not to run, that hook asks the setup agent. A setup that this run found earlier is saved
    again. Returns `ctx` unchanged without a working sandbox, or for a read-only run whose tests are not in
    doubt.
    """
    if ctx.environment_for(ctx.run.task.baseline).sandbox.problem:
        return ctx
    run = ctx.run
    if ctx.setups and (done := next((entry for entry in run.all(SetupEntry) if entry.found), None)):
        # This worker may be new to the run.
        ctx.setups.keep(done.folder, Override.model_validate(done.found))
    here = ctx.environment_for(run.baseline_at(run.tip))
    is_early = ctx.setups and not (run.ending or run.all(EvidenceEntry) or run.setup_lines)
    in_doubt = is_early and not any(map(here.baseline_tests.is_known_to_run, here.suites()))
    if run.task.workflow in READ_ONLY and not in_doubt:
        return ctx
    here.baseline_tests.start()

    def ready(patiently: bool = False) -> None:
        """If it is in doubt whether tests run, wait for the baseline's, then fix the setup and restart them.

        It waits only briefly unless `patiently`. Once the wait has succeeded, later calls do nothing.
        """
        nonlocal in_doubt
        if in_doubt and here.baseline_tests.wait(None if patiently else DOUBTFUL_SECONDS):
            in_doubt = False
            _fix_test_setup(ctx, here)
            # The setup agent may have changed the config, which gives another environment.
            ctx.environment(here.baseline).baseline_tests.start()

    if not here.suites():  # There is nothing to wait for, so the first prompt can say how tests run.
        ready(patiently=True)
    return replace(ctx, ready=ready)


def _fix_test_setup(ctx: RunContext, here: Environment) -> None:
    """Ask the setup agent for working test commands if the default branch's tests do not run.

    A saved setup that no longer works is dropped first. A folder that the repository configures is left
    alone.
    """
    kept = ctx.setups
    if not kept or (folder := _untested_folder(here)) is None:
        return
    default = here.config.commit or here.baseline
    if _untested_folder(ctx.environment(default)) is None:
        return  # It is the task's own branch that is broken.
    if kept.forget(folder) and _untested_folder(ctx.environment(default)) is None:
        return
    environment = ctx.environment(default)
    if not environment.config.says_how(folder) and kept.may_try(folder):
        with environment.with_config(environment.config, focus=[folder]) as focused:
            _run_setup_agent(ctx, focused, folder)


def _untested_folder(environment: Environment) -> str | None:
    """Return the folder that has test files but no command that runs them, or None. "" is the root."""
    suites = environment.suites()
    if any(map(environment.baseline_tests.runs_tests, suites)):
        return None
    folder = suites[0].folder if suites else ""
    files = (path for path in environment.repository.entries(environment.baseline) if within(path, folder))
    has_tests = any(is_test(path) and (language_for(path) or path.endswith(_SCRIPTS)) for path in files)
    return folder if has_tests else None


def _run_setup_agent(ctx: RunContext, environment: Environment, folder: str) -> None:
    """Run the setup agent for a folder in a separate run, then journal and save its result or its failure.

    It gets a share of the budget, and its cost is charged to the main run. After a model error it returns
    with no result recorded.
    """
    assert ctx.setups

    def charge(entries: list[Entry]) -> None:
        """Record the cost of the setup agent's steps in the main run's journal."""
        if any(isinstance(entry, Step | StepResults) for entry in entries):
            ctx.journal.write(SetupEntry(folder=folder, usage=spent(entries)))

    journal = Journal(Run(Task(text="Make the tests run.", baseline=environment.baseline)), charge)
    journal.write(first := Round(number=1, cause="task", agent=SETUP.name))
    own = replace(ctx, journal=journal, environment=lambda _: environment, limits=_setup_budget(ctx.limits))
    try:
        step = Loop(own, SETUP, first).run(None)
    except ModelError:
        return  # The next agent meets the same error, and reports it.
    except OverBudget as limit:
        cause = str(limit)
    else:
        cause = step.answer or "Its last replies could not be used."
        if step.submission:
            found = override_of(SetupSubmission.model_validate(step.submission))
            keys = found.model_dump(mode="json", exclude_defaults=True)
            lines = advice.config(folder, **SetupSubmission.model_validate(step.submission).as_keys())
            ctx.journal.write(SetupEntry(folder=folder, found=keys, lines=ctx.redact(lines)))
            ctx.setups.keep(folder, found)
            return
    ctx.setups.give_up(folder)
    note = f"The setup agent found no way to run the tests. {cause}"
    ctx.journal.write(SetupEntry(folder=folder, note=ctx.redact(note)[:1000]))


def _setup_budget(limits: Limits) -> Limits:
    """Return the setup agent's share of the budget. The repair keeps the rest, even if no tests run."""
    return Limits(
        dollars=limits.dollars * SHARE_OF_BUDGET,
        tokens=int(limits.tokens * SHARE_OF_BUDGET),
        steps=min(MAX_STEPS, int(limits.steps * SHARE_OF_BUDGET)),
        minutes=limits.minutes * SHARE_OF_BUDGET,
    )
