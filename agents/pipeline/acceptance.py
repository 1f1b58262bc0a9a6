"""A writer's leave to weaken existing tests. It holds for the patch that was shown, or the tests named."""

import re
from collections.abc import Sequence

from agents.evidence import Evidence
from agents.evidence.record import GateFinding
from agents.journal import Feedback, Run


def asked_about(run: Run) -> list[str]:
    """What a yes to the standing question gives leave for: the weakened tests, or else the broken ones."""
    ending = run.ending
    evidence = run.evidence_at(ending.step) if ending and ending.patch and not run.round else None
    if evidence and evidence.awaits_acceptance:
        return [each.key for each in evidence.weakenings]
    broken = evidence.regression.broken if evidence and evidence.regression else []
    question = (ending and ending.question) or ""
    is_about_a_change = re.search(r"(?i)\b(?:may|can|should|ok)\b.*\b(?:change|update)", question)
    return broken if is_about_a_change else []


def awaits_acceptance(run: Run) -> bool:
    evidence = run.evidence_at(run.result.step) if run.result else None
    return bool(evidence and evidence.awaits_acceptance)


def only_accepts_patch(run: Run, remarks: Sequence[Feedback]) -> bool:
    """Whether these remarks only accept the patch that stands, so that no agent has anything to do."""
    result = run.result
    evidence = run.evidence_at(result.step) if result else None
    if not (result and result.patch and evidence and evidence.awaits_acceptance):
        return False
    shown = [each.key for each in evidence.weakenings]
    return all((remark.accepts, remark.patch) == (shown, result.patch.diff) for remark in remarks)


def with_leave(run: Run, step: str, evidence: Evidence) -> Evidence:
    """New evidence stays accepted after a clean rebase, and where it weakens only tests that may change."""
    if not evidence.weakened:
        return evidence
    at = run.steps[step]
    earlier = run.evidence_at(at.parent) if at.agent == "rebase" else None
    if earlier and earlier.accepted_by and earlier.lists_edits_of(evidence):
        return evidence.accepted(earlier.accepted_by)
    for remark in run.feedback:
        if remark.accepts and all(_concerns(each, remark.accepts) for each in evidence.weakenings):
            return evidence.accepted(remark.author)
    return evidence


def _concerns(weakening: GateFinding, allowed: Sequence[str]) -> bool:
    """Whether it weakens only the tests with these ids. An edit names its test as the source does."""
    names = {name for test in allowed for name in (test, _own_name(test))}
    return bool(weakening.tests) and names.issuperset(weakening.tests)


def _own_name(test: str) -> str:
    return re.split(r"::| > |[.#](?!.* )", test.partition("[")[0])[-1]
