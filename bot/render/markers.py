"""Hidden markers, by which Remend finds its own posts again. Trust one only in the App's own post."""

import re
from urllib.parse import quote

from bot.render.safe_text import Safe

_STEP = re.compile(r"<!-- remend:step:([\w-]+)/([\w-]+) -->")


def marker(kind: str, name: object) -> Safe:
    """A hidden HTML comment, `<!-- remend:KIND:NAME -->`, by which Remend recognises its own post."""
    return Safe(f"<!-- remend:{kind}:{quote(str(name), safe='/:#')} -->")


def is_memory(body: str) -> bool:
    """True if a pull request's body has the marker of the `remember` command, and so belongs to no run."""
    return "<!-- remend:memory:" in body


def concern_of(body: str) -> int | None:
    """The index of the review concern that a comment's hidden marker names, or None if it has none."""
    found = re.search(r"<!-- remend:concern:(\d+) -->", body)
    return int(found[1]) if found else None


def step_of(body: str) -> tuple[str, str] | None:
    """The run id and step id in a review comment's hidden marker, or None if it has none."""
    found = _STEP.search(body)
    return (found[1], found[2]) if found else None
