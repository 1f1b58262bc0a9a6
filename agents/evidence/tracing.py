"""Sees which statements a command executes, by adding a probe before each. It needs no coverage tool."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from agents.evidence.file_change import FileChange, StatementHunk
from agents.evidence.statements import Statement
from agents.workspace.repository import Changes, File, Repository
from merge.languages.testing import Tracing
from merge.syntax import BOM, Node

MAX_PROBES = 2000


@dataclass(frozen=True)
class TraceProbe:
    """A place in a function where code can be inserted, to see whether it is executed."""

    path: str
    node: Node
    """A statement, or the expression that is a function's whole body."""
    start: int
    function: Node


def probes_before(path: str, statement: Statement) -> list[TraceProbe]:
    """The trace probes that show whether a statement runs: usually one, at the nearest legal place.

    A function's is at its first statement. Other code outside functions has probes only in its lambdas.
    """
    language = statement.node.source.language
    if statement.is_function and statement.children:
        return probes_before(path, statement.children[0])
    if not statement.function:
        return list(_expression_bodies(path, statement)) if language.tracing.wrap else []
    if re.match(language.tracing.constant, statement.function.text):
        return []
    for each in (statement, *statement.ancestors()):
        if each.function is not statement.function or not each.parent:
            break
        later = each.parent.children[each.parent.children.index(each) :]
        for place in later:
            if place.node.parent is each.node.parent and _may_precede(place):
                return [TraceProbe(path, place.node, place.start, statement.function)]
    return []


def probes_of(files: Iterable[FileChange]) -> list[TraceProbe]:
    """A trace probe for each changed statement that is inside a function, up to `MAX_PROBES`."""
    places = ((file.path, each) for file in files for each in changed_places(file))
    found = (probe for path, statement in places for probe in probes_before(path, statement))
    return list(dict.fromkeys(found))[:MAX_PROBES]


def changed_places(file: FileChange) -> Iterator[Statement]:
    """Yield the statements that a change adds and, where it only removes some, the one before."""
    for hunk in file.hunks:
        yield from (each for each in hunk.added or _before_removal(hunk) if not each.is_docstring)


def recording(repository: Repository, tree: str, probes: list[TraceProbe]) -> str:
    """Build `tree` with code at each probe that records the probe's index when run. Returns its id."""
    return _instrument(repository, tree, probes, lambda tracing, at: tracing.record.replace("PROBE", str(at)))


def aborting(repository: Repository, tree: str, probes: list[TraceProbe]) -> str:
    """Build `tree` with code at each probe that fails any test which reaches it. Returns its id."""
    return _instrument(repository, tree, probes, lambda tracing, _: tracing.abort)


def met(probes: list[TraceProbe], trace: Iterable[str]) -> set[TraceProbe]:
    """The probes that were executed, given the indexes in a run's trace."""
    recorded = set(trace)
    return {probe for at, probe in enumerate(probes) if str(at) in recorded}


def _before_removal(hunk: StatementHunk) -> list[Statement]:
    """The statement before a hunk's removed code, at its depth. Empty outside a function."""
    first = hunk.removed[0]
    if not (first.function and hunk.previous):
        return []
    depth = sum(1 for _ in first.ancestors())
    outermost_first = [hunk.previous, *hunk.previous.ancestors()][::-1]
    return [outermost_first[min(depth, len(outermost_first) - 1)]]


def _may_precede(statement: Statement) -> bool:
    """True if the language allows a probe to be inserted just before this statement."""
    tracing, parent = statement.node.source.language.tracing, statement.node.parent
    # C#'s grammar puts the label of a `case` among its statements.
    if (after := statement.node.sibling(1)) and after.kind in (":", "when_clause"):
        return False
    return bool(parent and parent.kind in tracing.bodies and not re.match(tracing.fixed, statement.head))


def _expression_bodies(path: str, statement: Statement) -> Iterator[TraceProbe]:
    """Yield a probe for each function in the statement whose body is one expression, as a lambda's."""
    language = statement.node.source.language
    around = dict.fromkeys(node for token in statement.tokens for node in token.ancestors())
    for function in around:
        body = function.child("body") if function.kind in language.naming.functions else None
        if body and body.kind not in language.tracing.bodies:
            yield TraceProbe(path, body, body.start, function)


def _instrument(
    repository: Repository, tree: str, probes: list[TraceProbe], code: Callable[[Tracing, int], str]
) -> str:
    """Build `tree` with the text from `code` inserted at each probe, and return its id."""
    insertions: dict[str, list[tuple[int, str]]] = {}
    for at, probe in enumerate(probes):
        tracing = probe.node.source.language.tracing
        here = insertions.setdefault(probe.path, [_prelude(probe.node)])
        here += _insertions(probe, code(tracing, at))
    changes: Changes = {}
    for path, places in insertions.items():
        file = repository.read(tree, path)
        assert file
        text = file.content
        for offset, added in sorted(places, key=lambda place: place[0])[::-1]:
            text = text[:offset] + added.encode() + text[offset:]
        changes[path] = File(mode=file.mode, content=text)
    return repository.tree_with(tree, changes)


def _insertions(probe: TraceProbe, code: str) -> list[tuple[int, str]]:
    """The (byte offset, text) insertions that put `code` at a probe with valid syntax."""
    node, language = probe.node, probe.node.source.language
    if node.parent is probe.function and (wrap := language.tracing.wrap):
        return [(node.start, f"{wrap[0]}{code}, "), (node.end, wrap[1])]
    line = node.source.text[: probe.start].rpartition(b"\n")[2]
    if language.shape.indented and not line.strip():
        return [(probe.start, f"{code}\n{line.decode()}")]
    return [(probe.start, f"{code} " if code.endswith("}") else f"{code}; ")]


def _prelude(node: Node) -> tuple[int, str]:
    """The byte offset and text of the code that a file needs once for its probes to work."""
    source, tracing = node.source, node.source.language.tracing
    above = next((each for each in source.root.children if each.kind == tracing.prelude_after), None)
    if above:
        return above.end, tracing.prelude
    return (len(BOM) if source.text.startswith(BOM) else 0), tracing.prelude
