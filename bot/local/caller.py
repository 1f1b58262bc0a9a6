"""What a front end passes to every operation on a working copy."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property

from agents.journal import Entry, Run
from bot.config.assembly import OpenEnvironment, Services, make_redactor
from bot.config.remend_yml import Config
from bot.config.settings import Settings
from bot.local.clone import LocalClone


@dataclass(frozen=True)
class Caller:
    """A front end's settings, its callbacks for progress and journal entries, and its cancel event."""

    settings: Settings
    progress: Callable[[str], None] = lambda text: None
    """Given a line about the work that no run records. Any thread may call it."""
    on_entry: Callable[[Run, Entry], None] = lambda run, entry: None
    """Given each entry of a run once it is stored, and the run with that entry in it."""
    cancel: threading.Event = field(default_factory=threading.Event)
    """Set it from another thread, and the operation raises Cancelled."""

    @cached_property
    def services(self) -> Services:
        """The sandbox, caches and redactor for these settings, built on first use."""
        return Services(self.settings, make_redactor(self.settings))

    def environments(self, clone: LocalClone, config: Config) -> AbstractContextManager[OpenEnvironment]:
        """Yield, as a context, a function that opens the clone's test environments. All close at exit."""
        return self.services.environments(
            clone.repository, str(clone.root), config, self.cancel, fetch=clone.fetch_submodule
        )
