"""What a failing test executes, against what passing tests do: spectrum-based fault localisation."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from agents.evidence.code import Code
from agents.evidence.related import related_tests
from agents.evidence.results import FAILING
from agents.evidence.suites import within
from agents.evidence.tracing import Probe, met, probes_before, recording
from merge.languages import language_for

if TYPE_CHECKING:
    from agents.environments import Environment, Result

MAX_BYTES = 700_000
MAX_PROBES = 8000
PASSING_RUNS = 3
SECONDS = 60
"""For each run. After one that took half of that, no other is started."""


def spectrum(
    environment: Environment, failure: Result, test_paths: Sequence[str], sources: Sequence[str]
) -> dict[str, dict[int, float]]:
    """Ochiai's measure for each block of `sources` that the failing tests execute, by path and first line."""
    repository = environment.repository
    probes = list(_block_probes(environment, failure.tree, sources))[:MAX_PROBES]
    if not probes:
        return {}
    failing = _run_failing(environment, failure, recording(repository, failure.tree, probes))
    executed, passing = met(probes, failing.trace), Counter[Probe]()
    if executed and failing.seconds < SECONDS / 2:
        files = list(dict.fromkeys([*(case.file for case in failing.cases or () if case.file), *test_paths]))
        for result in _run_passing(environment, failure, probes, files, sources):
            passing.update(met(probes, result.trace))
    found: dict[str, dict[int, float]] = {}
    for probe in filter(executed.__contains__, probes):
        found.setdefault(probe.path, {})[probe.node.line] = 1 / math.sqrt(1 + passing[probe])
    return found


def _block_probes(environment: Environment, tree: str, sources: Sequence[str]) -> Iterator[Probe]:
    """One where each block begins, and one after each statement that holds blocks and so may not return."""
    room = MAX_BYTES
    for path in sources:
        file, language = environment.repository.read(tree, path), language_for(path)
        if not (file and language) or len(file.content) > room:
            continue
        room -= len(file.content)
        code = Code.read(file.content, language)
        starts = [each for each in code.statements if not each.function and not each.children] if code else []
        for holder in code.statements if code else ():
            held = [each for each in holder.children if not each.is_docstring]
            starts += [
                each
                for at, each in enumerate(held)
                if not at or held[at - 1].children or held[at - 1].node.parent is not each.node.parent
            ]
        found = (probe for each in starts if not each.is_function for probe in probes_before(path, each))
        yield from {probe.start: probe for probe in found}.values()


def _run_failing(environment: Environment, failure: Result, tree: str) -> Result:
    """The reproducer's command may run passing tests too, which would blur the picture."""
    cases = [case for case in failure.cases or () if case.status in FAILING]
    suites = environment.suites([case.file for case in cases if case.file])
    if failure.passed and cases and suites:
        result = environment.run_suite(tree, suites[0], cases=cases, seconds=SECONDS)
        if result.trace:
            return result
    return environment.test(tree, failure.command, seconds=SECONDS)


def _run_passing(
    environment: Environment, failure: Result, probes: list[Probe], files: list[str], sources: Sequence[str]
) -> Iterator[Result]:
    """The passing tests beside the failing ones, and then other files' tests, a file in each run."""
    repository = environment.repository
    tree = recording(repository, failure.tree, probes)
    others = [path for path in related_tests(repository, tree, sources[:10]) if path not in files]
    for suite in environment.suites(files)[:1]:
        old = [path for path in within(suite, files) if path in repository.entries(environment.baseline)]
        runs = [(tree, [path]) for path in within(suite, others)[::-1]]
        if old and not (set(old) & {probe.path for probe in probes}):
            as_before = {path: repository.read(environment.baseline, path) for path in old}
            runs.insert(0, (repository.tree_with(tree, as_before), old))
        for each, paths in runs[:PASSING_RUNS]:
            result = environment.run_suite(each, suite, files=paths, seconds=SECONDS)
            # A run that met every failure again is no passing run.
            if not _repeats(failure, result):
                yield result
            if result.seconds > SECONDS / 2:
                return


def _repeats(failure: Result, result: Result) -> bool:
    failing = [
        {case.id for case in each.cases or () if case.status == "failed"} for each in (failure, result)
    ]
    return bool(failing[0]) and failing[0] <= failing[1]
