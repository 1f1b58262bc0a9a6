"""The work that agents hand on to each other, read from the history of a step."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TYPE_CHECKING

from agents.code.paths import is_test
from agents.conventions.formatters import format_files
from agents.conventions.instructions import instructions_for
from agents.evidence import Evidence, Reproducer, failure_of
from agents.evidence.record import PatchWarning
from agents.journal import Call, FailingCommand, Merge, Run, Task
from agents.journal.submissions import Change, Context, Fix, Reproduction, Review
from agents.run_context import RunContext, ToolContext
from agents.text import clip
from agents.workspace.repository import Changes

if TYPE_CHECKING:
    from agents.environments import Result

EVIDENCE = "evidence"
"""The author of the remark that asks about warnings."""


@dataclass(frozen=True)
class PatchCandidate:
    change: Change | None
    diff: str
    evidence: Evidence | None
    review: Review | None
    warnings: list[tuple[PatchWarning, str | None]]
    counterexample: str


def task_at(ctx: ToolContext) -> Task:
    """The task, with the instructions that bear on the files which the work has pointed to so far."""
    task, context = ctx.run.task, context_at(ctx.run, ctx.at)
    places = [*task.places, *(context.locations if context else ctx.run.hints[:3])]
    paths = {*ctx.files.changed_paths, *(place.path for place in places)}
    text = instructions_for(task.instruction_files, paths)
    return task.model_copy(update={"instructions": text or task.instructions})


def format_changes(ctx: ToolContext) -> None:
    files = ctx.files
    paths = [path for path in files.changed_paths if path not in files.frozen]
    files.tree = format_files(ctx.environment, files.tree, paths)


def candidate_at(ctx: RunContext, step: str | None, context_lines: int = 3) -> PatchCandidate:
    run, files = ctx.run, ctx.files_at(step)
    diff = files.repository.diff(files.baseline, files.tree, f"--unified={context_lines}").decode(
        errors="replace"
    )
    return PatchCandidate(
        change_at(run, step),
        diff,
        run.evidence_at(step),
        review_at(run, step),
        run.warnings_at(step),
        counterexample_at(run, step),
    )


def reproduction_at(run: Run, step: str | None) -> Reproduction | None:
    return run.submitted(Reproduction, "reproducer", step)


def failure_at(ctx: ToolContext) -> "Result | None":
    """How the reproducer fails. It was run when it was submitted, so the result is known."""
    return failure_of(ctx.environment, ctx.files.tree, reproducer_at(ctx.run, ctx.at))


def context_at(run: Run, step: str | None) -> Context | None:
    return run.submitted(Context, "context", step)


def change_at(run: Run, step: str | None) -> Change | None:
    return run.submitted(Change, "patch", step) or run.submitted(Change, "solo", step)


def review_at(run: Run, step: str | None) -> Review | None:
    """The review of the latest patch. A clean rebase leaves it standing; an edit does not."""
    for earlier in reversed(run.history(step)):
        if earlier.agent == "review" and earlier.submission:
            return Review.model_validate(earlier.submission)
        if earlier.agent == "patch":
            break
    return None


def review_calls(run: Run, step: str | None) -> list[Call]:
    """The calls that the reviewer has made on the latest patch, and that worked."""
    steps = takewhile(
        lambda each: each.agent in ("review", "select", "self-fix"), reversed(run.history(step))
    )
    return [
        call for each in list(steps)[::-1] if each.agent == "review" for call in each.calls if not call.failed
    ]


def counterexample_at(run: Run, step: str | None) -> str:
    """The test that a rejecting reviewer wrote and last saw fail, with its command and output."""
    review, written, found = review_at(run, step), dict[str, str](), ""
    for call in review_calls(run, step) if review and not review.approves else ():
        arguments = json.loads(call.arguments or "{}")
        if call.name == "write_file":
            written[arguments["path"]] = arguments["content"]
        elif call.name == "run" and re.search(r"(?m)^Exit code -?[1-9]", call.result):
            tests = "".join(f"{path}:\n{content}\n" for path, content in written.items())
            found = (
                f"The reviewer's counter-example.\n{tests}$ {arguments['command']}\n{clip(call.result, 4000)}"
            )
    return found


def explains_warnings(run: Run) -> bool:
    """Whether the round under way only asks the author about its warnings."""
    remarks = run.round.feedback if run.round else []
    return any(remark.author == EVIDENCE for remark in run.feedback if remark.id in remarks)


def merge_at(run: Run, step: str | None) -> Merge | None:
    rebase = run.last_step("rebase", step)
    return rebase.merge if rebase else None


def reproducer_at(run: Run, step: str | None) -> Reproducer:
    """Tests that people changed on the branch count with it: they are frozen, and no fault of the patch."""
    fix, last = run.submitted(Fix, "solo", step), run.last_step("reproducer", step)
    submission = fix or reproduction_at(run, step)
    command = submission.command if submission else None
    own = fix.test_paths if fix else run.changes_at(last.id if last and command else None)
    merges = [earlier.merge for earlier in run.history(step) if earlier.merge]
    theirs = [path for merge in merges for path in merge.by_people if is_test(path)]
    reproducer = reproducer_for(run.task.check, command, [*own, *theirs])
    return replace(reproducer, first=not (fix and _edits_tests_after_code(run, step, fix.test_paths)))


def _edits_tests_after_code(run: Run, step: str | None, tests: list[str]) -> bool:
    """An author who does both may have changed an expectation to fit what the code now does."""
    earlier: Changes = {}
    for each in run.history(step):
        if each.changes is not None:
            has_code = bool(earlier.keys() - set(tests)) and each.agent == "solo"
            if has_code and any(each.changes.get(path) != earlier.get(path) for path in tests):
                return True
            earlier = each.changes
    return False


def reproducer_for(check: FailingCommand | None, command: str | None, paths: Iterable[str]) -> Reproducer:
    paths = tuple(dict.fromkeys(paths))
    if not check:
        return Reproducer(command, paths)
    return Reproducer(
        command,
        paths,
        given=True,
        original=check.command,
        errors=tuple(check.errors),
        upgrade_base=check.upgrade_base,
    )


def reproducer_diff(ctx: ToolContext) -> str:
    last = ctx.run.last_step("reproducer", ctx.at)
    return ctx.run_context.files_at(last.id).diff if last else ""
