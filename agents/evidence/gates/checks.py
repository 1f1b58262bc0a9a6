"""The repository's lint, type and build steps that passed still pass, under the baseline's settings."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agents.evidence.command_results import blocker, succeeded
from agents.evidence.proof_sources import FailingCheck
from agents.evidence.record import CheckResult, clip
from agents.evidence.reproducer import NOT_FOUND
from agents.evidence.silencing import silenced_checks
from agents.evidence.suites import on_baseline
from agents.evidence.upgrades import undone_upgrades
from agents.evidence.verdict import Verdict, fault, gap, note
from agents.evidence.verification import Verification

if TYPE_CHECKING:
    from agents.environments import Suite


def start_checks(verification: Verification) -> None:
    """Start the checks in the background, so that they run beside the proof's short runs."""
    environment = verification.environment
    if not environment.sandbox.problem:
        tree = environment.discovery.with_baseline_runner(verification.change.tree)
        for check in environment.checks(list(verification.change.files)):
            environment.look_ahead.start(tree, check)


def checks(verification: Verification) -> Verdict:
    """Gate: run the lint, type and build checks, and report any that the patch breaks or silences."""
    environment = verification.environment
    verdict = Verdict.of(fault("silenced", text) for text in _ways_around_the_check(verification))
    if not environment.sandbox.problem:
        tree = environment.discovery.with_baseline_runner(verification.change.tree)
        for check in environment.checks(list(verification.change.files)):
            verdict += _run(verification, check, tree)
    return verdict


def _ways_around_the_check(verification: Verification) -> list[str]:
    """For a CI fix, a sentence for each way in which the patch silences the check or undoes an upgrade."""
    change, source = verification.change, verification.reproducer
    if not isinstance(source, FailingCheck):
        return []
    command = "\n".join(filter(None, [source.command, source.original]))
    found = silenced_checks(change.repository, change.base, change.tree, command)
    if source.upgrade_base:
        found += undone_upgrades(
            change.repository, source.upgrade_base, verification.environment.baseline, change.tree
        )
    return found


def _run(verification: Verification, check: Suite, tree: str) -> Verdict:
    """Run one check on `tree` and, if it fails, on the baseline, to tell whether the patch broke it.

    The verdict has its status, with a fault if it broke, and a gap or a note if it cannot run here.
    """
    command = check.from_root
    verification.progress(f"Running `{command}`")
    after = verification.environment.results.observe_suite(tree, check)
    if succeeded(after):
        return Verdict(checks=(CheckResult(command=command, status="passed"),))
    base = on_baseline(verification.environment, check)
    if blocker(base) or base.limit or base.exit_code in NOT_FOUND:
        text = f"The check `{command}` could not run here."
        finding = note("check", text) if check.discovered else gap("check", text)
        return Verdict(
            (finding,), (CheckResult(command=command, status="could_not_run", output=clip(base.output)),)
        )
    if succeeded(base):
        finding = fault("check", f"The patch breaks the check `{command}`.")
        return Verdict(
            (finding,), (CheckResult(command=command, status="broken", output=clip(after.output)),)
        )
    return Verdict(
        checks=(CheckResult(command=command, status="already_failing", output=clip(after.output)),)
    )
