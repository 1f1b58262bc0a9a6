"""Runs and verdicts for an editor's chat panel: Markdown with no HTML, and each step's places."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from agents.bisect.record import Bisection
from agents.evidence.record import Evidence
from agents.journal import Ending, Run, Step
from agents.journal.endings import was_cut_short
from agents.reports.finding import Finding
from bot.render import markdown, safe_text
from bot.render.bisections import bisection_facts, bisection_headline
from bot.render.evidence_facts import EvidenceView
from bot.render.next_steps import Wording, verify_next_step
from bot.render.publication import DeliveryState
from bot.render.run_kinds import view_of
from bot.render.steps import actions
from bot.render.templating import fill
from merge.results import Conflict

MAX_OUTPUT = 2400
MAX_LOCATIONS = 10

_WORDING = Wording(again="write `/verify` again", accept="write `/verify accept`", where="on the base")
_FOUND_AT = re.compile(r"^\s*([^\s:]+):(\d+)", re.MULTILINE)


class EditorDelivery(DeliveryState, frozen=True):
    """A run that a user follows in an editor, where a command starts with a slash."""

    def command(self, words: str) -> str:
        """Format a command as a slash command in a code span, such as `/accept`."""
        return f"`/{words}`"


class EditorLocation(NamedTuple):
    """A file, and perhaps a line in it, that the editor can jump to."""

    path: str
    line: int | None


def run_message(run: Run) -> str:
    """The chat message that reports how a run's latest request ended."""
    view = view_of(run, EditorDelivery())
    verdict = EvidenceView(view.verdict.evidence) if view.verdict else None
    can_resume = bool(run.ending and was_cut_short(run.ending))
    return fill("editor_run", run=run, view=view, verdict=verdict, can_resume=can_resume)


def verdict_message(evidence: Evidence) -> str:
    """The chat message that reports the verdict of `/verify`, with the next step."""
    next_step = verify_next_step(evidence, wording=_WORDING)
    return fill("editor_verdict", view=EvidenceView(evidence), next_step=next_step)


def findings_message(findings: Sequence[Finding]) -> str:
    """The chat message that lists static-analysis findings by file and line."""
    ordered = sorted(findings, key=lambda finding: (finding.path or "", finding.line or 0))
    return fill("findings", findings=ordered, command="/findings", notes=())


def bisection_message(found: Bisection) -> str:
    """The chat message that reports the result of `/bisect`."""
    return fill(
        "editor_bisection", found=found, headline=bisection_headline(found), facts=bisection_facts(found)
    )


def conflicts_message(conflicts: Sequence[Conflict]) -> str:
    """The chat message that lists where a patch conflicts with the user's edits, and what to do."""
    rows = [f"- {safe_text.code(each.path)}: {markdown.line(each.reason)}" for each in conflicts]
    advice = "Change those lines and write `/apply`, or write `/fix` to start again from your files."
    return "\n".join(["Nothing was applied. The patch conflicts with your edits:", "", *rows, "", advice])


def patch_title(run: Run, ending: Ending) -> str:
    """A one-line title for an ending's patch: its verdict, its own title and its size."""
    view = view_of(run, EditorDelivery(), ending)
    assert view.patch
    return f"{view.status.headline}: {safe_text.shorten(view.patch.title, 80)} ({view.size})"


def plan_of(run: Run) -> list[tuple[str, Literal["done", "now", "later"]]]:
    """The run's stages in order, each marked `done`, `now` or `later`, for the editor's plan.

    Once the run has ended none is `now`, and all are `done` if it ended with its result.
    """
    view = view_of(run, EditorDelivery())
    if view.latest and view.ending is view.result:
        return [(name, "done") for name, _ in view.work.progress]
    return [(name, "later" if view.latest and at == "now" else at) for name, at in view.work.progress]


def step_output(step: Step) -> str:
    """The results of a step's tool calls as Markdown: blocks for commands and errors, or else one line."""
    parts: list[str] = []
    for action in actions(step):
        if action.call.name == "run" or action.call.failed:
            parts += [safe_text.code(action.title), safe_text.block(action.call.result, MAX_OUTPUT)]
        elif action.result:
            parts.append(f"{safe_text.code(action.title)}: {markdown.line(action.result, links=False)}")
    return "\n\n".join(parts)


def step_locations(step: Step) -> list[EditorLocation]:
    """Up to ten files and lines that a step's tool calls name or find. They may not exist."""
    found = []
    for action in actions(step):
        listed = action.arguments.get("locations") or action.arguments.get("concerns")
        places = listed if isinstance(listed, list) else [action.arguments]
        for place in places:
            if isinstance(place, dict) and isinstance(place.get("path"), str):
                line = place.get("start") or place.get("line")
                found.append(EditorLocation(place["path"], line if type(line) is int and line > 0 else None))
        if action.call.name.startswith(("search_", "find_")):
            for path, digits in _FOUND_AT.findall(action.call.result):
                found.append(EditorLocation(path, int(digits[:9])))
    return list(dict.fromkeys(found))[:MAX_LOCATIONS]
