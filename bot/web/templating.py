"""Fills the HTML templates. Every value is redacted and escaped, and a page runs no script but its own."""

import base64
import hashlib
import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.resources import files

import jinja2
from markupsafe import Markup, escape
from starlette.responses import HTMLResponse

from agents.text import clip
from bot.monitoring.run_summaries import WORKING
from bot.render import evidence_facts, list_cells, safe_text, steps
from bot.render.status import OUTCOMES, Headline

MAX_TEXT = 200_000

_STYLE, _SCRIPT = (
    files("bot.web").joinpath(f"templates/page.{kind}").read_text("utf-8") for kind in ("css", "js")
)
_FENCE = re.compile(r"^```[\w+-]*\n(.*?)\n```$\n?", re.M | re.S)
_CODE_SPAN = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")
MAX_FENCES = 200  # Each one that is never closed is searched to the text's end.


def _csp_hash(source: str) -> str:
    """Return the Content-Security-Policy hash that allows this inline script or style sheet."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src {_csp_hash(_STYLE)}; script-src {_csp_hash(_SCRIPT)}; "
        "connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",  # The address holds a token.
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


class Templates:
    """The Jinja templates of the web pages, which redact and escape the text that they show."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        """Configure Jinja with autoescaping, redaction, and the pages' filters and globals."""
        self._redact = redact
        self._environment = jinja2.Environment(
            loader=jinja2.PackageLoader("bot.web"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            finalize=lambda value: self._safe_text(value) if type(value) is str else value,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._environment.globals.update(
            style=Markup(_STYLE),
            script=Markup(_SCRIPT),
            outcomes={WORKING: Headline("Working", "working")} | OUTCOMES,
            actions=steps.actions,
            thought=steps.thought,
            count=steps.count,
            gist=steps.gist,
            label_of=evidence_facts.label_of,
        )
        # A filter that splits or shortens redacts first: half a secret is no longer recognised.
        self._environment.filters.update(
            prose=lambda words: prose(self._safe_text(words)),
            inline=lambda words: inline(self._safe_text(words)),
            short=lambda words: safe_text.shorten(redact(words), 120),
            lines=lambda words: redact(words).rstrip("\n").split("\n"),
            argument=lambda value: (
                value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
            ),
            cost=steps.cost,
            dollars=list_cells.dollars,
            ago=ago,
        )

    def fill(self, template: str, /, **values: object) -> Markup:
        """Render the named template with these values, and return its HTML."""
        return Markup(self._environment.get_template(f"{template}.html").render(values))

    def page(self, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
        """Render the named template as an HTTP response with the security headers."""
        return HTMLResponse(self.fill(template, **values), status, HEADERS)

    def _safe_text(self, words: str) -> str:
        """Prepare text for a page: clean it, redact secrets and clip it to MAX_TEXT characters."""
        return clip(self._redact(safe_text.clean(words)), MAX_TEXT)


def prose(words: str) -> Markup:
    """Convert text to escaped HTML paragraphs, with only its code fences and code spans formatted.

    Full Markdown is not used, since `a*b*c` would lose its stars.
    """
    parts = _FENCE.split(words) if words.count("```") <= MAX_FENCES else [words]
    blocks = []
    for position, part in enumerate(parts):
        if not part.strip():
            continue
        if position % 2:  # The split alternates between prose and fenced code.
            blocks.append(Markup("<pre>{}</pre>").format(part))
        else:
            blocks.append(Markup('<p class="prose">{}</p>').format(inline(part.strip("\n"))))
    return Markup().join(blocks)


def inline(words: str) -> Markup:
    """Escape text for HTML, and turn its backtick spans into `<code>` elements."""
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(words))))


def ago(moment: float) -> Markup:
    """Return an HTML `<time>` element that shows how long ago a Unix timestamp was."""
    element = Markup('<time datetime="{0:%Y-%m-%dT%H:%M:%SZ}" title="{0:%Y-%m-%d %H:%M:%S} UTC">{1}</time>')
    return element.format(datetime.fromtimestamp(moment, UTC), list_cells.age(moment))
