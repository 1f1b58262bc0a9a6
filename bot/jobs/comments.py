"""All that jobs post on GitHub passes through here, to be redacted, and marked so that it is posted once."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.journal import Run
from agents.text.redaction import Redactor
from bot import render
from bot.config.settings import Settings
from bot.github import Repo
from bot.github.models import Button
from bot.jobs.thread_state import RunRecord
from bot.lifecycle import Asker


@dataclass(frozen=True)
class Comments:
    """Posts redacted replies, reviews, check runs and live comments on one repository."""

    github: Repo
    redact: Redactor
    settings: Settings

    def reply(self, to: Asker, body: str, key: object) -> str:
        """Post a redacted comment or review reply, once for each `key`, and return its URL."""
        body, marker = self.redact(body), render.marker("reply", key)
        if to.reply_to:
            return self.github.reviews.reply(to.number, to.reply_to, body, marker).html_url
        return self.github.issues.comment(to.number, body, marker).html_url

    def review(self, number: int, commit: str, review: render.RenderedReview, key: str) -> str:
        """Post a redacted review of a pull request, once for each `key`, and return its URL."""
        notes = [note.model_copy(update={"body": self.redact(note.body)}) for note in review.notes]
        body, marker = self.redact(review.body), render.marker("review", key)
        return self.github.reviews.create(number, commit, body, notes, marker).html_url

    def check(self, sha: str, marker: str, title: str, summary: str, buttons: Sequence[Button] = ()) -> None:
        """Create or update the "Remend" check run on a commit, with a redacted summary.

        It is always neutral: it must never block a merge, or pass for the project's CI.
        """
        summary = self.redact(summary)
        self.github.checks.put(sha, "Remend", marker, title=title, summary=summary, buttons=buttons)

    def update_live(self, record: RunRecord, run: Run) -> None:
        """Post or edit the comment that shows a run's progress, and keep its id and URL in `record`.

        A read-only run has no live comment: its report is all that it posts.
        """
        if (comment := record.comment).number and not record.read_only:
            body = self.redact(render.live_comment(run.copy(), self.publication(record, run)))
            posted = self.github.issues.put_comment(
                comment.number, body, render.marker("run", run.id), comment.id
            )
            comment.id, comment.url = posted.id, posted.html_url or None

    def publication(self, record: RunRecord, run: Run) -> render.Publication:
        """Return what rendering needs beyond the journal: the App's slug, run page and delivery state."""
        return render.Publication(
            slug=self.github.bot.slug,
            page=render.page_url(run, self.settings.public_url, self.settings.private_run_pages),
            answered_apart=bool(record.comment.number),
            **dict(record.delivery()),
        )
