"""Stores a conversation in an editor, so that it can be loaded again. Its runs are stored as any others."""

import secrets
import time
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from agents.errors import InputError
from agents.text import to_json
from bot.config.settings import Settings
from bot.local.git import root_of
from bot.local.stored_runs import stored
from bot.store.records import LOCAL


class Turn(BaseModel):
    """One message from the user, and what came of it."""

    prompt: str
    started: float = Field(default_factory=time.time)
    run: str | None = None
    """The run that it started or took up."""
    replies: list[str] = []


class Session(BaseModel):
    """A stored conversation in an editor: its working copy and its turns."""

    format: Literal[1] = 1
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    root: Path
    turns: list[Turn] = []

    @classmethod
    def create(cls, settings: Settings, folder: Path) -> "Session":
        """Create and store an empty session for the working copy that contains `folder`."""
        session = cls(root=root_of(folder))
        session.save(settings)
        return session

    @classmethod
    def load(cls, settings: Settings, session_id: str, folder: Path) -> "Session":
        """Load a stored session. Raises InputError if it is missing or belongs to another working copy."""
        with stored(settings) as store:
            state = store.state(_thread(session_id))
        if not state:
            raise InputError(f"there is no session {session_id!r} in this store")
        session = cls.model_validate_json(state)
        if session.root != root_of(folder):
            raise InputError(f"session {session_id} belongs to {session.root}, and not to {folder}")
        return session

    def save(self, settings: Settings) -> None:
        """Write the session to the store, waiting for any other process that holds it."""
        with stored(settings) as store, store.hold(_thread(self.id), 2, on_wait=lambda _: None) as lease:
            lease.commit(state=to_json(self))

    @property
    def run(self) -> str | None:
        """The id of the session's latest run, which gets further messages as feedback, or None."""
        return next((turn.run for turn in reversed(self.turns) if turn.run), None)


def _thread(session_id: str) -> str:
    """The name of the store's thread under which a session is saved."""
    return f"{LOCAL}session-{session_id}"
