"""Lends out checkouts. Writing and deleting a large tree takes seconds, so they are kept and reset."""

import fcntl
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from agents.environments.cache import digest
from agents.workspace.checkout import Checkout, Pack, version_tag
from agents.workspace.eviction import evict, in_use
from agents.workspace.repository import Repository

MAX_POOL_BYTES = 10 * 2**30


class Checkouts:
    def __init__(
        self, repository: Repository, baseline: str, pool: Path, scratch: Path, isolated: bool
    ) -> None:
        self._repository = repository
        self._baseline = baseline
        self._pool = pool
        self._objects = scratch / "objects"
        self._isolated = isolated
        self._lock = threading.Lock()
        self._history: tuple[str | None, Pack] | None = None

    @contextmanager
    def lend(self, tree: str) -> Iterator[Checkout]:
        """A checkout that holds `tree` and nothing else, for the borrower alone."""
        with ExitStack() as stack:
            checkout = Checkout(self._repository, self._claim(stack) / "repo")
            checkout.reset(self._repository.tree_of(tree))
            checkout.add_git_folder(*self._shared())
            yield checkout

    def _claim(self, stack: ExitStack) -> Path:
        """The first of this repository's slots that no thread or process holds."""
        name = digest(str(self._repository.path.absolute()))
        for number in count():
            slot = self._pool / f"{name}-{number}"
            with ExitStack() as attempt:
                attempt.enter_context(in_use(slot))
                if not slot.exists():
                    evict(self._pool, MAX_POOL_BYTES)
                    slot.mkdir(exist_ok=True)
                try:
                    fcntl.flock(
                        attempt.enter_context((slot / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB
                    )
                except BlockingIOError:
                    continue
                stack.push(attempt.pop_all())
                break
        return slot

    def _shared(self) -> tuple[str | None, Pack]:
        """The version tag, and the baseline's objects, which all this run's checkouts read."""
        with self._lock:
            if self._history is None:
                seen_at = "/remend/objects" if self._isolated else str(self._objects)
                pack = Pack.of(self._repository, self._baseline, self._objects, seen_at)
                self._history = version_tag(self._repository, self._baseline), pack
            return self._history
