"""The pull request's title and body, and the commit message."""

import re
import textwrap
from itertools import pairwise

from markdown_it import MarkdownIt

from agents.journal import Patch, Run
from bot.render import text
from bot.render.markers import marker
from bot.render.publication import Publication
from bot.render.templating import MAX_BODY, fill
from bot.render.view import RunView

MAX_TEMPLATE = 20_000
_DESCRIPTION = re.compile(
    r"\W*(?:description|summary|overview|what (?!type|kind)|(?:proposed )?changes)", re.I
)
_TRAILER = re.compile(r"(?i)(-by|change-id)\s*:+")


def pull_title(run: Run) -> str:
    title = _TRAILER.sub(r"\1", text.plain(text.shorten(_patch(run).title, 200)))
    return text.shorten(title, 120) or "Apply Remend's patch"


def pull_body(
    run: Run,
    publication: Publication,
    closes: int | None = None,
    template: str = "",
    current: str | None = None,
) -> str:
    """A new body, set in the repository's `template`; or the `current` one with Remend's part replaced."""
    start, end = marker("pull", run.id), marker("pull-end", run.id)
    before, after = _around_description(template) if current is None else _around(current, start, end)
    room = MAX_BODY - len(before) - len(after) - 200
    # A squash merge can make this body a commit message.
    part = text.disarm(fill("pull", room, run=run, view=RunView(run, run.result), publication=publication))
    if current is not None and len(part) > room:
        return current
    parts = [before.rstrip(), start, f"Fixes #{closes}" if closes else "", part, end, after.lstrip("\r\n")]
    return "\n\n".join(filter(None, parts))


def commit_message(run: Run) -> str:
    """The model's words can add no trailer of their own."""
    summary = _TRAILER.sub(r"\1", text.plain(text.cut(_patch(run).summary, 4000)))
    lines = (
        textwrap.fill(line, 72, break_long_words=False, break_on_hyphens=False)
        for line in summary.split("\n")
    )
    return "\n\n".join(filter(None, [pull_title(run), "\n".join(lines).strip()])) + "\n"


def _patch(run: Run) -> Patch:
    if not run.result or not run.result.patch:
        raise ValueError(f"run {run.id} has no patch")
    return run.result.patch


def _around(body: str, start: str, end: str) -> tuple[str, str]:
    """What people wrote before and after Remend's part. With a marker gone, all of it counts as theirs."""
    before, _, rest = body.partition(start)
    _, closed, after = rest.partition(end)
    return (before, after) if closed else (body.replace(start, "").replace(end, ""), "")


def _around_description(template: str) -> tuple[str, str]:
    """The template, parted under its heading for the description. With none, it all comes after."""
    template = text.disarm(text.cut(text.clean(template).removeprefix("\ufeff"), MAX_TEMPLATE))
    lines = template.split("\n")
    tokens = MarkdownIt("commonmark").parse(template)
    for token, inline in pairwise(tokens):
        if (
            token.type == "heading_open"
            and token.level == 0
            and token.map
            and _DESCRIPTION.match(inline.content)
        ):
            return "\n".join(lines[: token.map[1]]), "\n".join(lines[token.map[1] :])
    return "", template
