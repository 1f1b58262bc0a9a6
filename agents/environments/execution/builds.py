"""The folders in which compilers keep their work from one command to the next.

Build tools go by modification times, so a folder serves one checkout only. Patched code writes to it, so it
lasts for one run. Later runs start only from what a suite built on the baseline, or from what was built with
no repository's code at all.
"""

import os
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agents.environments.cache import cache_key
from agents.environments.sandbox_runtime import SandboxRuntime
from agents.workspace.checkout import Checkout
from agents.workspace.eviction import evict, exclusive, in_use, remove

MAX_CACHE_BYTES = 10 * 2**30
_TESTS_BEGAN = ".remend-tests-began"  # left in a build folder by the probe for CTest


@dataclass(frozen=True)
class Build:
    """Identifies a compiler's output folder, and says when its content is out of date."""

    toolchain: str  # hash of the compiler
    project: str  # hash of the project and its install
    settings: str  # hash of what the tool does not track; each value has a folder of its own
    other_files: str  # hash of all but edits to sources; when it changes, the project's code is built again
    cache_file: str  # what the tool found out about one tree, and must find out again for another
    remembers_options: bool  # then other commands must not share a folder with the suites
    warm_up: Callable[[Path], bool] | None = None  # fills a folder with what every project needs


class Builds:
    """Gives commands their build folders, and caches those that suites built on the baseline."""

    def __init__(self, runtime: SandboxRuntime, baseline_tree: str, common: Path | None) -> None:
        """`common` is the cache that all repositories share, if there is one."""
        self._runtime = runtime
        self._baseline_tree = baseline_tree
        self._cache = runtime.cache_dir / "builds"
        self._common = common or self._cache
        self._scratch = runtime.scratch / "builds"
        self._last_used: dict[Path, tuple[str, str]] = {}  # by folder, the tree and its `other_files`
        self._started_cold: set[Path] = set()  # the checkouts with a build that no earlier run had kept

    @contextmanager
    def lend(self, checkout: Checkout, for_suite: bool, for_model: bool) -> Iterator[Callable[[Build], Path]]:
        """Yield a function that gives one command the folder for each of its builds.

        Afterwards, what tests wrote there is deleted, and a suite's first build of the baseline is cached. A
        model's commands prove nothing, so they keep their folder as it is, as a person's would.
        """
        new: dict[Path, Path] = {}
        lent: set[Path] = set()

        def folder(build: Build) -> Path:
            """The folder for a build on this checkout. A new one is filled from the cache, or warmed up.

            The checkout's files are rewritten where the build tool would otherwise trust stale output.
            """
            project = build.toolchain, build.project, self._runtime.sandbox_key
            kept = self._cache / cache_key(project, build.settings)
            separate = for_suite and build.remembers_options
            settings = None if for_model and build.remembers_options else build.settings
            place = self._scratch / cache_key(project, settings, str(checkout.folder), separate)
            if not place.exists():
                place.mkdir(parents=True)
                if _restore(kept, place):
                    checkout.make_newer_than(kept.stat().st_mtime_ns)
                else:
                    self._warm_up(build, place)
                    new[kept] = place
                    self._started_cold.add(checkout.folder)
            if not for_model:
                self._catch_up(build, place, checkout)
                lent.add(place)
            return place

        try:
            yield folder
        finally:
            for place in lent:
                _remove_test_output(place)
        if self._runtime.shared_cache and for_suite and checkout.tree == self._baseline_tree and new:
            for kept, place in new.items():
                _keep(place, kept)
            evict(self._cache, MAX_CACHE_BYTES)

    def started_cold(self, checkout: Checkout) -> bool:
        """True if a build folder was made for this checkout with no earlier run's work to start from."""
        return checkout.folder in self._started_cold

    def _catch_up(self, build: Build, folder: Path, checkout: Checkout) -> None:
        """Make a reused build folder notice how the checkout differs from the tree that it last built.

        If more than sources changed, all files are rewritten to force a rebuild, since macros may read any
        file. On any change, the tool's configure cache is deleted.
        """
        tree, other_files = self._last_used.get(folder, (None, build.other_files))
        if other_files != build.other_files:
            checkout.make_newer_than(time.time_ns())
        if build.cache_file and tree != checkout.tree:
            (folder / build.cache_file).unlink(missing_ok=True)
        self._last_used[folder] = checkout.tree, build.other_files

    def _warm_up(self, build: Build, folder: Path) -> None:
        """Fill a new build folder with what every project of its toolchain needs, from a shared cache."""
        if build.warm_up:
            kept = self._common / f"built-{build.toolchain}"
            with in_use(kept), exclusive(self._common / f".{kept.name}", self._runtime.cancel):
                if not _restore(kept, folder) and build.warm_up(folder):
                    _keep(folder, kept)


def _remove_test_output(folder: Path) -> None:
    """Delete what tests wrote in the build folder, or the next run of them would find it there."""
    if not os.path.lexists(folder / _TESTS_BEGAN):
        return
    began = (folder / _TESTS_BEGAN).lstat().st_ctime_ns
    for parent, folders, files in os.walk(folder, topdown=False):
        for path in (Path(parent, name) for name in [*files, *folders]):
            with suppress(OSError):  # a folder that is not empty stays
                if path.lstat().st_ctime_ns < began:
                    continue
                if path.is_dir() and not path.is_symlink():
                    path.rmdir()
                else:
                    path.unlink()


def _restore(kept: Path, folder: Path) -> bool:
    """Copy a cached build into `folder`. Returns False if there is none or the copy fails."""
    with in_use(kept):
        return kept.exists() and _copy(kept / "files", folder)


def _keep(folder: Path, kept: Path) -> None:
    """Store a copy of a build folder as the cache entry `kept`, atomically. A failure is ignored."""
    draft = kept.with_name(uuid.uuid4().hex)
    with in_use(draft), suppress(OSError):  # another run was first, or the disk is full
        (draft / "files").mkdir(parents=True)
        if _copy(folder, draft / "files"):
            draft.touch()
            draft.rename(kept)
    remove(draft)


def _copy(source: Path, target: Path) -> bool:
    """Copy a folder's content with its timestamps. On failure, empty the target and return False."""
    done = subprocess.run(["cp", "-a", f"{source}/.", target], capture_output=True)
    if done.returncode:
        remove(target)
        target.mkdir()
    return done.returncode == 0
