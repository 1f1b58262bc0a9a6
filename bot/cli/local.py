"""A user's own repository, read without ever writing to it."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from agents.errors import InputError
from agents.workspace.git import GitError, run_git
from agents.workspace.repository import Repository
from agents.workspace.submodules import Fetch, fetch_arguments, on_same_host
from bot.settings import Settings

_ORIGIN = re.compile(r"(?:(https?)://(?:[^/]*@)?([^/]+)/|\w+@([\w.-]+):)(.*)")


def open_repository(folder: Path, settings: Settings) -> Repository:
    """A trusted repository in the data folder that borrows the objects of the one at `folder`."""
    objects, object_format = git_path(folder, "objects"), _rev_parse(folder, "--show-object-format")
    name = hashlib.sha256(os.fsencode(objects)).hexdigest()[:16] + object_format.removeprefix("sha1")
    try:
        repository = Repository.create(settings.data_dir / "local" / name, object_format=object_format)
        repository.borrow_from([objects, *_submodules_objects(folder)])
    except OSError as error:
        raise InputError(f"cannot write to the data folder {settings.data_dir}: {error.strerror}") from None
    return repository


def submodule_fetcher(root: Path, repository: Repository) -> Fetch:
    """For those that the user has not checked out: from the origin's own server, and with no login."""

    def fetch(url: str, commit: str) -> None:
        with suppress(GitError):  # With no origin or no answer, the evidence says which are missing.
            origin = _ORIGIN.match(os.fsdecode(run_git("-C", root, "config", "remote.origin.url")))
            home = origin and f"{origin[1] or 'https'}://{origin[2] or origin[3]}/{origin[4]}"
            if home and (address := on_same_host(home, url)):
                network = {
                    name: text for name, text in os.environ.items() if re.search("(?i)proxy|ssl", name)
                }
                repository.git(*fetch_arguments(address, commit), env=network)

    return fetch


def _submodules_objects(folder: Path) -> list[Path]:
    found = []
    for parent, names, files in os.walk(git_path(folder, "modules")):
        if "objects" in names and "HEAD" in files:
            found.append(Path(parent, "objects"))
            names[:] = ["modules"] if "modules" in names else []
    with suppress(OSError):  # A clone that was made a submodule where it stood keeps its own git folder.
        paths = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", (folder / ".gitmodules").read_text(errors="replace"))
        found += filter(Path.is_dir, (folder / path / ".git/objects" for path in paths))
    return found


def git_path(folder: Path, name: str) -> Path:
    return Path(_rev_parse(folder, "--path-format=absolute", "--git-path", name))


def root_of(folder: Path) -> Path:
    return Path(_rev_parse(folder, "--show-toplevel"))


def commit_of(folder: Path, revision: str = "HEAD") -> str:
    """Branches and tags live only in the user's repository, so they are resolved there."""
    try:
        return _rev_parse(folder, "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except InputError:
        raise InputError(f"{folder} has no commit {revision!r}") from None


def default_branch(folder: Path) -> str:
    """In a pull request's workflow, the branch that it is against. With no such branch, HEAD."""
    names = filter(None, [os.environ.get("GITHUB_BASE_REF"), "HEAD", "main", "master", "trunk", "develop"])
    for name in names:
        for ref in (f"refs/remotes/origin/{name}", f"refs/heads/{name}"):
            with suppress(InputError):
                return commit_of(folder, ref)
    return "HEAD"


def merge_base(folder: Path, one: str, other: str) -> str | None:
    left_out = [row for row in _rev_parse(folder, f"{one}...{other}").split() if row.startswith("^")]
    return left_out[0].removeprefix("^") if left_out else None


def _rev_parse(folder: Path, *args: str) -> str:
    try:
        return os.fsdecode(run_git("-C", folder, "rev-parse", *args)).removesuffix("\n")
    except GitError as error:
        cause = str(error).partition("\n")[0].removeprefix("fatal: ")
        raise InputError(f"cannot read a git repository at {folder}: {cause}") from None
