"""Merges three syntax trees by splicing their bytes. It descends only where both sides changed."""

from collections.abc import Iterator
from typing import NamedTuple

from merge.additions import is_named
from merge.declarations import inner_declaration
from merge.diff import choose, chunks, is_conflict
from merge.errors import NodeDoubt
from merge.items import Commas, group
from merge.layout import ChildLayout, reindent
from merge.matching import in_block
from merge.picks import OURS, Graft, Pick
from merge.prose import merge_words
from merge.siblings import combine
from merge.syntax import WORD, Node, Source, same


class Placed(NamedTuple):
    """A syntax node, and the byte range where it was written in the merged text."""

    node: Node
    start: int
    end: int


class Weave:
    """The output of a syntax-tree merge: its text, and the nodes to check by parsing it again."""

    def __init__(self) -> None:
        self.text = bytearray()
        self.placed: list[Placed] = []


# A step yields text, and the steps for its parts. `weave` runs them on a stack, to avoid recursion.
Steps = Iterator["bytes | Steps"]


def weave(base: Source, ours: Source, theirs: Source) -> Weave:
    """Three-way merge parsed files by syntax tree, and return the merged text. Raises Doubt."""
    result = Weave()
    stack = [_merge_siblings([each.root.children for each in (base, ours, theirs)], b"", result)]
    while stack:
        step = next(stack[-1], None)
        if step is None:
            stack.pop()
        elif isinstance(step, bytes):
            result.text += step
        else:
            stack.append(step)
    return result


def _merge_siblings(runs: list[list[Node]], indent: bytes, result: Weave) -> Steps:
    """Merge three lists of sibling nodes, yielding each child's whitespace, merge steps and comma."""
    commas = Commas(runs)
    picks = combine(*(group(commas.without(run)) for run in runs))
    for gap, pick, column, comma in ChildLayout(runs, picks, commas, indent):
        yield gap
        if pick.graft:
            yield _merge_graft(pick.node, pick.graft, column, result)
        else:
            yield _merge_and_record(pick, column, result)
        yield comma


def _merge_and_record(pick: Pick, indent: bytes, result: Weave, moved: Node | None = None) -> Steps:
    """Yield the steps that write one merged child, then record its byte range in `result.placed`.

    It is recorded only if it is new or changed by both sides, or if `moved` gives the node to record it as.
    """
    start = len(result.text)
    yield _merge_pick(pick, indent, result)
    if moved or pick.base is None or _changed_by_both(pick):
        result.placed.append(Placed(moved or pick.node, start, len(result.text)))


def _changed_by_both(pick: Pick) -> bool:
    """True if a child has the same kind in all three versions, and different text in each."""
    nodes = [node for node in pick.versions if node]
    return len({node.loose for node in nodes}) == 3 and len({node.kind for node in nodes}) == 1


def _copy(node: Node, indent: bytes) -> bytes:
    """Return a node's source text, reindented to `indent`."""
    return reindent(node.source, node.start, node.end, node.indent, indent)


def _merge_pick(pick: Pick, indent: bytes, result: Weave) -> bytes | Steps:
    """Merge one child: return its text, or the steps that merge its parts if both sides changed it.

    The text is reindented to `indent`. Raises Doubt if the sides' changes conflict.
    """
    base, ours, theirs = pick.versions
    if not (base and ours and theirs):
        return max(_copy(node, indent) for node in (ours, theirs) if node)
    for first, second, winner in ((base, ours, theirs), (base, theirs, ours), (ours, theirs, ours)):
        if first.indent == second.indent and first.text == second.text:
            return _copy(winner, indent)
    nodes = [base, ours, theirs]
    if len({node.kind for node in nodes}) > 1:
        return _merge_rewrapped(nodes, indent, result)
    if any(node.is_atom for node in nodes):
        return _merge_atom(nodes, indent)
    _check_arguments(nodes)
    return _merge_siblings([node.children for node in nodes], indent, result)


def _merge_rewrapped(nodes: list[Node], indent: bytes, result: Weave) -> Steps:
    """Return the steps that merge a declaration which gained or lost a decorator or an `export`.

    Raises Doubt if the sides changed its wrappers differently.
    """
    inner = [inner_declaration(node) for node in nodes]
    shells = [
        (node.source.text[node.start : core.start].split(), node.source.text[core.end : node.end].split())
        for node, core in zip(nodes, inner, strict=True)
    ]
    if is_conflict(*shells) or len({core.kind for core in inner}) > 1:
        raise NodeDoubt(nodes[1], "both sides changed a declaration's decorators, export or kind")
    side = shells.index(choose(*shells), 1)
    return _merge_graft(nodes[side], Graft(side, [[core] for core in inner]), indent, result)


def _merge_graft(host: Node, graft: Graft, indent: bytes, result: Weave) -> Steps:
    """Yield the text of `host`, with the code that one side wrapped or unwrapped in it merged three ways.

    `graft` holds that code's three versions. The rest of `host` is copied, reindented to `indent`.
    """
    run = graft.runs[graft.side]
    inner = indent + run[0].indent.removeprefix(host.indent)
    yield reindent(host.source, host.start, run[0].start, host.indent, indent)
    if all(len(each) == 1 and each[0].kind == run[0].kind for each in graft.runs) and not in_block(run[0]):
        # An operand has another role inside the wrap, so it would not be matched.
        base, ours, theirs = (each[0] for each in graft.runs)
        edited = theirs if graft.side == OURS else ours
        yield _merge_and_record(Pick(base, ours, theirs), inner, result, edited)
    else:
        yield _merge_siblings(graft.runs, inner, result)
    yield reindent(host.source, run[-1].end, host.end, host.indent, indent)


def _merge_atom(nodes: list[Node], indent: bytes) -> bytes:
    """Merge three versions of a token, string or comment by line, and return the text at `indent`.

    Where lines conflict, a change of layout alone gives way, and a comment or docstring is merged by word.
    Raises Doubt if that fails.
    """
    base, ours, theirs = nodes
    merged: list[bytes] = []
    for old, mine, other in chunks(*(_copy(node, indent).split(b"\n") for node in nodes)):
        if is_conflict(old, mine, other):
            if same([base], [ours]) != same([base], [theirs]):
                return _copy(theirs if same([base], [ours]) else ours, indent)
            if same([ours], [theirs]):
                return max(_copy(ours, indent), _copy(theirs, indent))
            is_prose = ours.is_comment or ours.text.startswith(b'"""')
            if is_prose and (words := merge_words(*(_copy(node, indent) for node in nodes))):
                return words
            raise NodeDoubt(ours, f"both sides changed the same {'comment' if ours.is_comment else 'code'}")
        merged += choose(old, mine, other)
    return b"\n".join(merged)


def _check_arguments(nodes: list[Node]) -> None:
    """Raise Doubt if one side changed a call's positional argument count and the other conflicts.

    The other side conflicts if it changed the count differently, or changed which function is called.
    """
    lists = [each for node in nodes if (each := node.child("arguments"))]
    if len(lists) < 3:
        return
    counts = [sum(c.named and not c.is_comment and not is_named(c) for c in each.children) for each in lists]
    if len(set(counts)) == 3:
        raise NodeDoubt(nodes[1], "both sides changed the number of arguments of one call")
    callees = [
        WORD.findall(node.source.text, node.start, each.start)[-1:]
        for node, each in zip(nodes, lists, strict=True)
    ]
    for one, other in ((1, 2), (2, 1)):
        if callees[one] != callees[0] == callees[other] and counts[other] != counts[0] == counts[one]:
            raise NodeDoubt(
                nodes[one], "one side calls another function, and the other changed the arguments"
            )
