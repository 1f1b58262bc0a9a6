"""What an install will run and see, and the key under which it is cached."""

import hashlib
import json
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from shlex import quote

from agents.workspace.environment.config import Recipe
from agents.workspace.environment.folder import Folder, within
from agents.workspace.environment.projects import FOREIGN, Project
from agents.workspace.environment.shell import Command
from agents.workspace.environment.steps import ADD_PYTEST
from agents.workspace.environment.toolchains import PYTHON, named

PROBES = Path(__file__).with_name("probes")


@dataclass(frozen=True)
class Plan:
    folder: Folder  # in the tree that the manifests are from
    projects: tuple[Project, ...]
    script: str
    env: tuple[tuple[str, str], ...]
    manifests: tuple[str, ...]
    relocks: bool  # whether a patch changed the manifests, so that the install must see nothing else
    custom: bool  # whether the repository gave its own `setup`

    def key(self, machine: str) -> str:
        """Installs that see a repository's files belong to that repository. The others serve all."""
        owner = str(self.folder.repository.path.absolute()) if self.sees_files else ""
        files = identify(self.folder, self.manifests)
        return digest(owner, self.folder.path, self.script, self.env, files, machine, _probes_digest())

    @property
    def sees_files(self) -> bool:
        return bool(self.manifests) or self.custom

    def native(self, tree: str) -> str:
        """Stands for the sources in `tree` that this install would compile."""
        folder = Folder(self.folder.repository, tree, self.folder.path)
        patterns = "|".join(project.toolchain.native for project in self.projects)
        return identify(folder, (folder.full(name) for name in folder.files if named(patterns, name)))


def plan(
    projects: Sequence[Project], folder: Folder, tree: str, recipe: Recipe, setup: str | None, pytest: bool
) -> Plan | None:
    """The install at `folder` of the baseline, for the manifests in `tree`. None if there is nothing to do."""
    patched = Folder(folder.repository, tree, folder.path)
    before, after = (_manifests(projects, at, setup) for at in (folder, patched))
    relocks = identify(folder, before) != identify(patched, after)
    steps = [project.steps_in(tree) if relocks else project.steps for project in projects]
    lines = [in_folder(p.root.path, s.tools) for p, s in zip(projects, steps, strict=True)]
    guessed = [
        in_folder(p.root.path, s.relock if relocks else s.install)
        for p, s in zip(projects, steps, strict=True)
    ]
    python = any(project.toolchain is PYTHON for project in projects)
    if setup:
        lines.append("uv pip install -q pip" if python and re.search(r"\bpip3?\b", setup) else "")
        # With no source beside it the repository's own command may fail, where the guessed one will not.
        own = in_folder(folder.path, setup)
        lines += (
            [f"bash -ec {quote(own)} || bash -ec {quote(script(guessed) or 'false')}"] if relocks else [own]
        )
    else:
        lines += guessed
    lines += [in_folder(p.root.path, s.finish) for p, s in zip(projects, steps, strict=True)]
    if python and pytest and ADD_PYTEST not in script(lines):
        lines.append(ADD_PYTEST)
    if not (setup or python or script(guessed)):
        return None
    env = {name: text for _, held in reversed(recipe.scopes(folder.path)) for name, text in held.env.items()}
    source, manifests = (patched, after) if relocks else (folder, before)
    return Plan(source, tuple(projects), script(lines), tuple(env.items()), manifests, relocks, bool(setup))


def _manifests(projects: Sequence[Project], folder: Folder, setup: str | None) -> tuple[str, ...]:
    paths = (folder.full(name) for name in folder.files)
    found = {
        path
        for path in paths
        if any(p.toolchain.reads(path) and within(path, p.root.path) for p in projects)
        and not FOREIGN.search(path)
    }
    if setup:
        found |= set(filter(folder.at("").has, Command.read(setup, folder.path).paths))
    return tuple(sorted(found))


def in_folder(folder: str, commands: str) -> str:
    return f'cd "$REMEND_ROOT"/{quote(folder)}\n{commands.strip()}' if commands.strip() else ""


def script(lines: Iterable[str]) -> str:
    return "\n".join(filter(None, lines))


def identify(folder: Folder, paths: Iterable[str]) -> str:
    entries = folder.repository.entries(folder.tree)
    return digest([(path, entries[path].blob) for path in paths])


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def base_python() -> Path:
    """The interpreter that Remend runs on, outside its virtual environment. The sandbox always shows it."""
    return Path(sys.executable).resolve()


@cache
def _probes_digest() -> str:
    return digest([(PROBES / name).read_text() for name in ("remend_probe.py", "prepare_venv.py")])
