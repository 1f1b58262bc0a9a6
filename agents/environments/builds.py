"""The folders in which compilers keep their work from one command to the next.

Build tools go by modification times, so a folder serves one checkout only. Patched code writes to it, so it
lasts for one run. Later runs start only from what a suite built on the baseline, or from what was built with
no repository's code at all.
"""

import subprocess
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agents.environments.cache import digest, exclusive
from agents.workspace.checkout import Checkout
from agents.workspace.eviction import evict, in_use, remove

MAX_CACHE_BYTES = 10 * 2**30


@dataclass(frozen=True)
class Build:
    toolchain: str  # stands for the compiler
    project: str  # and for all else but the sources
    remembers_options: bool  # then other commands must not share a folder with the suites
    warm_up: Callable[[Path], bool] | None = None  # fills a folder with what every project needs


class Builds:
    def __init__(
        self,
        baseline_tree: str,
        cache: Path,
        common: Path,
        scratch: Path,
        shared: bool,
        cancel: threading.Event | None,
    ) -> None:
        """`cache` is one repository's, and only read unless `shared`. `common` is all repositories'."""
        self._baseline_tree = baseline_tree
        self._cache = cache
        self._common = common
        self._scratch = scratch
        self._shared = shared
        self._cancel = cancel

    @contextmanager
    def lend(self, checkout: Checkout, for_suite: bool) -> Iterator[Callable[[Build], Path]]:
        """Gives one command a folder for each of its builds."""
        new: dict[Path, Path] = {}

        def folder(build: Build) -> Path:
            kept = self._cache / digest(build.toolchain, build.project)
            place = self._scratch / digest(
                kept.name, str(checkout.folder), for_suite and build.remembers_options
            )
            if not place.exists():
                place.mkdir(parents=True)
                if _restore(kept, place):
                    checkout.make_newer_than(kept.stat().st_mtime_ns)
                else:
                    self._warm_up(build, place)
                    new[kept] = place
            return place

        yield folder
        if self._shared and for_suite and checkout.tree == self._baseline_tree and new:
            for kept, place in new.items():
                _keep(place, kept)
            evict(self._cache, MAX_CACHE_BYTES)

    def _warm_up(self, build: Build, folder: Path) -> None:
        if build.warm_up:
            kept = self._common / f"built-{build.toolchain}"
            with in_use(kept), exclusive(self._common / f".{kept.name}", self._cancel):
                if not _restore(kept, folder) and build.warm_up(folder):
                    _keep(folder, kept)


def _restore(kept: Path, folder: Path) -> bool:
    with in_use(kept):
        return kept.exists() and _copy(kept / "files", folder)


def _keep(folder: Path, kept: Path) -> None:
    draft = kept.with_name(uuid.uuid4().hex)
    with in_use(draft), suppress(OSError):  # another run was first, or the disk is full
        (draft / "files").mkdir(parents=True)
        if _copy(folder, draft / "files"):
            draft.touch()
            draft.rename(kept)
    remove(draft)


def _copy(source: Path, target: Path) -> bool:
    done = subprocess.run(["cp", "-a", "--reflink=auto", f"{source}/.", target], capture_output=True)
    if done.returncode:
        remove(target)
        target.mkdir()
    return done.returncode == 0
