"""What the reviews of a pull request have said, and posting the latest."""

from collections.abc import Sequence

from agents.journal import Ending, Run
from agents.journal.submissions import Concern
from agents.roles.concerns import repeats
from bot import render
from bot.github.errors import Refused
from bot.jobs.comments import Comments
from bot.jobs.failing_tests import concerns_at
from bot.jobs.thread_state import RunRecord
from bot.lifecycle import Asker


def is_submitted(run: Run, ending: Ending) -> bool:
    """Whether the ending is a submitted review, and not only a reply or an interrupted run."""
    return ending.outcome == "answered" and bool(ending.step and run.steps[ending.step].submission)


def standing_concerns(run: Run) -> list[Concern]:
    """Return a review run's last submitted concerns, and earlier reviews' that are not known fixed."""
    assert run.task.review
    last = next((each for each in reversed(run.all(Ending)) if is_submitted(run, each)), None)
    earlier = [each.concern for each in run.task.review.earlier if not each.mended]
    return concerns_at(run, last.step if last else None) + earlier


def post(comments: Comments, record: RunRecord, run: Run, ending: Ending) -> bool:
    """Post the run's review: all of it the first time, later only new concerns. True if it was the first.

    If GitHub refuses the review, it is posted as a plain comment. `record` keeps its URL.
    """
    assert record.pull
    endings = run.all(Ending)
    before = [each for each in endings[: endings.index(ending)] if is_submitted(run, each)]
    said = [concern for each in before for concern in concerns_at(run, each.step)]
    fresh = [each for each in concerns_at(run, ending.step) if not _is_among(each, said)]
    if fresh or not before:
        key, shown = f"{run.id}:{ending.step}", comments.publication(record, run)
        review = render.pull_review(run, ending, fresh, shown, comments.redact, first=not before)
        try:
            record.comment.url = comments.review(record.pull, run.task.baseline, review, key)
        except Refused:  # The commit has been pushed over since.
            text = "\n\n---\n\n".join([review.body, *(note.body for note in review.notes)])
            record.comment.url = comments.reply(Asker(number=record.pull), text, key)
    return not before


def _is_among(concern: Concern, others: Sequence[Concern]) -> bool:
    """Whether the concern repeats any of the `others`."""
    return any(repeats(concern, other) for other in others)
