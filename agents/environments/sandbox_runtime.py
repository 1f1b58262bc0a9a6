"""What installing and running have in common: the sandbox, the folders on disk and the cancel flag."""

import threading
import uuid
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from agents.environments.cache import cache_key
from agents.sandbox import Sandbox
from agents.workspace.eviction import evict, in_use
from agents.workspace.repository import Repository


class SandboxRuntime:
    """The sandbox, cache folder, scratch folder and cancel flag of one environment."""

    def __init__(
        self, sandbox: Sandbox, cache_dir: Path, shared_cache: bool, cancel: threading.Event | None
    ) -> None:
        """Without `shared_cache`, the cache is only read, and what is made goes to the scratch folder."""
        self.sandbox = sandbox
        self.cache_dir = cache_dir
        self.shared_cache = shared_cache
        self.cancel: threading.Event = _ChildEvent(cancel)
        self.scratch = cache_dir / "scratch" / uuid.uuid4().hex
        self._stack = ExitStack()
        self._lock = threading.Lock()
        self._has_scratch = False

    @cached_property
    def sandbox_key(self) -> str:
        """Hash of what commands can see of the machine, for cache keys."""
        return self.sandbox.fingerprint()

    def choices(self, repository: Repository) -> Path:
        """The folder that records which of a repository's test commands worked."""
        return self.cache_dir / "choices" / cache_key(repository.cache_name)

    def create_scratch(self) -> None:
        """Create the environment's scratch folder, once. It is deleted by `close`."""
        with self._lock:
            if not self._has_scratch:
                # This also removes the scratch folders of workers that died.
                self._stack.callback(evict, self.scratch.parent, -1)
                self._stack.enter_context(in_use(self.scratch))
                self.scratch.mkdir(parents=True, exist_ok=True)
                self._has_scratch = True

    def close(self) -> None:
        """Delete the scratch folder, and any that dead workers left behind."""
        self._stack.close()


class _ChildEvent(threading.Event):
    """An event that also counts as set when its parent is. Setting it leaves the parent alone."""

    def __init__(self, parent: threading.Event | None) -> None:
        super().__init__()
        self._parent = parent

    def is_set(self) -> bool:
        """True if this event or its parent is set."""
        return super().is_set() or bool(self._parent and self._parent.is_set())
