"""What holds for every ecosystem's runners: narrowing a run, and judging it by the baseline's settings."""

from agents.environments.ecosystems import ECOSYSTEMS, Selection
from agents.environments.folder import Folder, named
from agents.project.shell import chain_text, plain_chain
from agents.workspace.repository import Changes

_SETTINGS = "|".join(ecosystem.settings for ecosystem in ECOSYSTEMS)
_MIXED = "|".join(f"{ecosystem.mixed_settings}|{ecosystem.markers}" for ecosystem in ECOSYSTEMS)


def narrowed(command: str, selection: Selection) -> str:
    """A command that runs at least the selected tests. Where in doubt, the whole one."""
    calls = plain_chain(command) if selection.files or selection.cases else None
    found = (ecosystem.narrow_chain(calls, selection) for ecosystem in ECOSYSTEMS) if calls else ()
    return chain_text(next(filter(None, found), ())) or command


def is_runner_config(path: str) -> bool:
    """Whether this file can change which tests and checks run, or how they are judged."""
    return named(f"{_SETTINGS}|{_MIXED}", path)


def restorations(baseline: Folder, patched: Folder) -> Changes:
    """The changes that give `patched` the baseline's settings for tests and checks, and keep the rest."""
    repository = baseline.repository
    changes: Changes = {}
    for path in repository.changed_paths(baseline.tree, patched.tree):
        if named(_SETTINGS, path):
            changes[path] = repository.read(baseline.tree, path)
        else:
            for ecosystem in ECOSYSTEMS:
                changes |= ecosystem.restore(baseline, patched, path)
    return changes
