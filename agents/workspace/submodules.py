"""Submodules, as folders of the tree that is written out. Git's own submodule commands are never run."""

import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from agents.errors import InputError
from agents.workspace.git import GitError
from agents.workspace.repository import SUBMODULE, TREE, Changes, File, Repository, TreeEntry

MAX_DEPTH = 4
MAX_SUBMODULES = 50

Fetch = Callable[[str, str], None]
"""Given a submodule's address and a commit, brings that commit into the repository, if it may and can."""


def on_disk(repository: Repository, tree: str, depth: int = 0) -> str:
    """The id of the tree to check out: `tree` with fetched submodules as folders, less missing files.

    Files are missing where a partial clone lacks them.
    """
    changes: Changes = {path: None for path, entry in _without_content(repository, tree) if entry.size < 0}
    pins = _pins(repository, tree) if depth < MAX_DEPTH else {}
    for path, commit in pins.items():
        if inner := _tree_of(repository, commit):
            changes[path] = File(mode=TREE, content=on_disk(repository, inner, depth + 1).encode())
    return repository.tree_with(tree, changes) if changes else tree


def written_submodules(repository: Repository, tree: str) -> list[str]:
    """The commits of the tree's submodules that have been fetched, and so are checked out."""
    return [commit for commit in _pins(repository, tree).values() if _tree_of(repository, commit)]


def submodule_names(repository: Repository, tree: str) -> list[str]:
    """The names by which git's configuration knows the tree's submodules."""
    keys = _settings(repository, tree) if ".gitmodules" in repository.entries(tree) else {}
    return [key.removeprefix("submodule.").removesuffix(".path") for key in keys if key.endswith(".path")]


def fetch_submodules(
    repository: Repository, tree: str, trusted: str, fetch: Fetch, parent: str = "", depth: int = 0
) -> None:
    """Fetch the missing commits of the submodules that `tree` pins, recursively.

    The addresses come from the tree `trusted`, so that a change cannot choose one. Relative ones are resolved
    against the address `parent`, if it is given.
    """
    pins = _pins(repository, tree) if depth < MAX_DEPTH else {}
    if not pins:
        return
    for path, url in _addresses(repository, trusted):
        if commit := pins.pop(path, None):
            address = resolve(parent, url) if parent else url
            if not _tree_of(repository, commit):
                fetch(address, commit)
            if inner := _tree_of(repository, commit):
                fetch_submodules(repository, inner, inner, fetch, address, depth + 1)


def fetch_arguments(url: str, commit: str) -> list[str]:
    """The git arguments that fetch one submodule commit from `url`, and keep it under a ref."""
    options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"]
    return ["fetch", *options, "--", url, f"{commit}:refs/submodules/{commit}"]


def resolve(origin: str, url: str) -> str:
    """A submodule's full address, given a `url` that may be relative to its parent's `origin`."""
    if not url.startswith(("./", "../")):
        return url
    start = re.match(r"\w+://[^/]*|[^/:]*:|", origin)
    assert start
    return start[0] + posixpath.normpath(f"{origin[start.end() :]}/{url}")


def on_same_host(origin: str, url: str) -> str | None:
    """The address at which the origin's own server has a submodule. None for one that is elsewhere."""
    home = urlsplit(origin)
    found = re.fullmatch(
        r"(?:(?:https?|ssh|git)://)?(?:[\w.-]+@)?([\w.-]+)(?::\d+(?=/))?[:/]((?>(?:/?\w[\w.-]*|/\.\w[\w.-]*)+))/?",
        resolve(origin, url),
        re.ASCII,
    )
    if not found or found[1].lower() != home.hostname:
        return None
    return f"{home.scheme}://{home.netloc}/{found[2].lstrip('/')}"


def _pins(repository: Repository, tree: str) -> dict[str, str]:
    """Map the path of each submodule in the tree to its commit, up to `MAX_SUBMODULES`."""
    pins = [
        (path, entry.blob) for path, entry in _without_content(repository, tree) if entry.mode == SUBMODULE
    ]
    return dict(pins[:MAX_SUBMODULES])


@lru_cache(maxsize=16)
def _without_content(repository: Repository, tree: str) -> list[tuple[str, TreeEntry]]:
    """The tree's entries that are submodules, or files that a partial clone lacks. Cached."""
    entries = repository.entries(tree).items()
    return [(path, entry) for path, entry in entries if entry.size < 0 or entry.mode == SUBMODULE]


def _tree_of(repository: Repository, commit: str) -> str | None:
    """The id of a commit's tree, or None if the repository does not have the commit."""
    with suppress(InputError):
        return repository.tree_of(commit)
    return None


def _addresses(repository: Repository, tree: str) -> Iterator[tuple[str, str]]:
    """Yield the path and URL of each submodule in the tree's `.gitmodules`."""
    values = _settings(repository, tree)
    for key, path in values.items():
        if key.endswith(".path") and (url := values.get(f"{key.removesuffix('.path')}.url")):
            yield posixpath.normpath(path), url


def _settings(repository: Repository, tree: str) -> dict[str, str]:
    """The keys and values of the tree's `.gitmodules`."""
    try:
        listing = repository.git("config", "-z", "--list", "--no-includes", f"--blob={tree}:.gitmodules")
    except GitError:
        return {}
    return dict(row.partition("\n")[::2] for row in listing.decode(errors="replace").split("\0"))
