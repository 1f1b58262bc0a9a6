"""Fetches the commits that a workflow's shallow checkout lacks. It moves no ref and shortens no history."""

import base64
from contextlib import suppress

from agents.errors import InputError
from bot.local.git import UserGit

DEEPER_FETCHES = ("--deepen=8", "--deepen=64", "--deepen=512", "--deepen=4096", "--unshallow")


def login_variables(git: UserGit, server: str, token: str) -> dict[str, str]:
    """Environment variables that make git send the token to `server`.

    Empty if there is no token, or if the checkout has kept its own credentials.
    """
    key = f"http.{server}/.extraheader"
    if not token or key in git.config:  # GitHub refuses a request with two logins.
        return {}
    login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    count = int(git.env.get("GIT_CONFIG_COUNT") or 0)
    return {
        "GIT_CONFIG_COUNT": str(count + 1),
        f"GIT_CONFIG_KEY_{count}": key,
        f"GIT_CONFIG_VALUE_{count}": f"Authorization: Basic {login}",
    }


def parents(git: UserGit, commit: str) -> list[str]:
    """The ids of a commit's parents, read from the raw object so that a shallow clone does not hide them."""
    header = git.line("cat-file", "commit", commit).partition("\n\n")[0]
    return [row.removeprefix("parent ") for row in header.split("\n") if row.startswith("parent ")]


def remote_tip(git: UserGit, branch: str) -> str | None:
    """The commit that a branch is at on `origin`, or None if there is no such branch."""
    ref = f"refs/heads/{branch}"
    for row in git.line("ls-remote", "origin", ref).split("\n"):
        commit, _, name = row.partition("\t")
        if name == ref:
            return commit
    return None


def fetch_commit(git: UserGit, commit: str) -> None:
    """Fetch a commit from `origin` unless it is present. A shallow checkout gets none of its history."""
    with suppress(InputError):
        git.with_env(GIT_NO_LAZY_FETCH="1").run("cat-file", "-e", commit)
        return
    _fetch(git, ["--depth=1"] if _shallow_commits(git) else [], commit)


def fetch_to_merge_base(git: UserGit, one: str, other: str) -> None:
    """Fetch two commits, and deepen a shallow checkout in steps until their true merge base is in it.

    It stops once no commit that only one side has is missing its parents. It is not enough that git finds a
    merge base: a newer one could lie behind such a cut.
    """
    fetch_commit(git, one)
    fetch_commit(git, other)
    for option in DEEPER_FETCHES:
        if _shallow_commits(git).isdisjoint(git.line("rev-list", f"{one}...{other}").split()):
            return
        _fetch(git, [option], one, other)


def _shallow_commits(git: UserGit) -> set[str]:
    """The commits whose parents the checkout lacks."""
    file = git.path("shallow")
    return set(file.read_text().split()) if file.exists() else set()


def _fetch(git: UserGit, options: list[str], *commits: str) -> None:
    """Fetch commits from `origin` by id, without changing any ref. Raises InputError on failure."""
    quiet = ["--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no"]
    try:
        git.run("fetch", *quiet, *options, "origin", *commits)
    except InputError as error:
        raise InputError(f"cannot fetch the commit {commits[0][:7]} from origin: {error}") from None
