"""Starts a run that a verdict will need later, on a second core, while the current one goes on."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from agents.environments.discovery.discovery import Discovery
from agents.environments.result_cache import ResultCache
from agents.environments.results import Suite
from agents.environments.sandbox_runtime import SandboxRuntime


class LookAhead:
    """Fills the result cache in one background thread. Whoever asks for a result later waits for it there."""

    def __init__(
        self, discovery: Callable[[], Discovery], results: ResultCache, runtime: SandboxRuntime
    ) -> None:
        self._discovery = discovery
        self._results = results
        self._runtime = runtime
        self._worker = ThreadPoolExecutor(1, "look-ahead")
        self._started = False

    def start(self, tree: str, suite: Suite, files: Sequence[str] = ()) -> None:
        """Queue a run of a suite or a check. Does nothing where two runs at once would not save time."""
        if self._can_overlap():
            self._started = True
            self._worker.submit(self._results.observe_suite, tree, suite, files)

    def stop(self) -> None:
        """Cancel the queued runs and wait for the thread to end.

        If any run was ever started, this cancels all of the environment's commands.
        """
        if self._started:
            self._runtime.cancel.set()
        self._worker.shutdown(cancel_futures=True)

    def _can_overlap(self) -> bool:
        """True if there is a second core, and two commands can run apart without building twice.

        Without the sandbox they would share ports and temporary files. A build folder serves one checkout.
        """
        keeps_builds = any(project.ecosystem.build_cache for project in self._discovery().projects.all)
        return (os.cpu_count() or 1) > 1 and self._runtime.sandbox.isolated and not keeps_builds
