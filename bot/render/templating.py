"""Fills the Markdown templates. A value is escaped unless it is `Safe`, and a body always fits."""

import re
from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import Any

import jinja2
from jinja2.runtime import Context

from agents.text.redaction import MASK
from bot.render import evidence_facts, markdown, safe_text, steps
from bot.render.markers import marker
from bot.render.safe_text import Safe

# Under GitHub's 65,536, with room for a marker and for redactions that lengthen the text.
MAX_BODY = 62_000


@dataclass(frozen=True)
class DisplayLimits:
    """How much to show: characters of each kind of text, then entries of each kind of list."""

    prose: int
    line: int
    thought: int
    output: int
    diff: int
    rows: int
    steps: int
    calls: int


# From the most generous to the tightest. Templates read the current one as `room`.
_ROOMS = (
    DisplayLimits(prose=6000, line=600, thought=900, output=2400, diff=40_000, rows=100, steps=40, calls=12),
    DisplayLimits(prose=3000, line=400, thought=300, output=1500, diff=30_000, rows=50, steps=12, calls=6),
    DisplayLimits(prose=1500, line=200, thought=150, output=800, diff=12_000, rows=12, steps=4, calls=3),
    DisplayLimits(prose=400, line=120, thought=80, output=300, diff=3000, rows=4, steps=1, calls=1),
    DisplayLimits(prose=60, line=60, thought=0, output=100, diff=300, rows=1, steps=0, calls=0),
)
_ICONS = {
    "working": "⏳",
    "good": "✅",
    "checked": "☑️",
    "open": "⚠️",
    "answered": "💬",
    "bad": "❌",
    "stopped": "⏹️",
    "waiting": "⏳",
    "green": "✅",
    "red": "❌",
}
_FENCE_OR_GAP = re.compile(r"^(?P<fence>(`{3,})[a-z+]*\n.*?\n\2$)|\n{3,}", re.S | re.M)


def fill(template: str, limit: int = MAX_BODY, **values: object) -> str:
    """Render a Markdown template, with tighter display limits each time until it fits in `limit` bytes.

    Text and lists are shortened, so sections stay whole, and extra blank lines are removed. If even the
    tightest limits do not fit, that rendering is returned.
    """
    for room in _ROOMS:
        body = _ENVIRONMENT.get_template(f"{template}.md").render(room=room, **values)
        body = _FENCE_OR_GAP.sub(lambda found: found["fence"] or "\n\n", body).strip()
        if len(body.encode(errors="replace")) <= limit:  # A check run's limit is in bytes.
            break
    return body


def _sized(show: Callable[[str, int], Safe], size: str) -> Callable[..., Safe]:
    """Make a Jinja filter that calls `show` with the value and the current display limit named `size`."""
    return jinja2.pass_context(lambda context, value: show(value, getattr(context["room"], size)))


@jinja2.pass_context
def _escape(context: Context, value: Any) -> str:
    """Escape a template's value as one line of safe Markdown, unless it is `Safe` or an integer."""
    return str(value) if isinstance(value, Safe | int) else markdown.line(value, context["room"].line)


@jinja2.pass_context
def _rest(context: Context, rows: Sized) -> Safe:
    """The "… and N more" item for a list that is longer than the display limit, or "" if it all fits."""
    missing = len(rows) - context["room"].rows
    return Safe(f"- … and {missing:,} more, cut for length" if missing > 0 else "")


def _brief(value: str, limit: int) -> Safe:
    """Shorten a tool's output or a quoted comment to one safe line with no links."""
    return markdown.line(safe_text.shorten(value, min(limit, 140)), links=False)


def _diff(diff: str, limit: int) -> Safe:
    """Put a diff in a code block, with a warning if it is cut or altered so that `git apply` may fail."""
    shown = safe_text.block(diff, limit, "diff")
    if diff.strip("\n") in shown and not re.search("(?m)^Binary file|\ufffd", diff) and MASK not in diff:
        return shown
    caveat = "This diff is cut or altered for display, so `git apply` may refuse it."
    return Safe(f"{shown}\n\n{caveat} `remend show --json` on the server prints the exact patch.")


def _link(url: str, title: str) -> Safe:
    """Format a Markdown link. The title is not escaped."""
    return Safe(f"[{title}](<{re.sub(r'[<>]', '', url)}>)")


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("bot.render"),
    undefined=jinja2.StrictUndefined,
    finalize=_escape,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
_ENVIRONMENT.globals.update(marker=marker, actions=steps.actions, thought=steps.thought, count=steps.count)
_ENVIRONMENT.globals.update(label_of=evidence_facts.label_of)
# Two spaces break a line in any Markdown, and an editor would strip them from a template.
_ENVIRONMENT.globals.update(line_break=Safe("  "))
_ENVIRONMENT.filters.update(
    prose=_sized(markdown.prose, "prose"),
    quote=_sized(markdown.quote, "prose"),
    sentences=_sized(markdown.line, "prose"),
    brief=_sized(_brief, "line"),
    musing=_sized(markdown.line, "thought"),
    output=_sized(safe_text.block, "output"),
    diff=_sized(_diff, "diff"),
    code=_sized(lambda value, limit: safe_text.code(value, min(limit, 160)), "line"),
    label=lambda value: safe_text.label(value, 70),
    place=lambda where: safe_text.code(f"{where.path}:{where.line}" if where.line else where.path),
    cost=lambda usage: Safe(steps.cost(usage)),
    price=lambda usage: Safe(steps.price(usage)),
    icon=lambda name: Safe(_ICONS[name]),
    edit=_sized(lambda lines, limit: safe_text.block(lines, limit, "diff"), "output"),
    link=_link,
    rest=_rest,
)
