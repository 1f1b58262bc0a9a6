"""Hidden markers, by which Remend finds its own posts again. Trust one only in the App's own post."""

import re
from urllib.parse import quote

from bot.render.safe_text import Safe

_STEP = re.compile(r"<!-- remend:step:([\w-]+)/([\w-]+) -->")


def marker(kind: str, name: object) -> Safe:
    return Safe(f"<!-- remend:{kind}:{quote(str(name), safe='/:#')} -->")


def is_memory(body: str) -> bool:
    """Whether a pull request of Remend's came from `remember`, and so belongs to no run."""
    return "<!-- remend:memory:" in body


def concern_of(body: str) -> int | None:
    """Which of its step's concerns a comment of `review` is."""
    found = re.search(r"<!-- remend:concern:(\d+) -->", body)
    return int(found[1]) if found else None


def step_of(body: str) -> tuple[str, str] | None:
    """The run and the step behind one of Remend's review comments."""
    found = _STEP.search(body)
    return (found[1], found[2]) if found else None
