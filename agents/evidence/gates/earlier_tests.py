"""A revision may not weaken the tests of the patch that it revises, though the baseline lacks them."""

from agents.evidence.change import Change
from agents.evidence.command_results import FAILING, blocker, succeeded, with_status
from agents.evidence.gates.existing_tests import weakening
from agents.evidence.record import GateFinding, name_some
from agents.evidence.verdict import Verdict, fault
from agents.evidence.verification import Verification


def earlier_tests(v: Verification) -> Verdict:
    if not (earlier := v.reproducer.earlier):
        return Verdict()
    revision = Change(v.change.repository, earlier.tree, v.change.tree)
    weakened = [weakening(edit) for edit in revision.edits]
    if not weakened and earlier.command and (v.proven or not v.reproducer.command):
        weakened = _failing_as_written(v, revision, earlier.command)
    return Verdict.of(weakened)


def _failing_as_written(v: Verification, revision: Change, command: str) -> list[GateFinding]:
    """Runs the earlier tests on the revised code, to find an edit to their inputs, helpers or data."""
    tree = revision.with_old_tests(v.change.tree)
    if tree == v.change.tree and command == v.reproducer.command:
        return []
    result = v.environment.test(tree, command)
    if blocker(result) or succeeded(result):
        return []
    known = {name for name, case in v.after_cases.items() if case.status in FAILING}
    failing = with_status(result, *FAILING) or [f"`{command}`"]
    if not (failing := [name for name in failing if name not in known]):
        return []
    edited = v.change.repository.changed_paths(tree, v.change.tree) or list(revision.files)
    text = f"As they were before this revision, these tests now fail: {name_some(failing)}."
    return [
        fault("weakened", text, failing).model_copy(update={"path": path, "line": 1}) for path in edited[:1]
    ]
