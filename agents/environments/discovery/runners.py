"""What holds for every ecosystem's runners: narrowing a run, and judging it by the baseline's settings."""

from agents.environments.ecosystems import ECOSYSTEMS, Selection
from agents.environments.folder import Folder, named
from agents.project.shell import chain_text, plain_chain
from agents.workspace.repository import Changes

_RUNNERS = [ecosystem.test_runner for ecosystem in ECOSYSTEMS]
_SETTINGS = "|".join(runner.files.settings for runner in _RUNNERS)
_MIXED = "|".join(runner.files.mixed_settings for runner in _RUNNERS)
_MARKERS = "|".join(ecosystem.layout.manifests.markers for ecosystem in ECOSYSTEMS)


def narrowed(command: str, selection: Selection) -> str:
    """A command that runs at least the selected tests. Where in doubt, the whole one."""
    calls = plain_chain(command) if selection.files or selection.cases else None
    found = (runner.narrow(calls, selection) for runner in _RUNNERS) if calls else ()
    return chain_text(next(filter(None, found), ())) or command


def is_runner_config(path: str) -> bool:
    """Whether this file can change which tests and checks run, or how they are judged."""
    return named(f"{_SETTINGS}|{_MIXED}|{_MARKERS}", path)


def restorations(baseline: Folder, patched: Folder) -> Changes:
    """The changes that give `patched` the baseline's settings for tests and checks, and keep the rest."""
    repository = baseline.repository
    changes: Changes = {}
    for path in repository.changed_paths(baseline.tree, patched.tree):
        if named(_SETTINGS, path):
            changes[path] = repository.read(baseline.tree, path)
        else:
            for runner in _RUNNERS:
                changes |= runner.restore_settings(baseline, patched, path)
    return changes
