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


def not_run(verification: Verification) -> Verdict:
    """Gate: warn of tests that cannot run on either tree, and of new tests that no suite collects."""
    return Verdict.of([*_cannot_run(verification), *_never_collected(verification)])


def _cannot_run(verification: Verification) -> Iterator[GateFinding]:
    """Yield one warning for the tests that have errors, such as a failed import, on both trees.

    Those related to the change are named first.
    """
    change = verification.change
    errors = {name for name, case in verification.table.base_cases.items() if case.status == "error"}
    stuck = [
        case for case in verification.after_cases.values() if case.status == "error" and case.id in errors
    ]
    if not stuck:
        return
    related = related_tests(change.repository, change.tree, list(change.files))
    stuck.sort(key=lambda case: not is_among(case, related))
    names = [case.id for case in stuck]
    text = f"These tests cannot run here, with or without the change: {name_some(names)}."
    if reason := stuck[0].message.strip():
        text += f" The first stops with: {reason.splitlines()[-1][:200]}"
    yield _warning(stuck[0].file or next(iter(change.files), ""), 1, text, names)


def _never_collected(verification: Verification) -> Iterator[GateFinding]:
    """Yield a warning for each file with new tests that the repository's test command does not run.

    Up to `MAX_FILES` are reported, each run by itself to say whether it fails. There are none unless every
    suite ran in full and named its tests.
    """
    change = verification.change
    if not verification.runs or any(
        run.after.cases is None or run.files or run.cut_short for run in verification.runs
    ):
        return
    cases = list(verification.after_cases.values())
    if any(case.status == "error" and not case.file for case in cases):
        return  # It may be this very file that does not load.
    edits = change.edits
    ran = {case.file for case in cases}
    if verification.reproducer.command:  # The proof has run these files, and says so if the suite does not.
        ran.update(verification.reproducer.first_paths)
    unnamed = (owner(edits.new_tests, case.id, None) for case in cases if not case.file)
    ran |= {test.path for test in unnamed if test}
    first_tests: dict[str, Test] = {}
    for test in edits.added:
        if test.path not in ran:
            first_tests.setdefault(test.path, test)
    only_programs = not any(map(verification.table.declared.source_of, cases))
    for path, test in list(first_tests.items())[:MAX_FILES]:
        # A result for a whole program does not name its tests, so see whether the file is built into one.
        language = change.files[path].language
        if only_programs and language and language.testing.compiled and verification.is_built(path):
            continue
        text = f"The repository's test command does not run the tests in {path}."
        suite = next((run.suite for run in verification.runs if paths_in_suite(run.suite, [path])), None)
        if suite and verification.environment.discovery.can_narrow(change.tree, suite, [path]):
            result = verification.environment.run_suite(change.tree, suite, files=[path])
            if failing := [
                name for name in with_status(result, *FAILING) if name not in verification.after_cases
            ]:
                text += f" When the file is run by itself, these fail: {name_some(failing)}."
        yield _warning(path, test.line, text, [test.name])


def _warning(path: str, line: int, text: str, tests: list[str]) -> GateFinding:
    """Make a warning, at this place, that tests did not run."""
    return GateFinding(
        kind="not-run", severity="warning", path=path, line=line, text=text, tests=tuple(tests)
    )
