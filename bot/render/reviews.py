"""Reviews: the agents' notes on the changed lines, and a patch offered as suggestions."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import TYPE_CHECKING

from agents.journal import Run, Step
from agents.journal.submissions import Note as AgentNote
from bot.render import text
from bot.render.diff import Edit, FileDiff, read_diff
from bot.render.publication import Publication
from bot.render.templating import fill
from bot.render.view import RunView

if TYPE_CHECKING:
    from bot.github.models import Note

MAX_NOTES = 5
MAX_SUGGESTIONS = 25
MAX_SUGGESTION_SIZE = 20_000


@dataclass(frozen=True)
class Review:
    body: str
    notes: "list[Note]"


@dataclass(frozen=True)
class _Remark:
    step: Step
    path: str
    line: int | None
    text: str


def review(run: Run, diff: str) -> Review | None:
    """The notes most worth reading. Those outside the pull request's `diff` go in the body."""
    files = read_diff(diff)
    notes, loose = [], []
    for remark in _remarks(RunView(run, run.result), files)[:MAX_NOTES]:
        file = files.get(remark.path)
        line = remark.line or (file and file.first_change())
        if file and line and file.shows(line, line):
            notes.append(
                _note(file.path, line, line, fill("note", run=run, step=remark.step, said=remark.text))
            )
        else:
            loose.append(remark)
    return Review(fill("review", anchored=bool(notes), loose=loose), notes) if notes or loose else None


def suggestions(
    run: Run, fix_diff: str, pull_diff: str, publication: Publication, redact: Callable[[str], str] = str
) -> Review:
    """`fix_diff`, made on the pull request's head, as suggestions. A file that does not fit stays a diff."""
    view, shown = RunView(run, run.result), read_diff(pull_diff)
    step = run.last_step(view.author, view.at)
    notes: list[Note] = []
    rest = ""
    for file in read_diff(fix_diff).values():
        edits = [edit for hunk in file.hunks for edit in hunk.edits()]
        fits = file.path in shown and all(_can_suggest(edit, shown[file.path], redact) for edit in edits)
        if not (fits and file.only_lines_change and len(notes) + len(edits) <= MAX_SUGGESTIONS):
            rest += redact(file.text)
            continue
        for edit in edits:
            suggestion = text.fence("\n".join(edit.lines), "suggestion") if edit.lines else _DELETION
            body = fill("suggestion", run=run, step=step, suggestion=suggestion)
            notes.append(_note(file.path, edit.start, edit.end, body))
    return Review(
        fill("suggestions", view=view, publication=publication, offered=len(notes), rest=rest), notes
    )


_DELETION = text.Safe("```suggestion\n```")


def _can_suggest(edit: Edit, shown: FileDiff, redact: Callable[[str], str]) -> bool:
    """A suggestion is committed as it stands, so it must need no altering for display."""
    content = "\n".join(edit.lines)
    exact = redact(text.literal(text.clean(content))) == content and "\ufffd" not in content
    return exact and len(content) <= MAX_SUGGESTION_SIZE and shown.shows(edit.start, edit.end)


def _note(path: str, start: int, end: int, body: str) -> "Note":
    from bot.github.models import Note  # brings in the whole client, which the terminal does without

    return Note(path=path, line=end, start_line=start if start < end else None, body=body)


def _remarks(view: RunView, files: dict[str, FileDiff]) -> list[_Remark]:
    """The reviewer's concerns first. The other agents then take turns, so that each can be answered."""

    def signed(agent: str, notes: list[AgentNote]) -> list[_Remark]:
        step = next((s for s in reversed(view.steps) if s.agent == agent and s.submission is not None), None)
        return [_Remark(step, note.path, note.line, note.text) for note in notes] if step else []

    reproducer = view.run.last_step("reproducer", view.at)
    tests = [path for path in view.run.changes_at(reproducer.id if reproducer else None) if path in files]
    code = [path for path in files if path not in tests and path in {file.path for file in view.files}]
    reasons, intents, on_test = [], [], []
    if view.change:
        reasons = view.change.notes or [AgentNote(path=path, text=view.change.summary) for path in code[:1]]
    for place in view.context.locations if view.context else []:
        if place.path in files:
            line = files[place.path].first_change(place.symbol)
            intents.append(AgentNote(path=place.path, line=line, text=place.intent))
    if view.reproduction:
        on_test = [AgentNote(path=path, text=view.reproduction.summary) for path in tests[:1]]
    turns = zip_longest(
        signed("context", intents), signed(view.author, reasons), signed("reproducer", on_test)
    )
    concerns = signed("review", view.review.concerns if view.review else [])
    return concerns + [remark for remark in chain.from_iterable(turns) if remark]
