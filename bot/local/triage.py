"""Reads a build or test log on behalf of another program, with no model."""

import tempfile
from contextlib import suppress
from pathlib import Path

from agents.errors import InputError
from agents.reports.triage import Triage, triage_file, triage_log
from bot.local.caller import Caller
from bot.local.git import UserGit, root_of


def triage_in_clone(caller: Caller, folder: Path, log: str | Path) -> Triage:
    """Find the failures in a log's text or file, with paths made relative to `folder`'s working copy if any.

    A file must be in that working copy or in the temporary folder, or InputError is raised: the result quotes
    the log, and the program that asks may not be allowed to read the user's other files.
    """
    redact, root = caller.services.redactor, None
    with suppress(InputError):
        root = root_of(folder)
    if isinstance(log, str):
        triage = triage_log([log.encode(errors="replace")], redact)
    else:
        file = (folder / log).resolve()
        allowed = [Path(tempfile.gettempdir()).resolve(), *([root] if root else [])]
        if not any(map(file.is_relative_to, allowed)):
            raise InputError(f"the log {log} is neither in the repository nor in the temporary folder")
        if not file.is_file():
            raise InputError(f"the log {log} is not a file")
        triage = triage_file(file, redact)
    if not root:
        return triage
    paths = UserGit(root).rows("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return triage.in_repository(paths)
