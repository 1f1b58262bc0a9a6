"""What a pull request says: its title, its body and the agents' review."""

import re

from agents.journal import Ending, Run
from bot import render
from bot.github.models import Pull
from bot.jobs.state import Work
from bot.jobs.turn import Turn

TEMPLATE = re.compile(r"(?:\.github/|docs/)?pull_request_template(?:\.md|\.txt)?", re.IGNORECASE)


def describe(turn: Turn, work: Work, ending: Ending, pull: Pull | None) -> None:
    """Open Remend's pull request or bring its text up to date."""
    run, pulls, destination = turn.run_of(work), turn.github.pulls, work.destination
    draft = ending.outcome == "unverified"
    if pull:
        body = render.pull_body(run, work.delivery, work.closes, current=pull.body)
        # A title that a person has changed is theirs.
        ours = pull.title == work.title
        work.title = turn.redact(render.pull_title(run))
        pulls.update(pull.number, title=work.title if ours else None, body=turn.redact(body))
        if draft or work.draft:
            pulls.set_draft(pull, draft)
        work.draft = draft
        return
    work.title, work.draft = turn.redact(render.pull_title(run)), draft
    body = turn.redact(render.pull_body(run, work.delivery, work.closes, _template(turn, run)))
    pull = pulls.create(
        destination.branch, destination.base, work.title, body, render.marker("pull", run.id), draft
    )
    destination.pull, work.number = pull.number, work.number or pull.number
    work.delivery = work.delivery.model_copy(update={"pull": pull.number})
    turn.save(aliases=[f"{turn.name}#{pull.number}"], pinned=True)


def annotate(turn: Turn, work: Work) -> None:
    """The agents' notes go on the first patch. A revision is explained in the threads that asked for it."""
    run, number = turn.run_of(work), work.destination.pull
    assert number
    assert run.result
    assert run.result.patch
    if work.annotated or not (review := render.review(run, run.result.patch.diff)):
        return
    post_review(turn, number, work.head, review, f"{run.id}:notes")
    work.annotated = True


def post_review(turn: Turn, number: int, commit: str, review: render.Review, key: str) -> None:
    notes = [note.model_copy(update={"body": turn.redact(note.body)}) for note in review.notes]
    turn.github.reviews.create(number, commit, turn.redact(review.body), notes, render.marker("review", key))


def _template(turn: Turn, run: Run) -> str:
    assert run.result
    assert run.result.patch
    baseline = run.result.patch.baseline
    path = next((path for path in turn.repository.entries(baseline) if TEMPLATE.fullmatch(path)), None)
    file = turn.repository.read(baseline, path) if path else None
    return file.content.decode(errors="replace") if file else ""
