"""Reads the Test Anything Protocol out of a command's output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

MAX_DEPTH = 20
MAX_MESSAGE_LINES = 40

_PLAN = re.compile(r"(?m)^ *(TAP version \d+|1\.\.\d+( *#.*)?)\r?$")
_POINT = re.compile(r"( *)(not )?ok\b *(\d*) *(?:- )?(.*)")
_DIRECTIVE = re.compile(r"(?i)(?:^| )# *(?:(skip|todo)\w*\b|time=).*")
_HEADING = re.compile(r"# (?!Subtest\b|(?:tests|pass|fail|skip|todo) +\d|ok$)(\w.*)")


@dataclass(frozen=True)
class TapTest:
    """The result of one test in TAP output."""

    names: tuple[str, ...]  # those of the subtests around it first
    status: Literal["passed", "failed", "error", "skipped"]
    message: str


@dataclass(eq=False)
class _TapPoint:
    """One `ok` or `not ok` line of TAP, with its diagnostics and the points nested under it."""

    indent: int
    name: str
    status: Literal["passed", "failed", "skipped"]
    children: list["_TapPoint"]
    details: list[str] = field(default_factory=list)
    announced: bool = False  # by a `# Subtest` line, so it is a test even if it has no points of its own


def read_tap(output: str) -> list[TapTest] | None:
    """The tests in TAP output, or None if it is not TAP. A subtest's assertions count as one test."""
    if not _PLAN.search(output):
        return None
    points = _points(output.splitlines())
    # What is still indented belongs to a subtest that never finished, and so has no name.
    tests: list[TapTest] = []
    for point in points:
        if not point.indent:
            tests += _tests(point, ())
    return tests or None


def _points(lines: list[str]) -> list[_TapPoint]:
    """Parse test points into a tree. A subtest's points are indented, and come before its result."""
    pending: list[_TapPoint] = []
    heading, block_end, previous = "", None, ""
    for line in lines:
        if block_end is not None:
            block_end = None if line.rstrip() == block_end else block_end
            pending[-1].details.append(line.strip())
        elif pending and line.rstrip() == f"{' ' * pending[-1].indent}  ---":
            block_end = line.rstrip().replace("---", "...")
        elif found := _POINT.fullmatch(line):
            pending.append(_point(found, heading, pending))
            pending[-1].announced = previous.startswith(f"{found[1]}# Subtest")
        elif line.startswith("#"):
            if pending and pending[-1].status == "failed":
                pending[-1].details.append(line.lstrip("# "))
            if title := _HEADING.fullmatch(line):
                heading = title[1]
        previous = line
    return pending


def _point(found: re.Match[str], heading: str, pending: list[_TapPoint]) -> _TapPoint:
    """Build a test point from an `ok` or `not ok` line, moving its indented children out of `pending`."""
    indent, start = len(found[1]), len(pending)
    while start and pending[start - 1].indent > indent:
        start -= 1
    children = pending[start:]
    del pending[start:]
    directive = _DIRECTIVE.search(found[4])
    name = (found[4][: directive.start()] if directive else found[4]).replace("\\#", "#").strip()
    # Flat TAP often has a comment with the test's name, and then assertions that all read alike.
    if heading and not indent and not children:
        name = f"{heading} > {name}" if name else heading
    name = name or f"test {found[3]}"
    if directive and directive[1]:
        return _TapPoint(indent, name, "skipped", children)
    return _TapPoint(indent, name, "failed" if found[2] else "passed", children)


def _tests(point: _TapPoint, outer: tuple[str, ...]) -> Iterator[TapTest]:
    """Yield the test results of a TAP point and its subtests. `outer` names the enclosing tests.

    Plain assertions are folded into the test that contains them. A point with subtests gets its own result
    only if it has assertions too, or failed though no subtest did, which is an "error".
    """
    names = (*outer, point.name)
    inner = point.children if len(names) < MAX_DEPTH else []
    subtests = [child for child in inner if child.children or child.announced]
    for child in subtests:
        yield from _tests(child, names)
    failures = [each for each in (*point.children, point) if each.status == "failed" and each not in subtests]
    lines: list[str] = []
    for failure in failures:
        lines += [failure.name, *failure.details]
    message = "\n".join(lines[:MAX_MESSAGE_LINES])
    if subtests and failures == [point] and all(child.status != "failed" for child in subtests):
        yield TapTest(names, "error", message)  # It crashed, or ran out of time.
    elif not subtests:
        yield TapTest(names, point.status, message)
    elif len(subtests) < len(point.children):  # It has assertions of its own beside them.
        yield TapTest(names, "failed" if failures[1:] else "passed", message)
