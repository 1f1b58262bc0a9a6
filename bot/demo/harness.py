"""The real server, wired to the stand-in for GitHub. The demo, the tests and the benchmarks all use it."""

import time
from pathlib import Path
from typing import Any, Self

from bot.config.settings import Settings, load_settings
from bot.demo.github import StandIn
from bot.github import RetryPolicy
from bot.server import Server


def settings_for(github: StandIn, folder: Path, **overrides: Any) -> Settings:
    """Load the operator's settings, but with the stand-in's App, a store in `folder` and no waits."""
    app = {name.removeprefix("REMEND_").lower(): value for name, value in github.environment().items()}
    own: dict[str, Any] = {
        "data_dir": folder / "data",
        "redis_url": None,
        "public_url": None,
        "allowed_accounts": [],
    }
    waits = {"feedback_wait": 0, "push_wait": 0, "checks_wait": 0}
    return load_settings(**(app | own | waits | overrides))


class Harness:
    """Runs a real Remend server against the GitHub stand-in for the length of a `with` block."""

    def __init__(self, github: StandIn, settings: Settings, retry_policy: RetryPolicy | None = None) -> None:
        self.github, self.settings = github, settings
        self._retry_policy = retry_policy or RetryPolicy()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.server.stop()

    def start(self, port: int = 0) -> None:
        """Start a new Remend server, and point the stand-in's webhooks at it."""
        self.server = Server(self.settings, port=port, retry_policy=self._retry_policy)
        self.server.start()
        self.github.webhooks.url = f"{self.server.url}/webhook"

    def settle(self, seconds: float = 120) -> None:
        """Wait until every webhook has been delivered, and all the work that it caused is done.

        Raises TimeoutError if the server is still busy after `seconds`.
        """
        deadline, quiet = time.monotonic() + seconds, 0
        while quiet < 2:
            self.github.webhooks.settle()
            backlog = self.server.store.backlog()
            quiet = 0 if backlog.items or backlog.due or backlog.held else quiet + 1
            if time.monotonic() > deadline:
                raise TimeoutError(f"the server is still busy after {seconds:g} s: {backlog}")
            time.sleep(0.03)
