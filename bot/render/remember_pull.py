"""The pull request that `remember` opens."""

from bot.render import safe_text
from bot.render.templating import fill


def memory_title(line: str) -> str:
    return safe_text.shorten(safe_text.plain(f"Remember: {line}"), 70)


def memory_body(line: str, by: str, number: int) -> str:
    return safe_text.disarm(fill("memory", line=line, by=by, number=number))


def remembered(pull: int) -> str:
    return fill("remembered", pull=pull)
