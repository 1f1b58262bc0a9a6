"""Bisects the history of a user's own clone, with the test that its working copy holds."""

import threading
from collections.abc import Callable
from pathlib import Path

from agents.bisect.bisection import bisect
from agents.bisect.record import Bisection
from agents.environments.config import MAX_COMMAND
from agents.errors import InputError
from agents.project.commands import CommandUsage
from agents.project.paths import FileKind, kind_of
from agents.workspace.repository import EXECUTABLE, REGULAR, Changes, File
from bot.config.assembly import Services, make_redactor
from bot.config.remend_yml import load_config
from bot.config.settings import Settings
from bot.local.clone import LocalClone, open_clone
from bot.local.git import root_of
from bot.local.revisions import commit_of, merge_base
from bot.local.working_copy import WorkingCopy

MAX_IGNORED_BYTES = 1_000_000


def bisect_working_copy(
    folder: Path,
    command: str,
    settings: Settings,
    *,
    good: str | None = None,
    progress: Callable[[str], None] = lambda line: None,
    cancel: threading.Event | None = None,
) -> Bisection:
    """Bisect HEAD's history for the commit that broke or fixed `command`, and return the redacted result.

    Each commit is tested with the working copy's version of the test. `good` is a revision at which it
    passes. The clone is only read. Raises `InputError` for bad input, and `Cancelled` once `cancel` is set.
    """
    if not command.strip() or len(command) > MAX_COMMAND or "\0" in command:
        raise InputError(f"the test must be a command of 1 to {MAX_COMMAND:,} characters")
    services, cancel = Services(settings, make_redactor(settings)), cancel or threading.Event()
    with open_clone(root_of(folder), settings) as clone:
        repository, tip = clone.repository, commit_of(clone.git)
        is_shallow = clone.git.path("shallow").exists()  # It may lack `good`, and is refused for that.
        start = _good_commit(clone, good, tip) if good and not is_shallow else None
        clone.fetch_missing(tip)
        tree = WorkingCopy(clone).tree()
        tree = repository.tree_with(tree, _ignored_tests(clone, tree, command))
        config = load_config(repository, tip)
        with services.environments(
            repository, str(clone.root), config, cancel, fetch=clone.fetch_submodule
        ) as environment:
            found = bisect(
                environment(tip, tuple(repository.changed_paths(tip, tree))),
                tree,
                command,
                good=start,
                progress=lambda line: progress(services.redactor(line)),
                cancel=cancel,
                fetch=clone.fetch_missing,
            )
    services.tidy()
    return found.redacted(services.redactor)


def _good_commit(clone: LocalClone, good: str, tip: str) -> str:
    """The merge base of the revision `good` and `tip`, which is `good` itself if it is an ancestor.

    Raises InputError if they share no history.
    """
    if not (fork := merge_base(clone.git, commit_of(clone.git, good), tip)):
        raise InputError(f"the good commit {good!r} shares no history with HEAD")
    return fork


def _ignored_tests(clone: LocalClone, tree: str, command: str) -> Changes:
    """Read from disk, by path, the code files that `command` names and `tree` lacks, such as ignored ones.

    Files outside the working copy, behind a symlink, or over the size limit are left out.
    """
    found: Changes = {}
    for path in CommandUsage.read(command).paths:
        place = clone.root.resolve() / path
        is_code = kind_of(path) in (FileKind.SOURCE, FileKind.TEST) or path.endswith(".sh")
        is_inside = not path.startswith(("/", "..", ".git/")) and place.resolve() == place
        if is_code and is_inside and path not in clone.repository.entries(tree) and place.is_file():
            status = place.stat()
            if status.st_size <= MAX_IGNORED_BYTES:
                mode = EXECUTABLE if status.st_mode & 0o100 else REGULAR
                found[path] = File(mode=mode, content=place.read_bytes())
    return found
