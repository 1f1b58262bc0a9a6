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
    """For each path, a phrase that says how the patch was merged onto newer code, such as "line merge".

    `author` is the agent that writes the patch. A conflict counts as resolved once it submits again.
    """
    found: dict[str, str] = {}
    for at, step in enumerate(steps):
        if not step.merge:
            continue
        resolved = any(later.agent == author and later.submission for later in steps[at + 1 :])
        how = "a model resolved a conflict" if resolved else "a conflict, not resolved"
        earlier = found
        found = {path: _METHODS.get(method, method) for path, method in step.merge.methods.items()}
        for path, description in earlier.items():
            # A later, easier merge must not hide that a model edited the file.
            if "conflict" in description or path not in step.merge.methods:
                found[path] = description
        found |= {path: f"{how} ({reason})" for path, reason in step.merge.conflicts.items()}
    return found
