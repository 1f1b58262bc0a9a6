"""Detects a patch that undoes the dependency upgrade whose failure it was meant to fix."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from agents.evidence.silencing import text_of
from agents.project.manifests import is_lock_file, is_manifest
from agents.workspace.git import GitError
from agents.workspace.repository import Repository

_VERSION = re.compile(r"(?<![\w.])v?\d+(?:\.\d+)+[\w.+-]*|(?<=[<>=^~])\d+\b")
_PINNED_NAME = re.compile(r"""([\w@][\w@./-]*)(?:\[[^\]]*\])?["']?\s*(?:[<>=~!^:]| v\d)[^a-uw-zA-Z]*\d""")


def undone_upgrades(repository: Repository, upgrade_base: str, baseline: str, tree: str) -> list[str]:
    """A sentence for each manifest or lock file in which `tree` takes back a dependency upgrade.

    `baseline` is `upgrade_base` with the upgrade. Every version that it brought in has to stay.
    """
    with suppress(GitError):  # the base branch may have moved on since
        upgrade_base = repository.line("merge-base", upgrade_base, baseline)
    upgraded = [path for path in repository.changed_paths(upgrade_base, baseline) if _lists_versions(path)]
    texts = {path: [text_of(repository, at, path) for at in (upgrade_base, baseline)] for path in upgraded}
    names: set[str] = set()
    for path, (old, new) in texts.items():
        if not is_lock_file(path):
            for line in _added_lines(old, new):
                names.update(name.lower() for name in _PINNED_NAME.findall(line))
    names.discard("version")
    found = []
    for path in filter(_lists_versions, repository.changed_paths(baseline, tree)):
        current, patched = text_of(repository, baseline, path), text_of(repository, tree, path)
        if path in texts and (lost := next(_lost_versions(texts[path][0], current, patched), None)):
            found.append(f"The patch undoes the upgrade: {path} no longer has version {lost}.")
        elif not is_lock_file(path) and (name := next(_repinned(current, patched, names), None)):
            found.append(f"The patch undoes the upgrade: {path} pins {name} anew.")
    return found


def _lists_versions(path: str) -> bool:
    """True for a dependency manifest or a lock file."""
    return is_lock_file(path) or is_manifest(path)


def _lost_versions(old: str, upgraded: str, patched: str) -> Iterator[str]:
    """Yield the version numbers that the upgrade added to a file and the patch removed again."""
    before, brought, now = (Counter(_VERSION.findall(text)) for text in (old, upgraded, patched))
    return (version for version in brought - before if now[version] <= before[version])


def _repinned(current: str, patched: str, names: set[str]) -> Iterator[str]:
    """Yield those of the packages `names` to which the patch gives a new version constraint.

    A cap, an override or a constraint elsewhere undoes an upgrade just as well.
    """

    def pins(text: str) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Yield each package with a constraint in the text, and the versions beside it."""
        for piece in re.split(r"""\n|(?<=["']),""", text):
            for name in _PINNED_NAME.findall(piece):
                yield name.lower(), tuple(_VERSION.findall(piece))

    known = set(pins(current))
    return (name for name, versions in pins(patched) if name in names and (name, versions) not in known)


def _added_lines(old: str, new: str) -> set[str]:
    """The distinct lines that `new` has and `old` does not."""
    return set(new.splitlines()) - set(old.splitlines())
