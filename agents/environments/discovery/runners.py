"""Asks every test runner to narrow a command, or to restore the baseline's settings."""

import posixpath
from collections.abc import Sequence

from agents.environments.ecosystems import ECOSYSTEMS, SelectedTests
from agents.environments.results import CaseResult, Suite
from agents.environments.tree_folder import Folder, named, within
from agents.project.shell import chain_text, plain_chain
from agents.workspace.repository import Changes

_RUNNERS = [ecosystem.test_runner for ecosystem in ECOSYSTEMS]
_SETTINGS = "|".join(runner.files.settings for runner in _RUNNERS)
_MIXED = "|".join(runner.files.mixed_settings for runner in _RUNNERS)
_MARKERS = "|".join(ecosystem.layout.manifests.markers for ecosystem in ECOSYSTEMS)


def narrowed_suite(top: Folder, suite: Suite, files: Sequence[str], cases: Sequence[CaseResult] = ()) -> str:
    """The suite's command, as run from the root, narrowed to these test files or else these cases.

    It is the whole suite's command if the runner cannot be narrowed to them.
    """
    paths = [*files, *(case.file or "" for case in cases)]
    present = [path for path in dict.fromkeys(paths) if top.has(path) and within(path, suite.folder)]
    names = [posixpath.relpath(path, suite.folder or ".") for path in present if all(paths)]
    selection = SelectedTests(top.at(suite.folder), tuple(names), () if files else tuple(cases))
    return Suite(folder=suite.folder, command=narrowed(suite.command, selection)).from_root


def narrowed(command: str, selection: SelectedTests) -> str:
    """Rewrite a test command to run only the selected tests, or a few more. Unchanged if it cannot be."""
    calls = plain_chain(command) if selection.files or selection.cases else None
    if not calls:
        return command
    for runner in _RUNNERS:
        if narrowed_calls := runner.narrow(calls, selection):
            return chain_text(narrowed_calls) or command
    return command


def is_runner_config(path: str) -> bool:
    """Whether this file can change which tests and checks run, or how they are judged."""
    return named(f"{_SETTINGS}|{_MIXED}|{_MARKERS}", path)


def restorations(baseline: Folder, patched: Folder) -> Changes:
    """The file changes that give `patched` the baseline's settings for tests and checks.

    A file that holds only such settings is restored whole. In a mixed one, the patch's other edits stay.
    """
    repository = baseline.repository
    changes: Changes = {}
    for path in repository.changed_paths(baseline.tree, patched.tree):
        if named(_SETTINGS, path):
            changes[path] = repository.read(baseline.tree, path)
        else:
            for runner in _RUNNERS:
                changes |= runner.restore_settings(baseline, patched, path)
    return changes
