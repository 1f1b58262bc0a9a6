"""Runs git in a user's own clone, with their configuration, so that it sees what `git status` sees."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from agents.errors import InputError
from agents.workspace.git import GitError, run_git

# These keep git from running hooks, starting daemons and writing to the user's git folder.
SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.writeCommitGraph=false",
)
LOCATION_VARIABLES = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


@dataclass(frozen=True)
class UserGit:
    """Runs git in one folder with the user's own configuration, but without hooks or maintenance."""

    folder: Path
    # Git's messages are asked for in English, which is how a full disk is recognised.
    env: Mapping[str, str] = field(default_factory=lambda: {**os.environ, "LANGUAGE": "C"}, repr=False)

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        """Run a git command and return its output. A failure is an InputError with git's reason."""
        try:
            return run_git(*args, folder=self.folder, settings=SETTINGS, stdin=stdin, env=self.env)
        except GitError as error:
            cause = " ".join(str(error).removeprefix("fatal: ").split())
            raise InputError(f"cannot read a git repository at {self.folder}: {cause}") from None

    def line(self, *args: str, stdin: bytes = b"") -> str:
        """Run a git command and return its output as text, without the final newline."""
        return os.fsdecode(self.run(*args, stdin=stdin)).removesuffix("\n")

    def rows(self, *args: str) -> list[str]:
        """Run a git command whose output is NUL-terminated (`-z`), and return its rows."""
        return os.fsdecode(self.run(*args)).split("\0")[:-1]

    def path(self, name: str) -> Path:
        """The absolute path of a file in the git folder, such as `index`, as `--git-path` gives it."""
        return Path(self.line("rev-parse", "--path-format=absolute", "--git-path", name))

    @cached_property
    def config(self) -> dict[str, str]:
        """The user's git configuration for this clone, by key."""
        config = {}
        for row in self.rows("config", "--list", "-z"):
            key, _, value = row.partition("\n")
            config[key] = value
        return config

    def with_env(self, **variables: str | Path) -> "UserGit":
        """A copy that runs git with these extra environment variables."""
        return replace(self, env={**self.env, **{name: str(value) for name, value in variables.items()}})

    def in_submodule(self, path: str) -> "UserGit":
        """A `UserGit` for the submodule at `path`, without this clone's `GIT_DIR` and the like."""
        env = {name: value for name, value in self.env.items() if name not in LOCATION_VARIABLES}
        return UserGit(self.folder / path, env)


def nul_separated(rows: Iterable[str]) -> bytes:
    """Encode rows as input for `git -z`, each ending in a NUL."""
    return b"".join(os.fsencode(row) + b"\0" for row in rows)


def root_of(folder: Path) -> Path:
    """The top folder of the working copy that `folder` is in."""
    return Path(UserGit(folder).line("rev-parse", "--show-toplevel"))
