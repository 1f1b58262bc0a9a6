"""What a pull request says: its title, its body and the agents' review."""

import re

from agents.journal import Run
from agents.text import decode
from agents.workspace.repository import Repository
from bot import render
from bot.github.models import Pull
from bot.jobs.comments import Comments
from bot.jobs.state import RunRecord

TEMPLATE = re.compile(r"(?:\.github/|docs/)?pull_request_template(?:\.md|\.txt)?", re.IGNORECASE)


def describe(
    comments: Comments, repository: Repository, record: RunRecord, run: Run, pull: Pull | None
) -> None:
    """Open Remend's pull request, or bring its text up to date."""
    assert record.pushed
    pulls, redact, text, shown = (
        comments.github.pulls,
        comments.redact,
        record.text,
        comments.publication(record, run),
    )
    title, draft = redact(render.pull_title(run)), not record.pushed.proven
    if pull:
        body = redact(render.pull_body(run, shown, text.closes, current=pull.body))
        pulls.update(pull.number, title=title if pull.title == text.title else None, body=body)
        if draft or text.draft:
            pulls.set_draft(pull, draft)
    else:
        template = _template(repository, run.baseline_at(record.pushed.step))
        body, to = redact(render.pull_body(run, shown, text.closes, template)), record.destination
        record.open_pull(
            pulls.create(to.branch, to.base, title, body, render.marker("pull", run.id), draft).number
        )
        record.comment.number = record.comment.number or record.pull
    text.title, text.draft = title, draft


def annotate(comments: Comments, record: RunRecord, run: Run) -> None:
    """The agents' notes go on the first patch. A revision is explained in the threads that asked for it."""
    assert record.pull and run.result and run.result.patch
    if not record.text.annotated and (review := render.review(run, run.result.patch.diff)):
        comments.review(record.pull, record.destination.head, review, f"{run.id}:notes")
        record.text.annotated = True


def _template(repository: Repository, commit: str) -> str:
    path = next((path for path in repository.entries(commit) if TEMPLATE.fullmatch(path)), None)
    file = repository.read(commit, path) if path else None
    return decode(file.content) if file else ""
