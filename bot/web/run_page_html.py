"""A run as HTML: the whole page, or the parts of it that changed."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterator
from importlib.resources import files

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup

from agents.journal import Ending, Entry, Feedback, Results, Run, Step
from agents.journal.run import ENTRY
from agents.text import clip
from bot.render import steps, text
from bot.render.view import OUTCOMES, RunView

MAX_TEXT = 200_000
MAX_DIFF_LINES = 2000

_STYLE, _SCRIPT = (
    files("bot.web").joinpath(f"templates/run.{kind}").read_text("utf-8") for kind in ("css", "js")
)
_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True}).disable(["link", "image", "autolink"])
_MARKDOWN.render("ready")  # builds the rule tables, which two threads must not do at once


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


POLICY = (
    f"default-src 'none'; style-src {_hash(_STYLE)}; script-src {_hash(_SCRIPT)}; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class Reading:
    """A run, with its entries as they are stored. The run's own list drops an ending that was withdrawn."""

    def __init__(self, task: str) -> None:
        self.run = Run.load([task])
        self.entries: list[Entry] = [self.run.task]

    def extend(self, records: list[str]) -> None:
        for entry in map(ENTRY.validate_json, records):
            self.run.add(entry)
            self.entries.append(entry)


class Html:
    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader("bot.web"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            finalize=self._shown,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.globals.update(
            actions=steps.actions, thought=steps.thought, outcomes=OUTCOMES, max_diff_lines=MAX_DIFF_LINES
        )
        # A filter that splits or shortens redacts first: half a secret is no longer recognised.
        self._templates.filters.update(
            prose=lambda words: Markup(_MARKDOWN.render(text.prose(redact(words), MAX_TEXT))),
            inline=lambda words: Markup(_MARKDOWN.renderInline(text.line(redact(words), MAX_TEXT))),
            short=lambda words: text.shorten(redact(words), 120),
            lines=lambda words: redact(words).rstrip("\n").split("\n"),
            argument=lambda value: (
                value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
            ),
            cost=steps.cost,
        )

    def page(self, reading: Reading) -> str:
        view = RunView(reading.run)
        parts = {"summary": self._summary(view), "timeline": self._timeline(view, reading, 0).values()}
        assets = {"style": Markup(_STYLE), "script": Markup(_SCRIPT)}
        return self._fill("run.html", view=view, seen=len(reading.entries), **parts, **assets)

    def update(self, reading: Reading, seen: int) -> dict[str, object]:
        """What a reader who has seen so many of the journal's entries lacks."""
        view = RunView(reading.run)
        aside = [step.id for step in _set_aside(view)]
        return {
            "summary": self._summary(view),
            "timeline": self._timeline(view, reading, seen),
            "aside": aside,
        }

    def _summary(self, view: RunView) -> Markup:
        return self._fill("run_summary.html", view=view)

    def _timeline(self, view: RunView, reading: Reading, seen: int) -> dict[str, Markup]:
        aside = {step.id for step in _set_aside(view)}
        return {
            name: self._fill("run_entry.html", name=name, entry=entry, aside=name in aside)
            for name, entry in dict(_entries(reading, seen)).items()
        }

    def _fill(self, template: str, **values: object) -> Markup:
        return Markup(self._templates.get_template(template).render(**values))

    def _shown(self, value: object) -> object:
        if isinstance(value, str) and not isinstance(value, Markup):
            return clip(self._redact(text.clean(value)), MAX_TEXT)
        return value


def _entries(reading: Reading, seen: int) -> Iterator[tuple[str, Step | Feedback | Ending]]:
    """What is new or changed on the timeline, by its element's id."""
    run = reading.run
    for number, entry in enumerate(reading.entries[seen:], seen):
        if isinstance(entry, Step | Results):
            step = run.steps[entry.id if isinstance(entry, Step) else entry.step]
            yield step.id, step
        elif isinstance(entry, Feedback | Ending) and entry in run.entries:
            yield f"entry-{number}", entry


def _set_aside(view: RunView) -> list[Step]:
    return view.other_steps + [step for candidate in view.candidates for step in candidate.steps]
