"""Prints the commands that Remend finds in each clone: python -m benchmarks.discovery FOLDER [--before DATE]

Nothing is installed or run. Each line names its repository, so that `diff` of two outputs shows what a
change to discovery does to real repositories.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from agents.environments import Environment, RepoConfig
from agents.environments.explanation import explain_suite
from agents.sandbox import Sandbox, SandboxOptions
from agents.workspace.repository import Repository

MAX_SUITES = 10  # of one repository


def commits(folder: Path, before: str | None) -> Iterator[tuple[str, Repository, str]]:
    """Each clone's name and repository, with its HEAD or its last commit before a date."""
    for clone in sorted(folder.iterdir()):
        places = (clone / "repo", clone / ".git", clone)
        git_dir = next((place for place in places if (place / "objects").is_dir()), None)
        if git_dir is None:
            continue
        repository = Repository(git_dir)
        until = [f"--before={before}"] if before else []
        if commit := repository.line("rev-list", "-1", "--first-parent", *until, "HEAD", "--"):
            yield clone.name, repository, commit


def discovered(repository: Repository, commit: str, cache: Path) -> Iterator[str]:
    """One line for each toolchain, install, variable, service, test and check of a commit's suites."""
    with Environment(repository, commit, RepoConfig(), Sandbox(SandboxOptions()), cache) as environment:
        for suite in environment.suites()[:MAX_SUITES]:
            for part in explain_suite(environment, suite).parts:
                value = part.value.replace("\n", "; ")
                yield f"{suite.folder or '.'}\t{part.name}\t{value}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--before", metavar="DATE", help="read each clone's last commit before this date")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        for name, repository, commit in commits(args.folder, args.before):
            for line in discovered(repository, commit, Path(cache)):
                print(f"{name}\t{line}")


if __name__ == "__main__":
    main()
