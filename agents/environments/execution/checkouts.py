"""Lends out checkouts. Writing and deleting a large tree takes seconds, so they are kept and reset."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from agents.environments.cache import cache_key
from agents.workspace.checkout import Checkout
from agents.workspace.eviction import evict, in_use
from agents.workspace.git_folder import GitFolder
from agents.workspace.history import History

MAX_POOL_BYTES = 10 * 2**30


class Checkouts:
    """A pool of reusable checkouts of one repository."""

    def __init__(self, history: History, pool: Path) -> None:
        self._repository = history.repository
        self._history = history
        self._pool = pool
        self._working_copy: tuple[Checkout, GitFolder] | None = None

    @contextmanager
    def lend(self, tree: str) -> Iterator[Checkout]:
        """Lend a clean checkout of `tree`, with a `.git` folder, for the caller's sole use."""
        with ExitStack() as stack:
            checkout = self._fresh(tree, stack)
            GitFolder(checkout, self._history).write()
            yield checkout

    def working_copy(self, tree: str, stack: ExitStack) -> Checkout:
        """Return the checkout that lasts until `stack` closes, with its tracked files set to `tree`.

        Its `.git` is written afresh with the baseline as HEAD, so that `git diff` there shows the patch.
        """
        if not self._working_copy:
            checkout = self._fresh(self._history.baseline, stack)
            self._working_copy = checkout, GitFolder(checkout, self._history)
        checkout, git_folder = self._working_copy
        git_folder.restore()
        checkout.move_to(tree)
        return checkout

    def _fresh(self, tree: str, stack: ExitStack) -> Checkout:
        """Claim a checkout from the pool until `stack` closes, and reset it to `tree`."""
        checkout = Checkout(self._repository, self._claim(stack) / "repo")
        checkout.reset(self._repository.tree_of(tree))
        return checkout

    def _claim(self, stack: ExitStack) -> Path:
        """Lock and return the repository's first free folder in the pool, until `stack` closes.

        If all are taken, a new one is made, after evicting old ones from a full pool.
        """
        name = cache_key(self._repository.cache_name)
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
