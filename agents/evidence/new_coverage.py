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


def newly_reached(v: Verification) -> str | None:
    """A sentence that lists them, if a trace could be taken."""
    if not v.runs or (isinstance(v.reproducer, FoundTests) and v.table.after.seconds > MAX_SUITE_SECONDS):
        return None
    repository, probes = v.change.repository, _probes(v)
    if not probes:
        return None
    v.progress("Seeing which lines the new tests reach")
    files = [*related_tests(repository, v.change.tree, list({p.path for p in probes})), *v.change.test_paths]
    trees = (v.change.base, v.change.tree)
    before, after = (met(probes, v.run_suites(recording(repository, t, probes), files).trace) for t in trees)
    if not after:
        return None
    new = [probe for probe in probes if probe in after - before]
    places = [
        f"{path}:{','.join(_ranges(sorted({probe.node.line for probe in found})))}"
        for path, found in groupby(new, key=lambda probe: probe.path)
    ]
    if not places:
        return "The new tests reach no line that the existing tests did not."
    return f"The new tests reach these lines for the first time: {name_some(places)}."


def _probes(v: Verification) -> list[TraceProbe]:
    """At every statement of the files that hold most of the names which the new tests use."""
    words = {word for test in v.change.edits.written for word in test.words if word.isidentifier()}
    names = sorted(words, key=lambda word: (-len(word), word))[:MAX_NAMES]
    holding = Counter(path for name in names for path in v.change.files_with([name]))
    sources = [path for path, _ in holding.most_common() if kind_of(path) == FileKind.SOURCE]
    probes: list[TraceProbe] = []
    for path in sorted(sources[:MAX_FILES]):
        language = language_for(path)
        code = ParsedCode.read(v.change.text(path), language) if language else None
        statements = code.statements if code and path not in v.change.files else []
        probes += [
            probe for each in statements if not each.is_docstring for probe in probes_before(path, each)
        ]
    return list(dict.fromkeys(probes))[:MAX_PROBES]


def _ranges(lines: list[int]) -> list[str]:
    runs = (
        [line for _, line in run] for _, run in groupby(enumerate(lines), key=lambda pair: pair[1] - pair[0])
    )
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
