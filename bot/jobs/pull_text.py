"""What a pull request says: its title, its body and the agents' review."""

import re

from agents.conventions.instructions import follow_links
from agents.journal import Run
from agents.text import decode
from agents.workspace.repository import Repository
from bot import render
from bot.github.models import Pull
from bot.jobs.comments import Comments
from bot.jobs.thread_state import RunRecord

TEMPLATE = re.compile(r"(?:\.github/|docs/)?pull_request_template(?:\.md|\.txt)?", re.IGNORECASE)
TEMPLATE_FOR_FIXES = re.compile(
    r"(?i)(?:\.github/|docs/)?pull_request_template/[^/]*(?:bug|fix|default|pull_request)[^/]*"
)


def write_description(
    comments: Comments, repository: Repository, record: RunRecord, run: Run, pull: Pull | None
) -> None:
    """Open Remend's pull request, or update the title, body and draft state of the existing `pull`.

    An unproven patch makes it a draft. A title or a draft state that a person has changed is kept. `record`
    remembers what was written, and a new pull request's number.
    """
    assert record.pushed
    pulls, redact, text = comments.github.pulls, comments.redact, record.text
    shown = comments.publication(record, run)
    title, draft = redact(render.pull_title(run)), not record.pushed.proven
    if pull:
        body = redact(render.pull_body(run, shown, text.closes, current=pull.body, ticked=text.ticked))
        pulls.update(pull.number, title=title if pull.title == text.title else None, body=body)
        if draft != text.draft:  # Else a person's choice stands.
            pulls.set_draft(pull, draft)
    else:
        template = _template(repository, run.baseline_at(record.pushed.step))
        body, to = redact(render.pull_body(run, shown, text.closes, template)), record.destination
        record.open_pull(
            pulls.create(to.branch, to.base, title, body, render.marker("pull", run.id), draft).number
        )
        record.comment.number = record.comment.number or record.pull
    text.title, text.draft, text.ticked = title, draft, render.done_for_template(run)


def annotate(comments: Comments, record: RunRecord, run: Run) -> None:
    """Post the agents' notes on the patch as a review of the pull request, once per run.

    A later revision is explained in the review threads that asked for it.
    """
    assert record.pull and run.result and run.result.patch
    if not record.text.annotated and (review := render.review(run, run.result.patch.diff)):
        comments.review(record.pull, record.destination.head, review, f"{run.id}:notes")
        record.text.annotated = True


def _template(repository: Repository, commit: str) -> str:
    """Return the text of the repository's pull request template at a commit, or "" if it has none."""
    paths = [
        path
        for kind in (TEMPLATE, TEMPLATE_FOR_FIXES)
        for path in filter(kind.fullmatch, repository.entries(commit))
    ]
    file = repository.read(commit, follow_links(repository, commit, paths[0])) if paths else None
    return decode(file.content) if file else ""
