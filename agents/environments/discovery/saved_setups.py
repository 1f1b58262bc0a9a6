"""Stores the commands that the setup agent found for a repository, so that they are paid for once."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from agents.environments.cache import write_atomically
from agents.environments.config import Override, RepoConfig

R = TypeVar("R", bound=RepoConfig)

RETRY_SECONDS = 7 * 24 * 3600


class SetupFile(BaseModel):
    """The stored findings of the setup agent for one repository."""

    format: Literal[1] = 1
    found: dict[str, Override] = {}  # by folder
    given_up: dict[str, float] = {}  # by folder, when the agent last found nothing


class SavedSetups:
    """Reads and writes the JSON file with the setup agent's findings for one repository."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> SetupFile:
        """Load the saved setups. A missing or invalid file reads as empty."""
        with suppress(OSError, ValidationError):
            return SetupFile.model_validate_json(self._path.read_bytes())
        return SetupFile()

    def added_to(self, config: R) -> R:
        """The config with the saved commands added, for folders that the maintainers did not configure."""
        found = {folder: held for folder, held in self.read().found.items() if not config.says_how(folder)}
        for folder, held in found.items():
            config = config.with_override(folder, held)
        return config

    def may_try(self, folder: str) -> bool:
        """True unless the setup agent gave up on this folder within the last week."""
        return time.time() - self.read().given_up.get(folder, 0) > RETRY_SECONDS

    def keep(self, folder: str, found: Override) -> None:
        """Save the commands that the setup agent found for a folder, replacing any earlier ones."""
        saved = self.read()
        self._write(saved.model_copy(update={"found": saved.found | {folder: found}}))

    def forget(self, folder: str) -> bool:
        """Delete the saved commands of a folder. Returns whether there were any."""
        saved = self.read()
        if known := saved.found.pop(folder, None):
            self._write(saved)
        return bool(known)

    def give_up(self, folder: str) -> None:
        """Record that the setup agent found nothing for a folder, so that it is not retried for a week."""
        saved = self.read()
        self._write(saved.model_copy(update={"given_up": saved.given_up | {folder: time.time()}}))

    def _write(self, saved: SetupFile) -> None:
        write_atomically(self._path, saved.model_dump_json().encode())
