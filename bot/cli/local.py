"""A user's own repository, read without ever writing to it."""

import hashlib
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from agents.errors import InputError
from agents.workspace.repository import Repository
from bot.settings import Settings


def open_repository(folder: Path, settings: Settings) -> Repository:
    """A trusted repository in the data folder that borrows the objects of the one at `folder`."""
    objects = git_path(folder, "objects")
    name = hashlib.sha256(os.fsencode(objects)).hexdigest()[:16]
    try:
        return Repository.create(settings.data_dir / "local" / name, borrow_from=objects)
    except OSError as error:
        raise InputError(f"cannot write to the data folder {settings.data_dir}: {error.strerror}") from None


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
    done = subprocess.run(["git", "-C", folder, "rev-parse", *args], capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").partition("\n")[0].removeprefix("fatal: ")
        raise InputError(f"cannot read a git repository at {folder}: {cause}")
    return os.fsdecode(done.stdout).removesuffix("\n")
