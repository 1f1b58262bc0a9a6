"""The pull request that `remember` opens."""

from bot.render import safe_text
from bot.render.templating import fill


def memory_title(line: str) -> str:
    """The title of the pull request that adds `line` to `AGENTS.md`."""
    return safe_text.shorten(safe_text.plain(f"Remember: {line}"), 70)


def memory_body(line: str, by: str, number: int) -> str:
    """The body of the pull request that adds `line` to `AGENTS.md`, as `by` asked in issue `number`."""
    return safe_text.disarm(fill("memory", line=line, by=by, number=number))


def remembered(pull: int) -> str:
    """The reply to `remember`, which links to the pull request that proposes the line."""
    return fill("remembered", pull=pull)
