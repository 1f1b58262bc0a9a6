"""Reviews: the agents' notes on the changed lines, and a patch offered as suggestions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agents.journal import Run, Step
from agents.journal.submissions import LineNote
from agents.workspace.diffs import FileDiff, LineEdit, read_diff
from bot.render import safe_text
from bot.render.publication import Publication
from bot.render.run_kinds import view_of
from bot.render.templating import fill
from bot.render.work_view import WorkView

if TYPE_CHECKING:
    from bot.github.models import NewReviewComment

MAX_NOTES = 5
MAX_SUGGESTIONS = 25
MAX_SUGGESTION_SIZE = 20_000


@dataclass(frozen=True)
class RenderedReview:
    """A GitHub review that is ready to post: its body and its line comments."""

    body: str
    notes: "list[NewReviewComment]"


@dataclass(frozen=True)
class _LineRemark:
    """An agent's note on a place in the patch, with the step that made it."""

    step: Step
    path: str
    line: int | None
    text: str


def review(run: Run, diff: str) -> RenderedReview | None:
    """Render the agents' first five notes on a patch as a GitHub review, or None if there are none.

    A note on a line outside the pull request's `diff` goes in the review's body.
    """
    files = read_diff(diff)
    notes, loose = [], []
    for remark in _remarks(view_of(run, ending=run.result).work)[:MAX_NOTES]:
        file = files.get(remark.path)
        line = remark.line or (file and file.first_change())
        if file and line and file.shows(line, line):
            notes.append(
                note_on(file.path, line, line, fill("note", run=run, step=remark.step, said=remark.text))
            )
        else:
            loose.append(remark)
    return RenderedReview(fill("review", loose=loose), notes) if notes or loose else None


def suggestions(
    run: Run, fix_diff: str, pull_diff: str, publication: Publication, redact: Callable[[str], str] = str
) -> RenderedReview:
    """Render a patch as a GitHub review of suggested changes. A file that does not fit stays a diff.

    `fix_diff` is the patch, made on the pull request's head, and `pull_diff` is the pull request's own diff.
    """
    view, shown = view_of(run, publication, run.result), read_diff(pull_diff)
    step = run.last_step(view.work.author, view.work.at)
    notes: list[NewReviewComment] = []
    rest = ""
    for file in read_diff(fix_diff).values():
        edits = [edit for hunk in file.hunks for edit in hunk.edits()]
        fits = file.path in shown and all(_can_suggest(edit, shown[file.path], redact) for edit in edits)
        if not (fits and file.only_lines_change and len(notes) + len(edits) <= MAX_SUGGESTIONS):
            rest += redact(file.text)
            continue
        for edit in edits:
            body = fill("suggestion", run=run, step=step, suggestion=as_suggestion(edit.lines, redact))
            notes.append(note_on(file.path, edit.start, edit.end, body))
    return RenderedReview(
        fill("suggestions", view=view, publication=publication, offered=len(notes), rest=rest), notes
    )


def as_suggestion(lines: Sequence[str], redact: Callable[[str], str]) -> safe_text.Safe | None:
    """Format lines as a GitHub `suggestion` block. None if they are too long or need altering to be shown.

    A suggestion is committed exactly as it is displayed.
    """
    content = "\n".join(lines)
    exact = redact(safe_text.literal(safe_text.clean(content))) == content and "\ufffd" not in content
    if not exact or len(content) > MAX_SUGGESTION_SIZE:
        return None
    return safe_text.fence(content, "suggestion") if lines else safe_text.Safe("```suggestion\n```")


def _can_suggest(edit: LineEdit, shown: FileDiff, redact: Callable[[str], str]) -> bool:
    """True if an edit can be a GitHub suggestion: its lines are in the diff, and its text needs no change."""
    return bool(as_suggestion(edit.lines, redact)) and shown.shows(edit.start, edit.end)


def note_on(path: str, start: int, end: int, body: str) -> "NewReviewComment":
    """Build a review comment on lines `start` to `end` of a file."""
    # Imported late, because it brings in the whole GitHub client, which the terminal does not need.
    from bot.github.models import NewReviewComment

    return NewReviewComment(path=path, line=end, start_line=start if start < end else None, body=body)


def _remarks(work: WorkView) -> list[_LineRemark]:
    """The reviewer's concerns, then those of the author's line notes that its summary does not repeat."""
    remarks = _with_step(work, "review", work.review.concerns) if work.review else []
    if change := work.change:
        unsaid = [note for note in change.notes if note.text not in change.summary]
        remarks += _with_step(work, work.author, unsaid)
    return remarks


def _with_step(work: WorkView, agent: str, notes: Sequence[LineNote]) -> list[_LineRemark]:
    """Pair each non-empty note with the agent's last submitting step. Empty if it has no such step."""
    for step in reversed(work.steps):
        if step.agent == agent and step.submission is not None:
            return [_LineRemark(step, note.path, note.line, note.text) for note in notes if note.text]
    return []
