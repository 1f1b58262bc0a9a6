"""Names the tests that the verdict says nothing about, because they did not run."""

from collections.abc import Iterator

from agents.evidence.command_results import FAILING, with_status
from agents.evidence.parsed_tests import Test, owner
from agents.evidence.record import GateFinding, name_some
from agents.evidence.related_test_files import is_among, related_tests
from agents.evidence.suites import paths_in_suite
from agents.evidence.verdict import Verdict
from agents.evidence.verification import Verification

MAX_FILES = 3


def not_run(v: Verification) -> Verdict:
    return Verdict.of([*_cannot_run(v), *_never_collected(v)])


def _cannot_run(v: Verification) -> Iterator[GateFinding]:
    """Tests that do not load, or lack a fixture, on either tree. Those near the change are named first."""
    errors = {name for name, case in v.table.base_cases.items() if case.status == "error"}
    stuck = [case for case in v.after_cases.values() if case.status == "error" and case.id in errors]
    if not stuck:
        return
    related = related_tests(v.change.repository, v.change.tree, list(v.change.files))
    stuck.sort(key=lambda case: not is_among(case, related))
    names = [case.id for case in stuck]
    text = f"These tests cannot run here, with or without the change: {name_some(names)}."
    if reason := stuck[0].message.strip():
        text += f" The first stops with: {reason.splitlines()[-1][:200]}"
    yield _warning(stuck[0].file or next(iter(v.change.files), ""), 1, text, names)


def _never_collected(v: Verification) -> Iterator[GateFinding]:
    """Files with new tests from which no suite takes any. Each is run by itself, to say whether it fails."""
    if not v.runs or any(run.after.cases is None or run.files or run.cut_short for run in v.runs):
        return
    cases = list(v.after_cases.values())
    if any(case.status == "error" and not case.file for case in cases):
        return  # It may be this very file that does not load.
    edits = v.change.edits
    ran = {case.file for case in cases}
    if v.reproducer.command:  # The proof has run these files, and says so if the suite does not.
        ran.update(v.reproducer.first_paths)
    unnamed = (owner(edits.new_tests, case.id, None) for case in cases if not case.file)
    ran |= {test.path for test in unnamed if test}
    first_tests: dict[str, Test] = {}
    for test in edits.added:
        if test.path not in ran:
            first_tests.setdefault(test.path, test)
    for path, test in list(first_tests.items())[:MAX_FILES]:
        text = f"The repository's test command does not run the tests in {path}."
        suite = next((run.suite for run in v.runs if paths_in_suite(run.suite, [path])), None)
        if suite and v.environment.discovery.can_narrow(v.change.tree, suite, [path]):
            result = v.environment.run_suite(v.change.tree, suite, files=[path])
            if failing := [name for name in with_status(result, *FAILING) if name not in v.after_cases]:
                text += f" When the file is run by itself, these fail: {name_some(failing)}."
        yield _warning(path, test.line, text, [test.name])


def _warning(path: str, line: int, text: str, tests: list[str]) -> GateFinding:
    return GateFinding(
        kind="not-run", severity="warning", path=path, line=line, text=text, tests=tuple(tests)
    )
