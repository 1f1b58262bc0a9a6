"""A maintainer's permission to weaken existing tests. It covers the patch shown, or the tests named."""

import re
from collections.abc import Sequence

from agents.evidence import Evidence
from agents.evidence.record import GateFinding
from agents.journal import Feedback, Run


def asked_about(run: Run) -> list[str]:
    """Return what a yes to the run's open question would permit.

    That is the keys of the findings about weakened tests, or else the broken tests if the question asks
    whether they may change. Empty if no such question is open.
    """
    ending = run.ending
    evidence = run.evidence_at(ending.step) if ending and ending.patch and not run.round else None
    if evidence and evidence.awaits_acceptance:
        return [each.key for each in evidence.weakenings]
    broken = evidence.regression.broken if evidence and evidence.regression else []
    question = (ending and ending.question) or ""
    is_about_a_change = re.search(r"(?i)\b(?:may|can|should|ok)\b.*\b(?:change|update)", question)
    return broken if is_about_a_change else []


def awaits_acceptance(run: Run) -> bool:
    """Whether the current patch weakens existing tests and waits for a maintainer to accept that."""
    evidence = run.evidence_at(run.result.step) if run.result else None
    return bool(evidence and evidence.awaits_acceptance)


def only_accepts_patch(run: Run, remarks: Sequence[Feedback]) -> bool:
    """Whether these remarks only accept the current patch, so that no agent has anything to do."""
    result = run.result
    evidence = run.evidence_at(result.step) if result else None
    if not (result and result.patch and evidence and evidence.awaits_acceptance):
        return False
    shown = [each.key for each in evidence.weakenings]
    return all((remark.accepts, remark.patch) == (shown, result.patch.diff) for remark in remarks)


def with_earlier_acceptance(run: Run, step: str, evidence: Evidence) -> Evidence:
    """Return the evidence, marked as accepted if an earlier permission covers its weakened tests.

    Permission carries over a clean rebase, and covers any weakening of tests that feedback allowed to change.
    """
    if not evidence.weakened:
        return evidence
    at = run.steps[step]
    earlier = run.evidence_at(at.parent) if at.agent == "rebase" else None
    if earlier and earlier.accepted_by and earlier.lists_edits_of(evidence):
        return evidence.accepted(earlier.accepted_by)
    for remark in run.feedback:
        if remark.accepts and all(_weakens_only(each, remark.accepts) for each in evidence.weakenings):
            return evidence.accepted(remark.author)
    return evidence


def _weakens_only(weakening: GateFinding, allowed: Sequence[str]) -> bool:
    """Whether a finding weakens only tests in `allowed`, matched by full id or by bare name."""
    names = {name for test in allowed for name in (test, _own_name(test))}
    return bool(weakening.tests) and names.issuperset(weakening.tests)


def _own_name(test: str) -> str:
    """Return a test's name as its source spells it, without file, class or parameters."""
    return re.split(r"::| > |[.#](?!.* )", test.partition("[")[0])[-1]
