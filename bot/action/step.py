"""The action's last step: verifies the event's change, and reports the result to the runner."""

import os
import sys
import traceback
from dataclasses import dataclass, field
from pathlib import Path

from agents.errors import InputError
from agents.evidence import Evidence
from bot import render
from bot.action.events import event_commits
from bot.action.history import login_variables
from bot.action.sandbox import prepare_sandbox
from bot.action.workflow_commands import annotation, commands_paused, evidence_annotations
from bot.config.settings import load_settings
from bot.local.caller import Caller
from bot.local.git import UserGit, root_of
from bot.local.pushes import NO_CHANGE
from bot.local.verify import verify
from bot.render import safe_text

HOW_TO_ACCEPT = "In a workflow, the action's `accept` input takes the place of `--accept`."


@dataclass(frozen=True)
class StepResult:
    """What the step reports to the runner: the outcome, exit code, job summary and annotations."""

    outcome: str
    exit_code: int
    summary: str
    annotations: list[str] = field(default_factory=list)


def main() -> int:
    """Verify the event's commits, write the annotations, output and job summary, and return the exit code.

    Any error is caught, and reported as "No verdict" with exit code 2.
    """
    with commands_paused():
        try:
            result = _verify_event()
        except (InputError, OSError) as error:
            result = _no_verdict(str(error))
        except Exception:  # noqa: BLE001 (a traceback can quote the repository, so it must be printed here)
            traceback.print_exc(file=sys.stdout)
            result = _no_verdict("an internal error, whose traceback is in the log")
    for line in result.annotations:
        print(line)
    _append("GITHUB_OUTPUT", f"outcome={result.outcome}")
    _append("GITHUB_STEP_SUMMARY", result.summary)
    return result.exit_code


def _verify_event() -> StepResult:
    """Test the commits of the workflow's event, print the verdict, and return the step's result.

    It reads the action's inputs from the environment, fetches the commits and prepares the sandbox. If no
    file changed, the result is `skipped`.
    """
    accept = os.environ.get("INPUT_ACCEPT", "").lower() or "false"
    if accept not in ("true", "false"):
        raise InputError(f"the input `accept` must be true or false, not {accept!r}")
    git = _open_checkout()
    payload = Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()
    commits = event_commits(git, os.environ["GITHUB_EVENT_NAME"], payload)
    if not (commits and commits.changes_files(git)):
        print(NO_CHANGE)
        return StepResult("skipped", 0, f"### Skipped\n\n{NO_CHANGE}")

    # A runner may outlive the job, and what one pull request installs must not reach the next.
    data_dir = os.environ.get("REMEND_DATA_DIR") or Path(os.environ["RUNNER_TEMP"], "remend-data")
    settings = load_settings(data_dir=data_dir, no_sandbox=False)
    prepare_sandbox(settings)
    print(f"Verifying {commits.head[:7]} against {commits.base[:7]}")
    evidence = verify(
        Caller(settings, progress=lambda stage: print(render.progress_line(stage))),
        git.folder,
        commits.base,
        commits.head,
        test=os.environ.get("INPUT_TEST", "").strip() or None,
        accepted_by="the workflow" if accept == "true" else None,
    )
    print(f"\n{render.verdict_text(evidence)}", end="")
    return _verdict(evidence)


def _open_checkout() -> UserGit:
    """Return git for the workflow's checkout, and put the token in `os.environ` for its fetches.

    Raises InputError if there is no checkout.
    """
    try:
        root = root_of(Path(os.environ["GITHUB_WORKSPACE"], os.environ.get("INPUT_PATH", "")))
    except InputError as error:
        raise InputError(
            f"{error}. Run actions/checkout first, and give both steps the same `path`"
        ) from None
    server, token = os.environ.get("GITHUB_SERVER_URL", ""), os.environ.get("INPUT_TOKEN", "")
    # For the whole process, since `verify` fetches a partial clone's files. No sandbox inherits variables.
    os.environ.update(login_variables(UserGit(root), server, token))
    return UserGit(root)


def _verdict(evidence: Evidence) -> StepResult:
    """Build the step's result from evidence: exit code 1 if unverified, or else 0.

    If weakened tests await acceptance, it also prints how to accept them in a workflow.
    """
    summary = render.job_summary(evidence)
    if evidence.awaits_acceptance:
        print(HOW_TO_ACCEPT)
        summary += f"\n\n{HOW_TO_ACCEPT}"
    exit_code = 1 if evidence.outcome == "unverified" else 0
    return StepResult(evidence.outcome, exit_code, summary, evidence_annotations(evidence))


def _no_verdict(cause: str) -> StepResult:
    """The step's result when an error prevented verification: `unverified`, with exit code 2."""
    summary = f"### No verdict\n\n{safe_text.block(cause)}"
    return StepResult("unverified", 2, summary, [annotation("error", cause, title="No verdict")])


def _append(variable: str, content: str) -> None:
    """Append a line to the file that an environment variable names, such as `GITHUB_OUTPUT`."""
    with Path(os.environ[variable]).open("a", encoding="utf-8", errors="replace") as file:
        print(content, file=file)
