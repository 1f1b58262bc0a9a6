"""How far set-up has come. It is kept in the data folder, so that a restart loses nothing."""

import hmac
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from agents.errors import InputError
from bot.config.credentials import write_private
from bot.github import load_manifest
from bot.web.setup.address import AddressChoices

PROGRESS_FILE = "setup.json"
MAX_STARTED = 50


class Registered(BaseModel, frozen=True):
    """The App that set-up registered, and the values that GitHub's redirect came back with."""

    state: str
    code: str  # It is spent. With `state`, it opens the last page again.
    name: str
    slug: str
    html_url: str
    at: float = Field(default_factory=time.time)

    def came_with(self, state: str, code: str) -> bool:
        """Whether these are the values that GitHub sent back for this App."""
        return hmac.compare_digest(f"{state} {code}".encode(), f"{self.state} {self.code}".encode())


class Progress(BaseModel):
    """The saved state of set-up: its token, the operator's choices and the registered App."""

    version: Literal[1] = 1
    token: str = Field(default_factory=lambda: secrets.token_urlsafe(16))
    # A name is unique on all of GitHub.
    name: str = Field(default_factory=lambda: f"{load_manifest()['name']} {secrets.token_hex(2)}")
    choices: AddressChoices | None = None
    started: dict[str, AddressChoices] = {}  # By the `state` that GitHub will send back.
    registered: Registered | None = None

    @classmethod
    def load(cls, data_dir: Path) -> "Progress":
        """Read set-up's progress from the data folder, or start afresh if it is missing or invalid."""
        with suppress(OSError, ValidationError):  # Beginning again costs only a form.
            return cls.model_validate_json((data_dir / PROGRESS_FILE).read_bytes())
        return cls()

    def save(self, data_dir: Path) -> None:
        """Write set-up's progress to a private file in the data folder. Raises InputError on failure."""
        try:
            write_private(data_dir / PROGRESS_FILE, self.model_dump_json(indent=2))
        except OSError as error:
            raise InputError(f"cannot write to the data folder {data_dir}: {error.strerror}") from None

    def start(self, choices: AddressChoices) -> str:
        """Record a registration attempt with these choices, and return the `state` to send to GitHub.

        The same choices get the same state, and earlier states stay valid for pages that are still open.
        """
        known = (state for state, each in self.started.items() if each == choices)
        state = next(known, None) or secrets.token_urlsafe(16)
        attempts = [*self.started.items(), (state, choices)]
        self.started = dict(attempts[-MAX_STARTED:])
        self.choices = choices
        return state
