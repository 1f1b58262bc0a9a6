"""Reviews and their comments."""

import re
from collections.abc import Sequence

from bot.github.api import listing
from bot.github.errors import Refused
from bot.github.identity import Resource, marked
from bot.github.models import ChangedFile, Listing, NewReviewComment, PullReview, ReviewComment

MAX_BODY = 65_000
HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Reviews(Resource):
    """The reviews and review comments on a repository's pull requests."""

    def all(self, number: int) -> Listing[PullReview]:
        """List the reviews of a pull request."""
        return listing(self._rows(PullReview, self._rest.pulls.list_reviews, number))

    def comments(self, number: int) -> Listing[ReviewComment]:
        """List a pull request's review comments, replies included; oldest first, at most 3,000."""
        return listing(self._rows(ReviewComment, self._rest.pulls.list_review_comments, number))

    def approved(self, number: int) -> bool:
        """Whether any reviewer's latest verdict on the pull request is an approval."""
        verdicts = {
            r.user.login: r.state for r in self.all(number) if r.state not in ("COMMENTED", "PENDING")
        }
        return "APPROVED" in verdicts.values()

    def create(
        self, number: int, commit: str, body: str, notes: Sequence[NewReviewComment], marker: str
    ) -> PullReview:
        """Post a review that neither approves nor blocks, unless the App has posted one with this marker.

        `notes` are posted inline, except that those outside the diff move to the body. If GitHub refuses the
        review, it is tried again with all of them in the body.
        """
        files = self._rows(ChangedFile, self._rest.pulls.list_files, number) if notes else ()
        patches = {file.filename: file.patch for file in files}
        anchored = [note for note in notes if note.path in patches and _is_in_diff(note, patches[note.path])]
        try:
            return self._post(number, commit, body, notes, anchored, marker)
        except Refused:  # GitHub showed no patch to check against, or the diff has changed since
            if not anchored:
                raise
            return self._post(number, commit, body, notes, [], marker)

    def reply(self, number: int, thread: int, body: str, marker: str) -> ReviewComment:
        """Answer in a thread, named by its first comment, unless the App has answered with this marker."""
        post = self._rest.pulls.create_reply_for_review_comment
        return self._api.create(
            ReviewComment,
            lambda: post(*self._at, number, thread, body=marked(body, marker)),
            lambda: self.bot.find((each for each in self.comments(number) if each.thread == thread), marker),
        )

    def _post(
        self,
        number: int,
        commit: str,
        body: str,
        notes: Sequence[NewReviewComment],
        anchored: list[NewReviewComment],
        marker: str,
    ) -> PullReview:
        """Post a review once per marker, with the `anchored` notes inline and the others in its body."""
        review = {
            "commit_id": commit,
            "event": "COMMENT",
            "body": _with_notes(marked(body, marker), [note for note in notes if note not in anchored]),
            "comments": [_anchor(note) for note in anchored],
        }
        return self._api.create(
            PullReview,
            lambda: self._rest.pulls.create_review(*self._at, number, **review),
            lambda: self.bot.find(self.all(number), marker),
        )


def _is_in_diff(note: NewReviewComment, patch: str | None) -> bool:
    """Whether a review comment's lines lie within one hunk of the file's patch. True with no patch."""
    if patch is None:
        return True
    hunks = (range(int(start), int(start) + int(size or 1)) for start, size in HUNK.findall(patch))
    return any(note.line in hunk and (note.start_line or note.line) in hunk for hunk in hunks)


def _anchor(note: NewReviewComment) -> dict[str, object]:
    """Convert a review comment to its API form, on its line or lines of the diff's new side."""
    anchor = {"path": note.path, "line": note.line, "side": "RIGHT", "body": note.body}
    if note.start_line and note.start_line < note.line:
        anchor |= {"start_line": note.start_line, "start_side": "RIGHT"}
    return anchor


def _with_notes(body: str, notes: Sequence[NewReviewComment]) -> str:
    """Append review comments to a review's body, each under its `path:line`, as far as they fit."""
    for index, note in enumerate(notes):
        place = " ".join(f"{note.path}:{note.line}".replace("`", "'").split())
        section = f"\n\n---\n\n`{place}`\n\n{note.body}"
        if len(body) + len(section) > MAX_BODY:
            return f"{body}\n\n{len(notes) - index} more did not fit in this review."
        body += section
    return body
