"""Chooses the whitespace and commas between the children of a merged node."""

from collections import Counter
from collections.abc import Iterator

from merge.diff import choose
from merge.items import Commas, comma_after
from merge.picks import OURS, THEIRS, Pick
from merge.syntax import Node, Source


def reindent(source: Source, start: int, end: int, old: bytes, new: bytes) -> bytes:
    """Return the source from `start` to `end` with indentation `old` changed to `new`.

    The first line, blank lines and lines inside strings are left as they are.
    """
    text = source.text[start:end]
    if old == new:
        return text
    lines = text.split(b"\n")
    offset = start + len(lines[0])
    for index, line in enumerate(lines[1:], 1):
        has_code = line.strip() or index == len(lines) - 1
        if has_code and line.startswith(old) and not source.in_string(offset):
            lines[index] = new + line[len(old) :]
        offset += len(line) + 1
    return b"\n".join(lines)


def merge_whitespace(base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
    """Three-way merge a piece of whitespace, where None means that a version has none to offer.

    If both sides changed it, the one with more line breaks wins, and then the longer, whichever side is ours.
    """
    changed = [each for each in (ours, theirs) if each is not None and each != base]
    return max(changed, key=lambda each: (each.count(b"\n"), len(each), each)) if changed else base


class ChildLayout:
    """Lays out the merged children (`picks`) of a node, following its three versions (`runs`)."""

    def __init__(self, runs: list[list[Node]], picks: list[Pick], commas: Commas, indent: bytes) -> None:
        """Record each version's list members, and how its indentation maps to the merged output's."""
        self.picks, self.commas, self.indent = picks, commas, indent
        self.anchors = [run[0].indent for run in runs]
        self.members = [[node for node in run if commas.separates(node)] for run in runs]
        self.last_member = next((pick for pick in picks[::-1] if commas.separates(pick.node)), None)
        # A child that one side added lines up with its siblings, even if the other side shifted those.
        votes = Counter(vote for pick in picks for vote in self._columns_of(pick))
        self.columns = {(version, old): new for (version, old, new), _ in votes.most_common()[::-1]}

    def __iter__(self) -> Iterator[tuple[bytes, Pick, bytes, bytes]]:
        """Yield (whitespace before, pick, indentation, comma after) for each merged child."""
        before = None
        for pick in self.picks:
            gap = self._gap(before, pick) if before else b""
            _, broken, indent = gap.rpartition(b"\n")
            yield gap, pick, indent if broken else self.indent, self._comma(pick)
            before = pick

    def _columns_of(self, pick: Pick) -> list[tuple[int, bytes, bytes]]:
        """Return (version, its indentation, merged indentation) for each version of a child.

        The list is empty unless the child is code that starts a line in all three versions.
        """
        nodes = [node for node in pick.versions if node and b"\n" in node.gap]
        if len(nodes) < 3 or not pick.node.named or pick.node.is_comment:
            return []
        column = merge_whitespace(
            *(self._shifted(version, node.indent) for version, node in enumerate(nodes))
        )
        return [(version, node.indent, column or b"") for version, node in enumerate(nodes)]

    def _shifted(self, version: int, indent: bytes) -> bytes:
        """Translate an indentation from one version of the parent to the merged parent's indentation."""
        anchor = self.anchors[version]
        return self.indent + indent[len(anchor) :] if indent.startswith(anchor) else indent

    def _gap_before(self, version: int, node: Node, lined_up: bool = True) -> bytes:
        """Return the whitespace before a node in its version, reindented for the merged output."""
        head, broken, indent = node.gap.rpartition(b"\n")
        if not broken or node.kind == "end of file":
            return node.gap
        column = self.columns.get((version, indent)) if lined_up and node.named else None
        return head + broken + (self._shifted(version, indent) if column is None else column)

    def _next(self, node: Node) -> Node | None:
        """Return the node's next sibling, skipping a separating comma, or None."""
        comma = comma_after(node) if self.commas.fields else None
        return (comma or node).sibling(1)

    def _gap(self, before: Pick, pick: Pick) -> bytes:
        """Return the whitespace between two merged children, from versions where they are adjacent.

        If there is no such version, `_new_gap` chooses it.
        """
        pairs = zip(before.versions, pick.versions, strict=True)
        nodes = [b if a and b and self._next(a) is b else None for a, b in pairs]
        gaps = [self._gap_before(i, node, not all(nodes)) if node else None for i, node in enumerate(nodes)]
        gap = merge_whitespace(*gaps)
        return self._new_gap(before, pick) if gap is None else gap

    def _new_gap(self, before: Pick, pick: Pick) -> bytes:
        """Choose the whitespace between two children that are adjacent in no version, from a similar gap."""
        # The candidates are the gaps before `pick` and after `before`, on each side that has them.
        own: list[tuple[int, Node]] = []
        following: list[tuple[int, Node]] = []
        for side in (OURS, THEIRS):
            if node := pick.versions[side]:
                own.append((side, node))
            previous = _last(before, side)
            if previous and (after := self._next(previous)):
                following.append((side, after))
        # Prefer a gap between the same sorts of neighbours: two items, or a bracket and an item.
        wanted = (_is_boundary(before.node), _is_boundary(pick.node))
        order = own + following if wanted[1] or not wanted[0] else following + own
        fitting = [(side, node) for side, node in order if _boundaries(node) == wanted]
        if before.node.is_comment:
            fitting = [(side, node) for side, node in fitting + order if b"\n" in node.gap] or fitting
        if fitting:
            first = self._gap_before(*fitting[0])
            rivals = [each for each in fitting if (each in own) == (fitting[0] in own)]
            return merge_whitespace(None, first, self._gap_before(*rivals[-1])) or b""
        return self._default_gap(order, pick)

    def _default_gap(self, order: list[tuple[int, Node]], pick: Pick) -> bytes:
        """Choose the whitespace before a child when no similar gap exists.

        It is the first candidate's gap if usable, or else a line break in a block and a space elsewhere.
        """
        gap = self._gap_before(*order[0]) if order else b""
        if b"\n" in gap or _is_boundary(pick.node):
            return gap
        parent, text = pick.node.parent, pick.node.source.text
        if parent and (parent.kind == "file" or parent.kind in pick.node.source.language.shape.blocks):
            return (b"\r\n" if b"\r\n" in text else b"\n") + self.indent
        return b" "

    def _comma(self, pick: Pick) -> bytes:
        """Return the comma to write after a merged child, or empty bytes if it takes none.

        The last member gets one only if a three-way merge of the versions' trailing commas keeps it.
        """
        if not self.commas.separates(pick.node):
            return b""
        if pick is self.last_member:
            has_trailing_comma = (bool(run and comma_after(run[-1])) for run in self.members)
            if not choose(*has_trailing_comma):
                return b""
        own = [self._comma_of(version, node) for version, node in enumerate(pick.versions)]
        usual = (self._comma_of(version, run[0]) for version, run in enumerate(self.members) if run)
        return merge_whitespace(*own) or next(filter(None, usual), b",")

    def _comma_of(self, version: int, node: Node | None) -> bytes | None:
        """Return the comma after a node in its version, with any whitespace before it, or None."""
        comma = comma_after(node) if node else None
        return self._gap_before(version, comma) + comma.text if comma else None


def _last(pick: Pick, side: int) -> Node | None:
    """Return a pick's node on one side or, if it stands for a run of unwrapped nodes, the run's last."""
    node = pick.versions[side]
    return pick.graft.runs[side][-1] if pick.graft and node is pick.graft.runs[side][0] else node


def _is_boundary(node: Node | None) -> bool:
    """True for a boundary and not an item: None, a file's start or end, or a token such as a bracket.

    Commas and semicolons are not boundaries.
    """
    return (
        node is None or node.kind in ("start of file", "end of file") or not (node.named or node.kind in ",;")
    )


def _boundaries(node: Node) -> tuple[bool, bool] | None:
    """Return whether the previous sibling and the node are each a boundary token. None for a first child."""
    return (_is_boundary(node.sibling(-1)), _is_boundary(node)) if node.index else None
