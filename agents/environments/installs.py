"""Runs each install once, and keeps what it made.

A cache entry holds `prefix/` (what package managers wrote there), `files/` (what they added to the checkout)
and `install.json`, which is written last. Commands see an entry only through overlays that are thrown away.
"""

import os
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from agents.environments import advice
from agents.environments.cache import exclusive, write_atomically
from agents.environments.folder import named
from agents.environments.locks import new_locks
from agents.environments.plans import Plan
from agents.environments.results import Problem, Record
from agents.environments.stage import Stage
from agents.sandbox import Sandbox
from agents.workspace.checkout import Checkout, version_tag
from agents.workspace.eviction import evict, in_use, remove
from agents.workspace.repository import Changes, File

MAX_CACHE_BYTES = 20 * 2**30


class Made(Record):
    format: Literal[1] = 1
    native: str = ""  # stands for the sources that were compiled
    modules: tuple[str, ...] = ()  # the node_modules folders, which are too large to copy
    locks: Changes = Field(default_factory=dict)
    withheld: tuple[str, ...] = ()  # lock files that name a mirror


@dataclass(frozen=True)
class Install:
    key: str
    entry: Path
    made: Made
    problem: Problem | None = None

    @property
    def time_ns(self) -> int:
        """When it was over."""
        return (self.entry if self.problem else self.entry / "install.json").stat().st_mtime_ns


class Installer:
    def __init__(
        self,
        sandbox: Sandbox,
        baseline: str,
        cache: Path,
        scratch: Path,
        shared: bool,
        cancel: threading.Event | None,
    ) -> None:
        """Unless `shared`, the cache is only read, and new installs go to `scratch`."""
        self._sandbox = sandbox
        self._baseline = baseline
        self._cache = cache
        self._scratch = scratch
        self._shared = shared
        self._cancel = cancel
        self._known: dict[str, Install] = {}
        self._lock = threading.Lock()
        self._held = ExitStack()

    @property
    def isolated(self) -> bool:
        return self._sandbox.isolated

    def close(self) -> None:
        self._held.close()

    def get(self, plan: Plan) -> Install:
        with self._lock:
            if plan.key not in self._known:
                self._known[plan.key] = self._find_or_make(plan, plan.key)
            return self._known[plan.key]

    def alias(self, plan: Plan, install: Install) -> None:
        """Let an install serve the lock files that it wrote, too."""
        with self._lock:
            self._known.setdefault(plan.key, install)

    def _find_or_make(self, plan: Plan, key: str) -> Install:
        entry = self._cache / key
        self._held.enter_context(in_use(entry))
        if found := _load(key, entry):
            return found
        if not self._shared:
            return self._make(plan, key, self._scratch / key)
        entry.mkdir(parents=True, exist_ok=True)
        with exclusive(entry / "lock", self._cancel):
            install = _load(key, entry) or self._make(plan, key, entry)
        evict(self._cache, MAX_CACHE_BYTES)
        return install

    def _make(self, plan: Plan, key: str, entry: Path) -> Install:
        for leftover in ("prefix", "files", "tmp"):
            remove(entry / leftover)
        repository = plan.folder.repository
        checkout = Checkout(repository, entry / "files")
        checkout.reset(_visible_tree(plan))
        if plan.sees_files:
            checkout.add_git_folder(version_tag(repository, self._baseline))
        stage = Stage(self._sandbox, checkout, self._cancel)
        for name in ("prefix", "tmp"):
            (entry / name).mkdir()
        stage.env["PREFIX"] = prefix = stage.show(entry / "prefix", f"/remend/{key}", "write")
        stage.env["TMPDIR"] = stage.show(entry / "tmp", "/remend/tmp", "write")
        stage.add_toolchains(plan.toolchains)
        for project in plan.projects:
            stage.activate(project.ecosystem.env, project.folders, prefix, f"{stage.env['TMPDIR']}/build")
        stage.configure(dict(plan.env))
        finished = stage.run(f"set -e\n{plan.script}", install=True)
        remove(entry / "tmp")
        locks, withheld = new_locks(plan, checkout) if plan.relocks else ({}, [])
        modules = _leave_additions(plan, checkout)
        made = Made(native=plan.native, locks=locks, withheld=tuple(withheld), modules=modules)
        if finished.exit_code == 0:
            write_atomically(entry / "install.json", made.model_dump_json().encode())
            return Install(key, entry, made)
        # What did get installed still serves this run, but the next one tries again.
        failed = self._scratch / f"{key}-failed"
        failed.mkdir(parents=True)
        for name in ("prefix", "files"):
            (entry / name).rename(failed / name)
        return Install(key, failed, made, advice.failed_install(plan, finished))


def _load(key: str, entry: Path) -> Install | None:
    record = entry / "install.json"
    return Install(key, entry, Made.model_validate_json(record.read_bytes())) if record.exists() else None


def _visible_tree(plan: Plan) -> str:
    """An install reaches the network, so it never sees both a repository's source and a model's edits."""
    folder, repository = plan.folder, plan.folder.repository
    if plan.sees_files and not plan.relocks:
        return repository.tree_of(folder.tree)
    files: Changes = {folder.full(".keep"): File(content=b"")}
    if plan.relocks:
        stubs = "|".join(project.ecosystem.stubs for project in plan.projects)
        files |= {folder.full(name): File(content=b"") for name in folder.files if named(stubs, name)}
        files |= {path: repository.read(folder.tree, path) for path in plan.manifests}
    return repository.tree_with(repository.line("mktree"), files)


def _leave_additions(plan: Plan, checkout: Checkout) -> tuple[str, ...]:
    """Delete the source, so that no test can ever import this copy. Returns the node_modules folders."""
    keeps = plan.custom or any(project.ecosystem.keeps for project in plan.projects)
    locks = "|".join(project.ecosystem.locks for project in plan.projects)
    tracked = checkout.repository.entries(checkout.written)
    modules, visited = [], []
    for parent, folders, files in os.walk(checkout.folder):
        visited.append(Path(parent))
        for name in [*folders, *files]:
            place = Path(parent, name)
            path = place.relative_to(checkout.folder).as_posix()
            real_folder = name in folders and not place.is_symlink()
            if real_folder and name == "node_modules":
                modules.append(path)
                folders.remove(name)
            elif real_folder and name in (".git", "__pycache__"):
                remove(place)
                folders.remove(name)
            elif not real_folder and (path in tracked or not (keeps or named(locks, path))):
                place.unlink()
    for place in reversed(visited[1:]):
        if not any(place.iterdir()):
            place.rmdir()
    return tuple(modules)
