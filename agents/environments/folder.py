"""One folder of a git tree, as the code that guesses commands reads it. Nothing is checked out."""

import json
import posixpath
import re
import tomllib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from agents.workspace.repository import LINK, SUBMODULE, Repository

MAX_MANIFEST_BYTES = 20_000_000


@dataclass(frozen=True)
class Folder:
    repository: Repository
    tree: str
    path: str = ""  # "" is the root

    def at(self, path: str) -> "Folder":
        return replace(self, path=path)

    def full(self, name: str) -> str:
        return posixpath.join(self.path, name)

    @cached_property
    def files(self) -> list[str]:
        """Every file below this folder, relative to it."""
        start = self.full("")
        return [path[len(start) :] for path in self.repository.entries(self.tree) if path.startswith(start)]

    def matching(self, pattern: str) -> list[str]:
        return list(filter(re.compile(pattern).fullmatch, self.files))

    def called(self, pattern: str) -> list[str]:
        """The files at any depth whose own name matches."""
        matches = re.compile(pattern).fullmatch
        return [path for path in self.files if matches(path, path.rfind("/") + 1)]

    def has(self, name: str) -> bool:
        return self.full(name) in self.repository.entries(self.tree)

    def text(self, name: str) -> str:
        """A file's text, or "" if there is no such file."""
        return self.texts([name])[0]

    def texts(self, names: list[str]) -> list[str]:
        entries = self.repository.entries(self.tree)
        blobs = {
            name: entry.blob
            for name in names
            if (entry := entries.get(self.full(name)))
            and entry.mode not in (LINK, SUBMODULE)
            and entry.size <= MAX_MANIFEST_BYTES
        }
        contents = dict(zip(blobs, self.repository.blobs(blobs.values()), strict=True))
        return [contents.get(name, b"").decode("utf-8-sig", "replace") for name in names]

    def data(self, name: str) -> dict[str, Any]:
        """A TOML or JSON manifest. A broken one reads as empty: its package manager will say why."""
        try:
            parsed = (tomllib.loads if name.endswith(".toml") else json.loads)(self.text(name))
        except (ValueError, RecursionError):
            return {}
        return parsed if isinstance(parsed, dict) else {}


def table(data: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys, or an empty one if the manifest has anything else there."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def ancestors(folder: str) -> list[str]:
    """A folder and those above it, nearest first."""
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:length]) for length in range(len(parts), -1, -1)]


def within(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")
