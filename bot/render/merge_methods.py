"""Describes how each file of a patch was merged onto code that had moved."""

from collections.abc import Sequence

from agents.journal import Step

_METHODS = {
    "trivial": "only one side changed it",
    "line": "line merge",
    "syntax": "syntax-tree merge",
    "rename": "syntax-tree merge, following a rename",
    "move": "syntax-tree merge, following a move",
    "lock": "taken from the branch, to be regenerated",
}


def describe_merges(steps: Sequence[Step], author: str) -> dict[str, str]:
    """By path, how the patch was carried onto code that had moved. `author` is the agent that writes it."""
    found: dict[str, str] = {}
    for at, step in enumerate(steps):
        if not step.merge:
            continue
        resolved = any(later.agent == author and later.submission for later in steps[at + 1 :])
        how = "a model resolved a conflict" if resolved else "a conflict, not resolved"
        # A later, easier merge must not hide that a model had a hand in the file.
        found = {path: _METHODS.get(way, way) for path, way in step.merge.methods.items()} | {
            path: way for path, way in found.items() if "conflict" in way or path not in step.merge.methods
        }
        found |= {path: f"{how} ({reason})" for path, reason in step.merge.conflicts.items()}
    return found
