"""The parts from which a merged node is written."""

from typing import NamedTuple

from merge.syntax import Node

BASE, OURS, THEIRS = 0, 1, 2


def other(side: int) -> int:
    """Return the opposite side: `THEIRS` for `OURS`, and `OURS` for `THEIRS`."""
    return OURS + THEIRS - side


class Graft(NamedTuple):
    """Three versions of a run of siblings that `side` wrapped or unwrapped. Their merge replaces its run."""

    side: int
    runs: list[list[Node]]


class Pick(NamedTuple):
    """One child of a merged node, in each version that has it."""

    base: Node | None
    ours: Node | None
    theirs: Node | None
    graft: Graft | None = None

    @staticmethod
    def only(side: int, node: Node, graft: Graft | None = None) -> "Pick":
        """Build a pick for a node that only one side has."""
        return Pick(None, node, None, graft) if side == OURS else Pick(None, None, node, graft)

    @property
    def versions(self) -> tuple[Node | None, Node | None, Node | None]:
        """The child's node in the base, ours and theirs, with None where a version lacks it."""
        return self.base, self.ours, self.theirs

    @property
    def node(self) -> Node:
        """Our version of the child if there is one, and otherwise theirs."""
        node = self.ours or self.theirs
        assert node
        return node
