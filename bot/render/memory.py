"""The pull request that `remember` opens."""

from bot.render import text
from bot.render.templating import fill


def memory_title(line: str) -> str:
    return text.shorten(text.plain(f"Remember: {line}"), 70)


def memory_body(line: str, by: str, number: int) -> str:
    return text.disarm(fill("memory", line=line, by=by, number=number))


def remembered(pull: int) -> str:
    return fill("remembered", pull=pull)
