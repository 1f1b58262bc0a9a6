"""Runs the suites on the baseline: to choose among their candidates, and to learn what fails already."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path

from agents.environments.cache import cache_key, write_atomically
from agents.environments.config import RepoConfig
from agents.environments.discovery.discovery import Discovery
from agents.environments.result_cache import ResultCache
from agents.environments.results import Result, Suite
from agents.environments.sandbox_runtime import SandboxRuntime
from agents.environments.tree_folder import Folder, hash_files


class BaselineTests:
    """Runs the test suites on the baseline commit, on demand or in a background thread."""

    def __init__(
        self,
        top: Folder,
        config: RepoConfig,
        discovery: Callable[[], Discovery],
        install: Callable[[Suite], None],
        results: ResultCache,
        runtime: SandboxRuntime,
    ) -> None:
        self._top = top
        self._config = config
        self._discovery = discovery
        self._install = install
        self._results = results
        self._runtime = runtime
        self._started = False
        self._installed = threading.Event()
        self._tests_began = 0.0
        self._background: Future[list[Result]] = Future()

    def choose(self, suite: Suite, observed: bool = False) -> Suite:
        """Try the test commands of this suite's project on the baseline, and return the best.

        That is the first that works, or else the one that passes most tests. If `observed`, only this
        environment's own runs decide: no stored result, and no earlier choice.
        """
        run = self._results.observe_suite if observed else self._results.cached
        return self._discovery().ranking.choose(suite, lambda each: run(self._top.tree, each), observed)

    def is_known_to_run(self, suite: Suite) -> bool:
        """True if an earlier run saw this suite run a test, with the same manifests."""
        return self._marker(suite).exists()

    def runs_tests(self, suite: Suite) -> bool:
        """True if the suite, or another command of its project, runs a test on the baseline.

        This may run the suite. A positive answer is recorded in the shared cache.
        """
        if self.is_known_to_run(suite):
            return True
        suite = self.choose(suite)
        result = self._results.cached(self._top.tree, suite)
        if not (result.ran_tests or (result.failed and not result.blocked)):
            return False
        if self._runtime.shared_cache:
            write_atomically(self._marker(suite), b"")
        return True

    def start(self) -> None:
        """Install and run the suites in a background thread, which ends when the environment closes."""
        if not self._started:
            self._started = True
            threading.Thread(target=self._run_all, name="baseline", daemon=True).start()

    def wait(self, seconds: float | None = None) -> bool:
        """Wait for the background run of the tests, and return whether it has ended.

        The install is always waited for. `seconds` limits the tests' time, counted from when they began.
        """
        self._installed.wait()
        left = None if seconds is None else max(self._tests_began + seconds - time.monotonic(), 0)
        return bool(wait([self._background], left).done)

    def stop(self) -> None:
        """If the background run was started, cancel the environment's commands and wait for it to end."""
        if self._started:
            self._runtime.cancel.set()
            self.wait()

    @property
    def failing(self) -> list[str]:
        """The ids of the tests that failed in the background run. Empty until that run has ended."""
        if not self._background.done() or self._background.exception():
            return []
        failing = []
        for result in self._background.result():
            if not result.blocked:
                failing += [case.id for case in result.cases or () if case.status in ("failed", "error")]
        return failing

    def _run_all(self) -> None:
        """Install for every suite, run each on the baseline, and store the results or the exception."""
        try:
            suites = self._discovery().suites()
            for suite in suites:
                self._install(suite)
            self._tests_began = time.monotonic()
            self._installed.set()
            results = [self._results.cached(self._top.tree, self.choose(suite)) for suite in suites]
            self._background.set_result(results)
        except Exception as error:  # noqa: BLE001 (a later run of the suite raises it again)
            self._background.set_exception(error)
        finally:
            self._installed.set()

    def _marker(self, suite: Suite) -> Path:
        """The file that records that a suite ran. A changed manifest changes its name."""
        projects = self._discovery().spec_for_suite(suite).projects
        manifests = [path for path in self._top.files if any(p.layout.is_manifest(path) for p in projects)]
        setup = self._config.command("setup", suite.folder)
        key = cache_key(
            suite.model_dump(), setup, hash_files(self._top, manifests), self._runtime.sandbox_key
        )
        return self._runtime.choices(self._top.repository) / key
