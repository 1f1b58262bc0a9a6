"""Gives each prepared command a checkout and build folders, and runs it."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from agents.environments.execution.builds import Builds
from agents.environments.execution.checkouts import Checkouts
from agents.environments.execution.command_run import CommandRun
from agents.environments.execution.scratch import ScratchSpace
from agents.environments.install.prepared import PreparedCommand
from agents.environments.results import Result
from agents.environments.sandbox_runtime import SandboxRuntime
from agents.workspace.checkout import Checkout
from agents.workspace.eviction import remove
from agents.workspace.history import History


class Executor:
    """Runs prepared commands, each with a checkout, build folders and a scratch folder."""

    def __init__(self, history: History, runtime: SandboxRuntime, common_builds: Path | None) -> None:
        """`common_builds` is the folder for build output that all repositories share."""
        self._repository = history.repository
        self._baseline = history.baseline
        self._runtime = runtime
        self._common_builds = common_builds
        pool = (runtime.cache_dir if runtime.shared_cache else runtime.scratch) / "checkouts"
        self._checkouts = Checkouts(history, pool)
        self._stack = ExitStack()
        self._working_copy_lock = threading.Lock()

    def close(self) -> None:
        """Give the working copy back to the pool of checkouts."""
        self._stack.close()

    def run(
        self,
        prepared: PreparedCommand,
        command: str,
        seconds: float | None,
        scratch_space: ScratchSpace | None,
    ) -> Result:
        """Run a model's command in the working copy, which is kept between commands.

        Commands run one at a time. With a `scratch_space`, that is mounted and the output is not shortened.
        """
        with self._working_copy_lock:
            checkout = self._checkouts.working_copy(prepared.relocked, self._stack)
            with self._start(prepared, checkout, for_model=True) as run:
                run.share(scratch_space)
                return run.run(command, seconds, whole_output=bool(scratch_space))

    def test(
        self,
        prepared: PreparedCommand,
        tree: str,
        command: str,
        seconds: float | None,
        *,
        for_suite: bool = False,
        whole_output: bool = False,
        scratch_space: ScratchSpace | None = None,
    ) -> Result:
        """Run a command on a fresh checkout, and read its results test by test."""
        with self._checkouts.lend(tree) as checkout, self._start(prepared, checkout, for_suite) as run:
            run.share(scratch_space)
            return run.test(command, seconds, whole_output)

    def fill_build_cache(self, prepared: PreparedCommand, command: str) -> None:
        """Run a command on the baseline to cache its build, unless a cached build exists already."""
        tree = self._repository.tree_of(self._baseline)
        with self._checkouts.lend(tree) as checkout, self._start(prepared, checkout, for_suite=True) as run:
            if self._builds.started_cold(checkout):
                run.test(command, None, whole_output=False)

    @contextmanager
    def _start(
        self, prepared: PreparedCommand, checkout: Checkout, for_suite: bool = False, for_model: bool = False
    ) -> Iterator[CommandRun]:
        """Yield a `CommandRun` on the checkout, with build folders and a temporary scratch folder."""
        scratch = self._runtime.scratch / uuid.uuid4().hex
        try:
            with self._builds.lend(checkout, for_suite, for_model) as build_folder:
                yield CommandRun(self._runtime, checkout, scratch, prepared, build_folder)
        finally:
            remove(scratch)

    @cached_property
    def _builds(self) -> Builds:
        """The manager of this environment's build folders, created on first use."""
        return Builds(self._runtime, self._repository.tree_of(self._baseline), self._common_builds)
