"""Calls the editor from the thread that does a turn's work."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from acp import Client, RequestError, schema

from agents.errors import Cancelled, InputError
from agents.text import printable

T = TypeVar("T")

POLL_SECONDS = 0.05


class EditorConnection:
    """Blocking calls to the client, for one turn. It also serves as the turn's `EditorFiles`."""

    def __init__(self, client: Client, session_id: str, root: Path, folder: Path) -> None:
        """Set up one turn's calls to the editor. It must be created on the running event loop.

        `root` is the working copy's real path, and `folder` the one that the editor has open.
        """
        self.cancel = threading.Event()
        self.is_over = False
        """True once the prompt has been answered, when the protocol allows no more updates."""
        self._client = client
        self._session_id = session_id
        self._root = root
        self._folder = folder
        self._loop = asyncio.get_running_loop()

    def update(self, update: Any) -> None:
        """Send a session update to the editor. It is dropped if the turn is over or the editor has gone."""
        if not self.is_over:
            with suppress(Cancelled):  # A run that has lost its client must still record that it stopped.
                self._call(self._client.session_update(self._session_id, update))

    def ask(self, tool_call: schema.ToolCallUpdate, options: Sequence[schema.PermissionOption]) -> str | None:
        """Ask the user's permission for a tool call, and return the id of the option that they chose.

        Returns None if the editor could not ask. Raises Cancelled if the user cancels the turn.
        """
        request = self._client.request_permission(self._session_id, tool_call, list(options))
        try:
            outcome = self._call(request, cancellable=True).outcome
        except RequestError:
            return None
        if self.cancel.is_set():
            raise Cancelled
        return outcome.option_id if isinstance(outcome, schema.AllowedOutcome) else None

    def absolute(self, path: str) -> str:
        """The absolute form of a path in the working copy, as the editor spells it.

        The editor may have opened the folder through a symlink.
        """
        if self.has(path):
            return str(self._folder / (self._root / path).relative_to(self._folder.resolve()))
        return str(self._root / path)

    def has(self, path: str) -> bool:
        """True if the path is printable and inside the folder that the editor has open."""
        return printable(path) == path and (self._root / path).is_relative_to(self._folder.resolve())

    def read(self, path: str) -> str | None:
        """Get a file's text from the editor, unsaved edits included. None if the editor refuses."""
        try:
            request = self._client.read_text_file(self._session_id, self.absolute(path))
            return self._call(request, cancellable=True).content
        except RequestError:
            return None

    def write(self, path: str, text: str) -> None:
        """Have the editor replace or create a file. Raises InputError if it refuses."""
        try:
            self._call(self._client.write_text_file(self._session_id, self.absolute(path), text))
        except RequestError as error:
            raise InputError(f"the editor could not write {path}: {error}") from None

    def _call(self, request: Coroutine[Any, Any, T], cancellable: bool = False) -> T:
        """Run a request to the editor on the event loop, and block until it is answered.

        Raises Cancelled if the editor has gone, or if the user cancels a `cancellable` request.
        """
        future = asyncio.run_coroutine_threadsafe(request, self._loop)
        while not (cancellable and self.cancel.is_set()):
            try:
                return future.result(POLL_SECONDS)
            except TimeoutError:
                continue
            except (ConnectionError, concurrent.futures.CancelledError):
                break
        future.cancel()
        raise Cancelled
