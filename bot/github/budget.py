"""How often live comments may be edited."""

import threading
import time
from collections.abc import Callable


class EditBudget:
    """A token bucket for one installation, in one process.

    GitHub allows 80 writes a minute and 500 an hour. Every write draws on the bucket and none is held back;
    progress edits ask `wait` first, so they get only what the writes that matter have left.
    """

    def __init__(
        self, per_hour: float = 300, burst: int = 40, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._rate, self._burst, self._clock = per_hour / 3600, burst, clock
        self._left, self._at = float(burst), clock()
        self._lock = threading.Lock()

    def spend(self) -> None:
        with self._lock:
            self._left = max(self._refilled() - 1, -self._burst)

    def wait(self) -> float:
        """Seconds until there is room for a progress edit; 0 means now."""
        with self._lock:
            return max(0.0, (1 - self._refilled()) / self._rate)

    def _refilled(self) -> float:
        now = self._clock()
        self._left, self._at = min(self._burst, self._left + (now - self._at) * self._rate), now
        return self._left
