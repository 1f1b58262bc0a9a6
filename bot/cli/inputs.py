"""Files that commands read."""

import sys
from pathlib import Path

from agents.code.file_text import FileText
from agents.errors import InputError

MAX_ISSUE_BYTES = 5_000_000


def read_issue(name: str) -> str:
    """Read an issue's text from a file, or from standard input if `name` is `-`.

    Raises InputError if it is unreadable, too large, binary or empty.
    """
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            content = file.read(MAX_ISSUE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the issue {name}: {error.strerror}") from None
    if len(content) > MAX_ISSUE_BYTES:
        raise InputError(f"the issue {name} is over the limit of {MAX_ISSUE_BYTES:,} bytes")
    text = FileText(content)
    if text.binary:
        raise InputError(f"the issue {name} is not text")
    if not text.shown.strip():
        raise InputError(f"the issue {name} is empty")
    return text.shown.replace("\r", "\n")
