"""One folder of a git tree, as the code that guesses commands reads it. Nothing is checked out."""

import json
import posixpath
import re
import threading
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Any

from cachetools import LRUCache

from agents.environments.cache import cache_key
from agents.workspace.checkout import folders_of
from agents.workspace.repository import LINK, SUBMODULE, Repository

MAX_MANIFEST_BYTES = 20_000_000

# By blob id: the same manifests and sources are read for each candidate and each tree.
_TEXTS: LRUCache[str, str] = LRUCache(2 * MAX_MANIFEST_BYTES, getsizeof=lambda text: len(text) + 200)
_LOCK = threading.Lock()


@dataclass(frozen=True)
class Folder:
    """A folder in a git tree, whose files are read without a checkout."""

    repository: Repository
    tree: str
    path: str = ""  # "" is the root

    def at(self, path: str) -> "Folder":
        """The folder at this path from the repository's root, in the same tree."""
        return replace(self, path=path)

    def full(self, name: str) -> str:
        """Convert a path relative to this folder to a path from the repository's root."""
        return posixpath.join(self.path, name)

    @cached_property
    def files(self) -> list[str]:
        """Every file below this folder, relative to it."""
        start = self.full("")
        paths = list(self.repository.entries(self.tree))
        return [path[len(start) :] for path in paths if path.startswith(start)] if start else paths

    def matching(self, pattern: str) -> list[str]:
        """The files whose whole path, relative to this folder, matches the regular expression."""
        return list(filter(re.compile(pattern).fullmatch, self.files))

    def called(self, pattern: str) -> list[str]:
        """The files at any depth below this folder whose base name matches the regular expression."""
        matches = re.compile(pattern).fullmatch
        return [path for path in self.files if matches(path, path.rfind("/") + 1)]

    def has(self, name: str) -> bool:
        """True if there is a file at this path, relative to this folder."""
        return self.full(name) in self.repository.entries(self.tree)

    def holds(self, name: str) -> bool:
        """True if a relative path, as a command might give it, is an existing file or folder."""
        path = posixpath.normpath(self.full(name))
        return path == "." or self.at("").has(path) or path in folders_of(self.repository, self.tree)

    def all_but_edits_to(self, pattern: str) -> str:
        """Hash of the names of all files, and of the content of those whose name does not match."""
        others = set(self.files).difference(self.called(pattern))
        return cache_key(self.files, hash_files(self, map(self.full, sorted(others))))

    def text(self, name: str) -> str:
        """A file's text, or "" if there is no such file."""
        return self.texts([name])[0]

    def texts(self, names: list[str]) -> list[str]:
        """The text of each of these files, with "" for a missing or oversized one, a link or a submodule."""
        entries = self.repository.entries(self.tree)
        blobs = {}
        for name in names:
            entry = entries.get(self.full(name))
            if entry and entry.mode not in (LINK, SUBMODULE) and 0 <= entry.size <= MAX_MANIFEST_BYTES:
                blobs[name] = entry.blob
        with _LOCK:
            texts = {blob: _TEXTS[blob] for blob in blobs.values() if blob in _TEXTS}
        unread = list(set(blobs.values()) - set(texts))
        for blob, content in zip(unread, self.repository.blobs(unread), strict=True):
            texts[blob] = content.decode("utf-8-sig", "replace")
            with _LOCK:
                _TEXTS[blob] = texts[blob]
        return [texts.get(blobs.get(name, ""), "") for name in names]

    def data(self, name: str) -> dict[str, Any]:
        """Parse a TOML or JSON file. A missing or broken one gives {}: its package manager will say why."""
        return _parsed(self.text(name), name.endswith(".toml"))


def hash_files(folder: Folder, paths: Iterable[str]) -> str:
    """Hash of these files, which are named from the root."""
    entries = folder.repository.entries(folder.tree)
    return cache_key([(path, entries[path].mode, entries[path].blob) for path in paths])


@lru_cache(maxsize=512)
def _parsed(text: str, is_toml: bool) -> dict[str, Any]:
    """Parse TOML or JSON text to a dict, which is empty if the text is invalid or holds no table."""
    try:
        return table((tomllib.loads if is_toml else json.loads)(text))
    except (ValueError, RecursionError):
        return {}


def table(data: Any, *keys: str) -> dict[str, Any]:
    """The dict nested in `data` under these keys, or an empty one if anything else is there."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def strings(value: Any) -> list[str]:
    """The strings in a list, or a single string as a list of one. Anything else is left out."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def named(pattern: str, path: str) -> bool:
    """Whether a regular expression matches the path's last part, or parts."""
    return bool(_at_any_depth(pattern).fullmatch(path))


@cache
def _at_any_depth(pattern: str) -> re.Pattern[str]:
    """Compile a file pattern so that it also matches with any folders in front."""
    return re.compile(f"(?s:.*/)?(?:{pattern})")


def ancestors(folder: str) -> list[str]:
    """A folder and those above it, nearest first."""
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:length]) for length in range(len(parts), -1, -1)]


def within(path: str, folder: str) -> bool:
    """True if the path is this folder or lies below it. The folder "" is the root."""
    return not folder or f"{path}/".startswith(f"{folder}/")
