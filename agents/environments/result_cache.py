"""Saves running the same tests twice.

An observed result comes from this environment's own run, so a verdict may rely on it. A cached result may
come from an earlier run, and serves only as a hint.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from pydantic import ValidationError

from agents.environments.cache import cache_key, write_atomically
from agents.environments.discovery.discovery import Discovery
from agents.environments.discovery.runners import narrowed_suite
from agents.environments.results import Result, Suite
from agents.environments.tree_folder import Folder
from agents.workspace.eviction import evict, in_use
from agents.workspace.repository import Repository

FORMAT = 3
MAX_CACHE_BYTES = 64 * 2**20


class RunsTests(Protocol):
    """The part of `Environment` whose results are saved."""

    repository: Repository
    cache_dir: Path

    @property
    def fingerprint(self) -> str:
        """Hash of everything besides the tree that can change a test result."""

    @property
    def discovery(self) -> Discovery:
        """The `Discovery` that finds the baseline's projects and commands."""

    def test(self, tree: str, command: str) -> Result:
        """Run a test command on a fresh checkout of `tree`."""

    def run_suite(self, tree: str, suite: Suite, *, files: Sequence[str] = ()) -> Result:
        """Run a suite on a fresh checkout of `tree`, narrowed to `files` if any are given."""


class ResultCache:
    """Remembers test results, in memory for this environment and on disk for later ones."""

    def __init__(self, environment: RunsTests) -> None:
        self._environment = environment
        self._repository = environment.repository
        self._known: dict[str, Result] = {}
        self._locks: dict[str, threading.Lock] = {}

    def observe(self, tree: str, command: str, attempt: int = 0) -> Result:
        """Run a test command on a tree, or return this environment's result for the same `attempt`."""
        spec = self._environment.discovery.spec_for_command(command, tree)
        key = cache_key("command", tree, command, repr((spec.env, spec.services)), attempt)
        return self._once(key, lambda: self._environment.test(tree, command))

    def observe_suite(self, tree: str, suite: Suite, files: Sequence[str] = ()) -> Result:
        """Run a suite on a tree, or return the result if this environment has run it there already."""
        key = self._suite_key(tree, suite, files)
        return self._once(key, lambda: self._environment.run_suite(tree, suite, files=files))

    def has_observed(self, tree: str, suite: Suite) -> bool:
        """True if this environment has a result of its own for the whole suite on this tree."""
        return self._suite_key(tree, suite, ()) in self._known

    def cached(self, tree: str, suite: Suite, files: Sequence[str] = ()) -> Result:
        """Return a suite's result from the cache on disk, or else run the suite and store the result."""
        tree = self._repository.tree_of(tree)
        key = cache_key(FORMAT, self._environment.fingerprint, [tree, suite.model_dump(), list(files)])
        entry = self._environment.cache_dir / "results" / key
        return self._once(key, lambda: _read_or_run(entry, lambda: self.observe_suite(tree, suite, files)))

    def _suite_key(self, tree: str, suite: Suite, files: Sequence[str]) -> str:
        """The in-memory key of a suite's run on a tree.

        It uses the narrowed command in place of the files, since some runners ignore them.
        """
        command = narrowed_suite(Folder(self._repository, tree), suite, files)
        return cache_key("suite", self._repository.tree_of(tree), suite.model_dump(), command)

    def _once(self, key: str, run: Callable[[], Result]) -> Result:
        """Return the result remembered under `key`, or call `run` and remember it unless it is blocked.

        Threads that ask for the same key wait for the first.
        """
        with self._locks.setdefault(key, threading.Lock()):
            result = self._known.get(key) or run()
            if not result.blocked:
                self._known[key] = result
            return result


def _read_or_run(entry: Path, run: Callable[[], Result]) -> Result:
    """Read a stored result, or run and store it, evicting old ones from a full cache.

    A blocked run, or the failure of a guessed command, is not stored.
    """
    with in_use(entry):
        with suppress(OSError, ValidationError):
            return Result.model_validate_json((entry / "result.json").read_bytes())
        result = run()
        if not (result.blocked or any(problem.kind == "guess" for problem in result.problems)):
            with suppress(OSError):  # a full disk costs only the cache
                write_atomically(entry / "result.json", result.model_dump_json().encode())
                evict(entry.parent, MAX_CACHE_BYTES)
        return result
