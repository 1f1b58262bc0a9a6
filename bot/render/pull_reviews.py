"""The review that `review` posts: the evidence, and a comment for each concern."""

from collections.abc import Callable, Sequence

from agents.journal import Ending, Run, spent
from agents.journal.submissions import Concern, Review
from bot.render import safe_text
from bot.render.publication import Publication
from bot.render.reviews import RenderedReview, as_suggestion, note_on
from bot.render.run_kinds import view_of
from bot.render.templating import fill

MAX_NOTE = 10_000  # Five of them and the body fit in one comment.


def pull_review(
    run: Run,
    ending: Ending,
    concerns: Sequence[Concern],
    publication: Publication,
    redact: Callable[[str], str] = str,
    first: bool = True,
) -> RenderedReview:
    """Render the GitHub review for a `review` run: a body, and a line comment for each of `concerns`.

    `concerns` are those not yet posted. Only the `first` review's body has the summary and the evidence.
    """
    assert run.task.review and ending.step
    step = run.steps[ending.step]
    review, notes = Review.model_validate(step.submission), []
    for concern in concerns:
        lines = concern.suggested_lines
        suggestion = as_suggestion(lines, redact) if concern.line and concern.suggestion is not None else None
        values = {
            "concern": concern,
            "suggestion": suggestion or safe_text.Safe(""),
            "number": review.concerns.index(concern),
        }
        body = fill("concern", MAX_NOTE, run=run, step=step, **values)
        notes.append(note_on(concern.path, concern.line or 1, concern.last_line or 1, body))
    body = fill(
        "pull_review",
        MAX_NOTE,
        view=view_of(run, publication, ending),
        first=first,
        usage=spent(run.request(ending)),
        publication=publication,
    )
    return RenderedReview(body, notes)
