"""For a change that only adds tests: the lines that they reach, and that no test reached before."""

from collections import Counter
from itertools import groupby

from agents.evidence.proof_sources import FoundTests
from agents.evidence.record import name_some
from agents.evidence.related_test_files import related_tests
from agents.evidence.statements import ParsedCode
from agents.evidence.tracing import MAX_PROBES, TraceProbe, met, probes_before, recording
from agents.evidence.verification import Verification
from agents.project.paths import FileKind, kind_of
from merge.languages import language_for

MAX_FILES = 5
MAX_NAMES = 20
MAX_SUITE_SECONDS = 10  # The trace takes two more runs, which `verify` does not spend on a slow suite.


def newly_reached(verification: Verification) -> str | None:
    """A sentence that lists the lines which only the new tests execute. None if no trace could be taken.

    This runs the suites on both trees with trace probes.
    """
    change = verification.change
    if not verification.runs or (
        isinstance(verification.reproducer, FoundTests)
        and verification.table.after.seconds > MAX_SUITE_SECONDS
    ):
        return None
    repository, probes = change.repository, _probes(verification)
    if not probes:
        return None
    verification.progress("Seeing which lines the new tests reach")
    files = [*related_tests(repository, change.tree, list({p.path for p in probes})), *change.test_paths]

    def reached(tree: str) -> set[TraceProbe]:
        """Run the tests on `tree` with the probes added, and return the probes that were executed."""
        return met(probes, verification.run_suites(recording(repository, tree, probes), files).trace)

    before, after = reached(change.base), reached(change.tree)
    if not after:
        return None
    new = [probe for probe in probes if probe in after - before]
    places = []
    for path, found in groupby(new, key=lambda probe: probe.path):
        lines = sorted({probe.node.line for probe in found})
        places.append(f"{path}:{','.join(_ranges(lines))}")
    if not places:
        return "The new tests reach no line that the existing tests did not."
    return f"The new tests reach these lines for the first time: {name_some(places)}."


def _probes(verification: Verification) -> list[TraceProbe]:
    """Trace probes for the statements of the unchanged source files that the new tests most likely use.

    These are the files that contain most of the names in those tests.
    """
    change = verification.change
    words = {word for test in change.edits.written for word in test.words if word.isidentifier()}
    names = sorted(words, key=lambda word: (-len(word), word))[:MAX_NAMES]
    holding = Counter(path for name in names for path in change.files_with([name]))
    sources = [path for path, _ in holding.most_common() if kind_of(path) == FileKind.SOURCE]
    probes: list[TraceProbe] = []
    for path in sorted(sources[:MAX_FILES]):
        language = language_for(path)
        code = ParsedCode.read(change.text(path), language) if language else None
        statements = code.statements if code and path not in change.files else []
        for statement in statements:
            if not statement.is_docstring:
                probes += probes_before(path, statement)
    return list(dict.fromkeys(probes))[:MAX_PROBES]


def _ranges(lines: list[int]) -> list[str]:
    """Format sorted line numbers as ranges: [1, 2, 3, 7] becomes ["1-3", "7"]."""
    runs: list[list[int]] = []
    for line in lines:
        if runs and line == runs[-1][-1] + 1:
            runs[-1].append(line)
        else:
            runs.append([line])
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
