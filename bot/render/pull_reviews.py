"""The review that `review` posts: the evidence, and a comment for each concern."""

from collections.abc import Callable, Sequence

from agents.journal import Ending, Run, spent
from agents.journal.submissions import Concern, PullReview
from bot.render import text
from bot.render.publication import Publication
from bot.render.reviews import Review, as_suggestion, note_on
from bot.render.steps import count
from bot.render.templating import fill
from bot.render.verdicts import EvidenceView

MAX_NOTE = 10_000  # Five of them and the body fit in one comment.


def pull_review(
    run: Run,
    ending: Ending,
    concerns: Sequence[Concern],
    publication: Publication,
    redact: Callable[[str], str] = str,
    first: bool = True,
) -> Review:
    """`concerns` are those of the ending that are yet to be posted."""
    assert run.task.review and ending.step
    step = run.steps[ending.step]
    review, notes = PullReview.model_validate(step.submission), []
    for concern in concerns:
        lines = concern.suggested_lines
        suggestion = as_suggestion(lines, redact) if concern.line and concern.suggestion is not None else None
        values = {
            "concern": concern,
            "suggestion": suggestion or text.Safe(""),
            "number": review.concerns.index(concern),
        }
        body = fill("concern", MAX_NOTE, run=run, step=step, **values)
        notes.append(note_on(concern.path, concern.line or 1, concern.last_line or 1, body))
    body = fill(
        "pull_review",
        MAX_NOTE,
        run=run,
        subject=run.task.review,
        view=EvidenceView(run.task.review.evidence),
        review=review,
        headline=_headline(concerns, review, bool(run.task.review.earlier) or not first),
        first=first,
        usage=spent(run.request(ending)),
        publication=publication,
    )
    return Review(body, notes)


def _headline(concerns: Sequence[Concern], review: PullReview, is_again: bool) -> str:
    shown = sum(bool(each.test) for each in concerns)
    claimed = sum(each.kind == "bug" for each in concerns) - shown
    parts = [
        shown and f"{count(shown, 'bug')} shown by a failing test",
        claimed and f"{count(claimed, 'possible bug')} not shown",
        (asked := len(concerns) - shown - claimed) and count(asked, "question"),
    ]
    nothing = (
        "nothing new found"
        if is_again
        else "nothing found"
        if review.patch_ok
        else "an objection, not shown by a test"
    )
    return ", ".join(part for part in parts if part) or nothing
