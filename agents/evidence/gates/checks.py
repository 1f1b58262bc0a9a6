"""The repository's lint, type and build steps that passed still pass, under the baseline's settings."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agents.evidence.record import CheckResult, clip
from agents.evidence.reproducer import NOT_FOUND
from agents.evidence.results import blocker, succeeded
from agents.evidence.silencing import silenced_checks
from agents.evidence.suites import on_baseline
from agents.evidence.upgrades import undone_upgrades
from agents.evidence.verification import Verification

if TYPE_CHECKING:
    from agents.environments import Suite


def checks(v: Verification) -> None:
    change, reproducer = v.change, v.reproducer
    if reproducer.given:
        command = "\n".join(filter(None, [reproducer.command, reproducer.original]))
        v.verdict.faults += silenced_checks(change.repository, change.base, change.tree, command)
    if reproducer.upgrade_base:
        baseline = v.environment.baseline
        v.verdict.faults += undone_upgrades(change.repository, reproducer.upgrade_base, baseline, change.tree)
    if not v.environment.sandbox.problem:
        tree = v.environment.with_baseline_runner(change.tree)
        v.verdict.checks += [_run(v, check, tree) for check in v.environment.checks(list(change.files))]


def _run(v: Verification, check: Suite, tree: str) -> CheckResult:
    command = check.from_root
    v.progress(f"Running `{command}`")
    after = v.environment.run_suite(tree, check)
    if succeeded(after):
        return CheckResult(command=command, status="passed")
    base = on_baseline(v.environment, check)
    if blocker(base) or base.limit or base.exit_code in NOT_FOUND:
        (v.verdict.notes if check.discovered else v.verdict.gaps).append(
            f"The check `{command}` could not run here."
        )
        return CheckResult(command=command, status="could_not_run", output=clip(base.output))
    if succeeded(base):
        v.verdict.faults.append(f"The patch breaks the check `{command}`.")
        return CheckResult(command=command, status="broken", output=clip(after.output))
    return CheckResult(command=command, status="already_failing", output=clip(after.output))
