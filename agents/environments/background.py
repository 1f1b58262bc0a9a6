"""The install and the baseline's tests, run beside the first model call."""

import threading
import time
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING

from agents.environments.results import Result

if TYPE_CHECKING:
    from agents.environments.environment import Environment


class Closing(threading.Event):
    """Set when an environment closes, and also once its run is cancelled."""

    def __init__(self, cancel: threading.Event | None) -> None:
        super().__init__()
        self._cancel = cancel

    def is_set(self) -> bool:
        return super().is_set() or bool(self._cancel and self._cancel.is_set())


class BaselineRun:
    """Its results go to the environment's cache, where the evidence finds them."""

    def __init__(self, environment: "Environment") -> None:
        self._installed = threading.Event()
        self._tests_began = time.monotonic()
        self._results: Future[list[Result]] = Future()
        threading.Thread(target=self._run, args=[environment], name="baseline", daemon=True).start()

    def wait(self, seconds: float | None = None) -> bool:
        """For the install, and until the tests have had `seconds` in all. Whether they have ended."""
        self._installed.wait()
        left = None if seconds is None else max(self._tests_began + seconds - time.monotonic(), 0)
        return bool(wait([self._results], left).done)

    @property
    def failing(self) -> list[str]:
        """The tests that fail without any patch, as far as is known by now."""
        results = self._results.result() if self._results.done() and not self._results.exception() else []
        cases = (case for result in results if not result.blocked for case in result.cases or ())
        return [case.id for case in cases if case.status in ("failed", "error")]

    def _run(self, environment: "Environment") -> None:
        try:
            suites = environment.suites()
            for suite in suites:
                environment.install(suite)
            self._tests_began = time.monotonic()
            self._installed.set()
            settled = map(environment.settle, suites)
            self._results.set_result([environment.run_suite_once(environment.baseline, s) for s in settled])
        except Exception as error:  # noqa: BLE001 (whoever needs the results meets it again)
            self._results.set_exception(error)
        finally:
            self._installed.set()
