"""What each kind of warning is written as."""

from collections.abc import Callable, Iterator

from agents.evidence.verification import Verification

Found = Iterator[tuple[str, int, str]]
"""A path, a line and a sentence for each place."""

Finder = Callable[[Verification], Found]
