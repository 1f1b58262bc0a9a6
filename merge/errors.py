"""The exceptions that stop a merge."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from merge.syntax import Node


class MergeError(Exception):
    """The merge could not be tried: git is missing, or a repository or revision does not exist."""


class Doubt(Exception):
    """The two sides cannot be merged with confidence. It is reported as a conflict."""

    def __init__(self, reason: str, name: bytes = b"") -> None:
        super().__init__(reason)
        self.name = name
        """The name that caused the conflict, if any. Changes that mention it get conflict markers."""


class NodeDoubt(Doubt):
    """A Doubt about one syntax node, whose line number is added to the message."""

    def __init__(self, node: "Node", what: str) -> None:
        super().__init__(f"{what} (near line {node.line})")
        self.node = node


class PastLimit(Exception):
    """The file is too large, deep or slow to merge by syntax, so it is merged by line."""


class Unreadable(PastLimit):
    """The file is not valid in its format."""

    def __init__(self, format_name: str) -> None:
        super().__init__(f"does not parse as {format_name}")


def shown(name: bytes) -> str:
    """Format a name for a message: decoded, cut to 100 bytes and put in backticks."""
    return f"`{name[:100].decode(errors='replace')}`"
