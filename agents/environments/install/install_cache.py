"""Runs each install once, and keeps what it made.

A cache entry holds `prefix/` (what package managers wrote there), `downloads/` (moved out of it, since only
another install needs it), `files/` (what they added to the checkout), `inputs.json` (what they read of it)
and `install.json`, which is written last. Commands see an entry only through overlays that are thrown away.
"""

import json
import os
import subprocess
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from agents.environments import advice
from agents.environments.cache import cache_key, write_atomically
from agents.environments.command_builder import CommandBuilder
from agents.environments.install.inputs import InstallInputs
from agents.environments.install.lock_files import new_locks
from agents.environments.install.plans import InstallPlan
from agents.environments.results import Problem, ResultModel
from agents.environments.sandbox_runtime import SandboxRuntime
from agents.environments.tree_folder import named
from agents.sandbox import FinishedProcess
from agents.sandbox.file_reads import watch_reads
from agents.workspace.checkout import Checkout
from agents.workspace.eviction import evict, exclusive, in_use, remove
from agents.workspace.git_folder import REF_FILES, GitFolder
from agents.workspace.history import History
from agents.workspace.repository import Changes

MAX_CACHE_BYTES = 20 * 2**30
FORMAT = 3
_PARTS = ("prefix", "downloads", "files")


class InstallRecord(ResultModel):
    """The content of `install.json`."""

    modules: tuple[str, ...] = ()  # the node_modules folders, which are too large to copy
    locks: Changes = Field(default_factory=dict)
    withheld: tuple[str, ...] = ()  # lock files that name a mirror, or lack what was left out
    left_out: tuple[str, ...] = ()  # dependencies and lock files that name something unavailable
    history: str | None = None  # identifies the history, if the install asked git about it


@dataclass(frozen=True)
class Install:
    """A finished install: its folder on disk, what it made and read, and its problem if it failed."""

    key: str
    entry: Path
    record: InstallRecord
    inputs: InstallInputs
    problem: Problem | None = None

    @property
    def time_ns(self) -> int:
        """When the install finished, in nanoseconds since the epoch."""
        return (self.entry if self.problem else self.entry / "install.json").stat().st_mtime_ns


class InstallCache:
    """Finds the install for a plan in the cache on disk, or runs and stores it."""

    def __init__(self, runtime: SandboxRuntime, history: History) -> None:
        self._runtime = runtime
        self._history = history
        self._cache = runtime.cache_dir / "installs"
        self._by_plan: dict[InstallPlan, Install] = {}
        self._by_key: dict[str, Install] = {}
        self._lock = threading.Lock()
        self._held = ExitStack()

    def close(self) -> None:
        """Release the cache entries in use, so that they may be evicted."""
        self._held.close()

    def get(self, plan: InstallPlan, baseline: Install | None = None) -> Install:
        """Return the cached install for a plan, running it first if there is none.

        An offline install starts with what the `baseline` install downloaded.
        """
        with self._lock:
            if plan not in self._by_plan:
                self._by_plan[plan] = self._up_to_date(plan, baseline if plan.mode == "offline" else None)
            return self._by_plan[plan]

    def _up_to_date(self, plan: InstallPlan, seed: Install | None) -> Install:
        """Find or run the install whose recorded inputs match the plan's tree.

        If a cached install read files that differ here, those files give the key of the next entry to try.
        """
        key = cache_key(FORMAT, plan.key, self._runtime.sandbox_key, seed and seed.key)
        while True:
            if key not in self._by_key:
                self._by_key[key] = self._find_or_make(plan, key, seed)
            install = self._by_key[key]
            outdated = install.inputs.outdated(plan, plan.visible)
            if install.record.history and install.record.history != self._history.identity:
                outdated[".git"] = self._history.identity
            if not outdated:
                return install
            key = cache_key(key, outdated)

    def _find_or_make(self, plan: InstallPlan, key: str, seed: Install | None) -> Install:
        """Load the install with this key from the cache, or else run it, under a lock if it is shared."""
        entry = self._cache / key
        self._held.enter_context(in_use(entry))
        if found := _load(key, entry):
            return found
        if not self._runtime.shared_cache:
            return self._make(plan, key, self._runtime.scratch / key, seed)
        entry.mkdir(parents=True, exist_ok=True)
        with exclusive(entry / "lock", self._runtime.cancel):
            install = _load(key, entry) or self._make(plan, key, entry, seed)
        evict(self._cache, MAX_CACHE_BYTES)
        return install

    def _make(self, plan: InstallPlan, key: str, entry: Path, seed: Install | None) -> Install:
        """Run an install in the sandbox, and store what it made and read in the folder `entry`.

        A failed install is moved to the scratch folder, and returned with its problem.
        """
        for leftover in (*_PARTS, "tmp"):
            remove(entry / leftover)
        checkout = Checkout(plan.folder.repository, entry / "files")
        checkout.reset(plan.visible.tree)
        if plan.sees_files:
            self._add_git_folder(plan, checkout)
        for name in ("prefix", "tmp"):
            (entry / name).mkdir()
        if seed:
            _copy_downloads(plan, seed.entry, entry / "prefix")
        builder = self._builder(plan, key, entry, checkout)
        watched = [*plan.visible.files, *(REF_FILES if plan.sees_files else ())]
        with watch_reads(checkout.folder, watched) as read:
            finished = builder.run(f"set -e\n{plan.script}", install=True, offline=plan.mode == "offline")
        remove(entry / "tmp")
        with suppress(FileNotFoundError):
            (entry / "prefix/downloads").rename(entry / "downloads")
        inputs = InstallInputs.of(plan.visible, read)
        left_out = _left_out(plan, entry / "prefix")
        locks, withheld = new_locks(plan, checkout, is_partial=bool(left_out)) if plan.relocks else ({}, [])
        record = InstallRecord(
            locks=locks,
            withheld=tuple(withheld),
            left_out=left_out,
            modules=_leave_additions(plan, checkout),
            history=self._history.identity if read.intersection(REF_FILES) else None,
        )
        if finished.exit_code == 0:
            write_atomically(entry / "inputs.json", json.dumps(vars(inputs)).encode())
            write_atomically(entry / "install.json", record.model_dump_json().encode())
            return Install(key, entry, record, inputs)
        # What did get installed still serves this run, but the next one tries again.
        failed = self._runtime.scratch / f"{key}-failed"
        failed.mkdir(parents=True)
        for name in _PARTS:
            with suppress(FileNotFoundError):
                (entry / name).rename(failed / name)
        return Install(key, failed, record, inputs, _failure(plan, finished))

    def _add_git_folder(self, plan: InstallPlan, checkout: Checkout) -> None:
        """Give an install's checkout a `.git` folder, without history in the mode `manifests`."""
        git_folder = GitFolder(checkout, self._history)
        if plan.mode == "manifests":  # It has edits and the network, and the history holds the source.
            git_folder.write_without_history()
        else:
            git_folder.write()
        git_folder.trust_index()

    def _builder(self, plan: InstallPlan, key: str, entry: Path, checkout: Checkout) -> CommandBuilder:
        """A `CommandBuilder` with the mounts, toolchains and variables that an install runs with."""
        builder = CommandBuilder(self._runtime.sandbox, checkout, self._runtime.cancel)
        builder.env["PREFIX"] = prefix = builder.mount(entry / "prefix", f"/remend/{key}", "write")
        builder.env["TMPDIR"] = builder.mount(entry / "tmp", "/remend/tmp", "write")
        builder.add_toolchains(plan.site.toolchains)
        for project in plan.projects:
            facts = project.package_manager.facts
            builder.activate(facts.env, project.folders, prefix, f"{builder.env['TMPDIR']}/build")
            if plan.mode == "offline":
                builder.env |= {**facts.offline_install_env, "REMEND_OFFLINE_INSTALL": "1"}
        builder.env["REMEND_MAY_LEAVE_OUT"] = "*" if plan.mode == "baseline" else "\n".join(plan.left_out)
        builder.configure(dict(plan.env))
        return builder


def _failure(plan: InstallPlan, finished: FinishedProcess) -> Problem:
    """The problem that describes a failed install, with its output and perhaps a `setup` to try."""
    what = "The `setup` command" if plan.custom else "Installing the dependencies"
    where = f" in `{plan.folder.path}`" if plan.folder.path else ""
    how = f"was stopped at {finished.limit}" if finished.limit else "failed"
    when = config = ""
    if plan.mode != "baseline":
        when = " with the changed manifests" if plan.relocks else " on the changed files"
    elif not plan.custom:
        config = advice.config(plan.folder.path, setup=plan.projects[0].package_manager.facts.example_setup)
    error = advice.clip(finished.output, advice.MAX_ERROR).strip()
    return Problem(kind="install", summary=f"{what}{where} {how}{when}.", error=error, config=config)


def _load(key: str, entry: Path) -> Install | None:
    """Read a finished install from its cache entry, or return None if the entry is incomplete."""
    if not (path := entry / "install.json").exists():
        return None
    inputs = InstallInputs(**json.loads((entry / "inputs.json").read_bytes()))
    return Install(key, entry, InstallRecord.model_validate_json(path.read_bytes()), inputs)


def _left_out(plan: InstallPlan, prefix: Path) -> tuple[str, ...]:
    """The lines of the file `left-out` in `prefix`, where an install lists what it went without."""
    listing = Checkout(plan.folder.repository, prefix).read(["left-out"]).get("left-out")
    return tuple(sorted(listing.content.decode(errors="replace").splitlines())) if listing else ()


def _copy_downloads(plan: InstallPlan, entry: Path, prefix: Path) -> None:
    """Copy the package downloads of the install in `entry` into `prefix`. A failure is ignored."""
    for name in {project.package_manager.facts.downloads for project in plan.projects} - {""}:
        source = entry / name if name == "downloads" else entry / "prefix" / name
        subprocess.run(["cp", "-a", source, prefix], capture_output=True)


def _leave_additions(plan: InstallPlan, checkout: Checkout) -> tuple[str, ...]:
    """Delete from an install's checkout all but the added files that tests need.

    So no test imports this copy of the source. Returns the paths of the node_modules folders.
    """
    keeps = plan.runs_scripts or any(
        project.package_manager.facts.keeps_generated_files for project in plan.projects
    )
    locks = "|".join(project.layout.manifests.locks for project in plan.projects)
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
