"""A revision may not weaken the tests of the patch that it revises, though the baseline lacks them."""

from agents.evidence.change import Change
from agents.evidence.command_results import FAILING, blocker, succeeded, with_status
from agents.evidence.gates.existing_tests import weakening
from agents.evidence.record import GateFinding, name_some
from agents.evidence.verdict import Verdict, fault
from agents.evidence.verification import Verification


def earlier_tests(verification: Verification) -> Verdict:
    """Gate: a fault for each test of the earlier patch that this revision weakens."""
    if not (earlier := verification.reproducer.earlier):
        return Verdict()
    revision = Change(verification.change.repository, earlier.tree, verification.change.tree)
    weakened = [weakening(edit) for edit in revision.edits]
    if not weakened and earlier.command and (verification.proven or not verification.reproducer.command):
        weakened = _failing_as_written(verification, revision, earlier.command)
    return Verdict.of(weakened)


def _failing_as_written(verification: Verification, revision: Change, command: str) -> list[GateFinding]:
    """Run the earlier patch's tests on the revised code, and return a weakening if some newly fail.

    This finds an edit to their inputs, helpers or data.
    """
    change = verification.change
    tree = revision.with_old_tests(change.tree)
    if tree == change.tree and command == verification.reproducer.command:
        return []
    result = verification.environment.test(tree, command)
    if blocker(result) or succeeded(result):
        return []
    known = {name for name, case in verification.after_cases.items() if case.status in FAILING}
    failing = with_status(result, *FAILING) or [f"`{command}`"]
    if not (failing := [name for name in failing if name not in known]):
        return []
    edited = change.repository.changed_paths(tree, change.tree) or list(revision.files)
    text = f"As they were before this revision, these tests now fail: {name_some(failing)}."
    return [
        fault("weakened", text, failing).model_copy(update={"path": path, "line": 1}) for path in edited[:1]
    ]
