"""What the kinds of warning have in common."""

from collections.abc import Callable, Iterator

from agents.evidence.file_change import FileChange
from agents.evidence.verification import Verification
from agents.project.paths import FileKind, kind_of

Found = Iterator[tuple[str, int, str]]
"""A path, a line and a sentence for each place."""

Finder = Callable[[Verification], Found]


def shipped_files(verification: Verification) -> list[FileChange]:
    """The project's own changed code, less its documentation, examples and benchmarks."""
    return [file for file in verification.change.own_code_files if kind_of(file.path) != FileKind.DOCS]
