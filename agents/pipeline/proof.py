"""Computes and journals the evidence for a step's patch."""

import time

from agents.environments.lock_merges import taken_locks, unchanged_locks
from agents.evidence import Evidence, gather
from agents.evidence import reproducer as reproducing
from agents.evidence.command_results import blocker
from agents.evidence.record import CheckResult, clip
from agents.evidence.silencing import removals, silenced_checks
from agents.evidence.verdict import fault, note
from agents.findings import gather_findings
from agents.journal import Ending, EvidenceEntry, Feedback, Round, Run
from agents.pipeline.acceptance import with_earlier_acceptance
from agents.roles import handoffs, revised_tests
from agents.runtime.context import RunContext
from agents.workspace.files import Files


def prove(ctx: RunContext, step: str) -> None:
    """Run the tests and checks on a step's patch and journal the evidence, unless the step has some.

    The evidence also covers stale lock files and any open CI failure. Weakened tests count as accepted if
    that was allowed earlier, and as a gap instead of a fault in a revision that a person asked for.
    """
    if ctx.run.evidence_at(step):
        return
    ctx.ready(patiently=True)
    started = time.monotonic()
    evidence = _gather(ctx, step)
    if notes := _lock_notes(ctx, step):
        evidence = evidence.with_findings(note("set-up", text) for text in notes)
    if complaint := _open_ci_failure(ctx.run):
        evidence = _with_ci_check(ctx, step, evidence, *complaint)
    person_asked = any(not remark.automatic for remark in handoffs.open_remarks(ctx.run))
    if person_asked and handoffs.is_revision(ctx.run):
        evidence = _with_weakening_as_gap(evidence)
    evidence = with_earlier_acceptance(ctx.run, step, evidence.redacted(ctx.redact))
    ctx.journal.write(EvidenceEntry(step=step, evidence=evidence, seconds=time.monotonic() - started))


def _gather(ctx: RunContext, step: str) -> Evidence:
    """Compute the evidence for a step's files: with the analyser for findings, else with the reproducer.

    Earlier evidence is reused if the author only explained its warnings.
    """
    task, files = ctx.run.task, ctx.files_at(step)
    environment = ctx.environment(files.baseline)
    if task.findings:
        return gather_findings(environment, files.tree, task.findings, ctx.analyser)
    reproducer, earlier = handoffs.reproducer_at(ctx.run, step), ctx.run.evidence_before(step)
    if (
        earlier
        and handoffs.explains_warnings(ctx.run)
        and (earlier.tree, earlier.command) == (files.tree, reproducer.command)
    ):
        return earlier
    if handoffs.is_revision(ctx.run):
        reproducer = revised_tests.reproducer_of_revision(ctx, step, files)
    # A backport brings its own tests, which are found as in anyone's change.
    return gather(environment, files.tree, None if task.backport and not reproducer.command else reproducer)


def _with_weakening_as_gap(evidence: Evidence) -> Evidence:
    """Return the evidence with its weakened-test findings downgraded from faults to gaps.

    A person may have asked for the weakening, so it waits for `accept` and Self-Fix leaves it alone.
    """
    findings = [
        each.model_copy(update={"severity": "gap"}) if each.kind == "weakened" else each
        for each in evidence.findings
    ]
    return evidence.model_copy(update={"findings": findings})


def _lock_notes(ctx: RunContext, step: str) -> list[str]:
    """Return notes on lock files that a merge took from one side and that were not regenerated."""
    merges = (each.merge for each in ctx.run.history(step) if each.merge)
    locks = [path for merge in merges for path in taken_locks(merge.methods)]
    files = ctx.files_at(step)
    return list(unchanged_locks(ctx.repository, files.baseline, files.tree, locks))


def _open_ci_failure(run: Run) -> tuple[Feedback, str | None] | None:
    """Return the feedback about an unresolved CI failure and the step of the patch that failed, or None.

    The failure stays open until a later patch ends with an outcome other than `unverified`.
    """
    complaint, patched = None, None
    for entry in run.entries:
        if isinstance(entry, Ending) and entry.patch:
            patched = entry.step
            complaint = complaint if entry.outcome == "unverified" else None
        elif isinstance(entry, Feedback) and entry.check:
            complaint = (entry, patched)
        elif isinstance(entry, Round) and complaint and complaint[0].id in entry.feedback:
            # The host may have added people's commits to the patch before it passed the failure on.
            complaint = (complaint[0], entry.start) if entry.agent in ("patch", "solo") else complaint
    return complaint


def _with_ci_check(
    ctx: RunContext, step: str, evidence: Evidence, remark: Feedback, failed_at: str | None
) -> Evidence:
    """Return the evidence with findings on whether the patch fixes the CI failure in `remark`.

    The check must fail in the sandbox on the patch at step `failed_at`, and pass now; if it cannot be
    reproduced, there is only a note. It is a fault to leave the patch unchanged, to silence the check, or to
    remove a file that it complained of.
    """
    assert remark.check
    run, command = ctx.run, remark.check.command
    earlier, files = ctx.files_at(failed_at), ctx.files_at(step)
    faults, notes, checks = list[str](), list[str](), list[CheckResult]()
    # After a move, the difference between the two holds other people's work too.
    unmoved = run.last_step("rebase", step) in (None, run.last_step("rebase", failed_at))
    if files.tree == earlier.tree:
        faults.append("The patch is the same as the one that CI failed on.")
    elif shown := _rerun(ctx, remark, earlier, files):
        result, faults = shown
        checks = [result]
    else:
        notes.append("The failure in CI does not show in the sandbox, so only CI can tell if it is fixed.")
    if unmoved:
        faults += silenced_checks(ctx.repository, earlier.tree, files.tree, command or "")
        faults += removals(ctx.repository, earlier.tree, files.tree, remark.check.output)
    findings = [fault("check", text) for text in faults] + [note("check", text) for text in notes]
    others = [check for check in evidence.checks if not (checks and check.command == command)]
    return evidence.with_findings(findings).model_copy(update={"checks": others + checks})


def _rerun(
    ctx: RunContext, remark: Feedback, earlier: Files, files: Files
) -> tuple[CheckResult, list[str]] | None:
    """Run the check that failed in CI on the new patch, and return its result and any faults.

    Returns None unless the check also fails in the sandbox on the earlier patch.
    """
    if not (remark.check and (command := remark.check.command)):
        return None
    then, now = ctx.environment(earlier.baseline), ctx.environment(files.baseline)
    reproducer = handoffs.reproducer_for(remark.check, command, ())
    before = then.results.observe(earlier.tree, command)
    if blocker(before) or reproducing.why_no_failure(then, reproducer, before):
        return None
    after = now.test(files.tree, command)
    problem = blocker(after)
    objection = problem.summary if problem else reproducing.why_no_pass(now, reproducer, before, after, {})
    if objection:
        text = f"The check that failed in CI is not fixed. {objection.replace('the reproducer', 'it')}"
        return CheckResult(command=command, status="broken", output=clip(after.output)), [text]
    return CheckResult(command=command, status="passed"), []
