"""Messages for what can keep tests from running, with the lines of remend.yml that would fix it."""

import re
from collections.abc import Iterator

import yaml

from agents import text
from agents.environments.results import Problem, Result, Suite
from agents.environments.tree_folder import Folder
from agents.workspace.git_rules import LFS_POINTER
from agents.workspace.repository import SUBMODULE
from agents.workspace.submodules import on_disk

MAX_ERROR = 3_000
MAX_POINTER_BYTES = 200
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def clip(output: str, limit: int) -> str:
    """Shorten a long output to its start and, above all, its end, and remove its colour codes."""
    return without_colours(text.clip(output, limit))


def without_colours(output: str) -> str:
    """Remove the terminal's colour and cursor escape codes from a command's output."""
    return _COLOUR.sub("", output)


def config(folder: str, **keys: object) -> str:
    """Format these keys as YAML for remend.yml, nested under `paths` unless the folder is the root."""
    return yaml.safe_dump({"paths": {folder: keys}} if folder else keys, sort_keys=False, width=200)


def missing(program: str) -> Problem:
    """The problem to report when a program that a command needs is not installed."""
    return Problem(kind="toolchain", summary=f"`{program}` is not installed on the machine that runs Remend.")


def stale_lock(path: str, lacks_packages: bool) -> Problem:
    """The problem to report when a lock file is not updated, as it would lack packages or name a mirror."""
    why = "lack packages that are not available" if lacks_packages else "name this machine's package mirror"
    return Problem(kind="lock", summary=f"`{path}` is not updated, since it would {why}.")


def doubtful_guess(suite: Suite, result: Result) -> Problem:
    """The problem to report when a discovered test command passes no test on the baseline."""
    return Problem(
        kind="guess",
        summary=f"Remend guessed the test command `{suite.from_root}`, which passes no test on the baseline.",
        error=clip(result.output, MAX_ERROR).strip(),
        config=config(suite.folder, test=suite.command),
    )


def no_tests() -> Problem:
    """The problem to report when no test command is configured or discovered."""
    return Problem(
        kind="no_tests",
        summary="Remend found no way to run this code's tests.",
        config=config("", test="make test"),
    )


def lacking(top: Folder) -> Iterator[Problem]:
    """Problems for the files that a checkout lacks: unfetched blobs, submodules and Git LFS content."""
    entries = top.repository.entries(top.tree)
    written = top.repository.entries(on_disk(top.repository, top.tree))
    if unfetched := [path for path, entry in entries.items() if entry.size < 0]:
        yield Problem(
            kind="partial",
            summary=f"Tests ran without the files that this partial clone lacks: {_list_paths(unfetched)}.",
        )
    if submodules := [path for path, entry in written.items() if entry.mode == SUBMODULE]:
        yield Problem(
            kind="submodules", summary=f"Tests ran without the submodules: {_list_paths(submodules)}."
        )
    if any("filter=lfs" in text for text in top.texts(top.called(r"\.gitattributes"))):
        small = [path for path, entry in entries.items() if entry.size <= MAX_POINTER_BYTES]
        texts = zip(small, top.texts(small), strict=True)
        if pointers := [path for path, text in texts if text.startswith(LFS_POINTER.decode())]:
            yield Problem(
                kind="lfs", summary=f"Tests saw only pointers to the Git LFS files: {_list_paths(pointers)}."
            )


def _list_paths(paths: list[str]) -> str:
    """List the first five paths in backticks, and say how many more there are."""
    more = f" and {len(paths) - 5} more" if len(paths) > 5 else ""
    return ", ".join(f"`{path}`" for path in paths[:5]) + more
