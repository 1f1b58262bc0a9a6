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
    version: Literal[1] = 1
    token: str = Field(default_factory=lambda: secrets.token_urlsafe(16))
    # A name is unique on all of GitHub.
    name: str = Field(default_factory=lambda: f"{load_manifest()['name']} {secrets.token_hex(2)}")
    choices: AddressChoices | None = None
    started: dict[str, AddressChoices] = {}  # By the `state` that GitHub will send back.
    registered: Registered | None = None

    @classmethod
    def load(cls, data_dir: Path) -> "Progress":
        with suppress(OSError, ValidationError):  # Beginning again costs only a form.
            return cls.model_validate_json((data_dir / PROGRESS_FILE).read_bytes())
        return cls()

    def save(self, data_dir: Path) -> None:
        try:
            write_private(data_dir / PROGRESS_FILE, self.model_dump_json(indent=2))
        except OSError as error:
            raise InputError(f"cannot write to the data folder {data_dir}: {error.strerror}") from None

    def start(self, choices: AddressChoices) -> str:
        """The state for a registration with these choices. A page that is still open keeps its own."""
        known = (state for state, each in self.started.items() if each == choices)
        state = next(known, None) or secrets.token_urlsafe(16)
        self.choices, self.started = choices, dict([*self.started.items(), (state, choices)][-MAX_STARTED:])
        return state
