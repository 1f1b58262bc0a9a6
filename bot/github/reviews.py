"""Reviews and their comments."""

import re
from collections.abc import Sequence

from bot.github.api import Api
from bot.github.errors import Refused
from bot.github.identity import Identity, marked
from bot.github.models import Listing, Note, Review, ReviewComment
from bot.github.pulls import Pulls

MAX_BODY = 65_000
HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Reviews:
    def __init__(self, api: Api, bot: Identity, pulls: Pulls) -> None:
        self._api, self._bot, self._pulls = api, bot, pulls

    def all(self, number: int) -> Listing[Review]:
        return self._api.listing(Review, f"/pulls/{number}/reviews")

    def comments(self, number: int) -> Listing[ReviewComment]:
        """The comments of all reviews, replies too; oldest first, at most 3,000."""
        return self._api.listing(ReviewComment, f"/pulls/{number}/comments")

    def approved(self, number: int) -> bool:
        """Whether anyone's latest verdict is an approval."""
        verdicts = {
            r.user.login: r.state for r in self.all(number) if r.state not in ("COMMENTED", "PENDING")
        }
        return "APPROVED" in verdicts.values()

    def create(self, number: int, commit: str, body: str, notes: Sequence[Note], marker: str) -> Review:
        """Post a review that neither approves nor blocks, unless the App has posted one with this marker.

        One note outside the diff would make GitHub refuse the whole review, so such notes move to the body.
        """
        patches = {file.filename: file.patch for file in self._pulls.files(number)} if notes else {}
        anchored = [note for note in notes if note.path in patches and _fits(note, patches[note.path])]
        try:
            return self._post(number, commit, body, notes, anchored, marker)
        except Refused:  # GitHub showed no patch to check against, or the diff has changed since
            if not anchored:
                raise
            return self._post(number, commit, body, notes, [], marker)

    def reply(self, number: int, thread: int, body: str, marker: str) -> ReviewComment:
        """Answer in a thread, named by its first comment, unless the App has answered with this marker."""

        def find() -> ReviewComment | None:
            return self._bot.find((c for c in self.comments(number) if c.thread == thread), marker)

        path = f"/pulls/{number}/comments/{thread}/replies"
        return self._api.create(ReviewComment, path, {"body": marked(body, marker)}, find)

    def _post(
        self, number: int, commit: str, body: str, notes: Sequence[Note], anchored: list[Note], marker: str
    ) -> Review:
        review = {
            "commit_id": commit,
            "event": "COMMENT",
            "body": _with_notes(marked(body, marker), [note for note in notes if note not in anchored]),
            "comments": [_anchor(note) for note in anchored],
        }
        path = f"/pulls/{number}/reviews"
        return self._api.create(Review, path, review, lambda: self._bot.find(self.all(number), marker))


def _fits(note: Note, patch: str | None) -> bool:
    if patch is None:
        return True
    hunks = (range(int(start), int(start) + int(size or 1)) for start, size in HUNK.findall(patch))
    return any(note.line in hunk and (note.start_line or note.line) in hunk for hunk in hunks)


def _anchor(note: Note) -> dict[str, object]:
    anchor = {"path": note.path, "line": note.line, "side": "RIGHT", "body": note.body}
    if note.start_line and note.start_line < note.line:
        anchor |= {"start_line": note.start_line, "start_side": "RIGHT"}
    return anchor


def _with_notes(body: str, notes: Sequence[Note]) -> str:
    for index, note in enumerate(notes):
        place = " ".join(f"{note.path}:{note.line}".replace("`", "'").split())
        section = f"\n\n---\n\n`{place}`\n\n{note.body}"
        if len(body) + len(section) > MAX_BODY:
            return f"{body}\n\n{len(notes) - index} more did not fit in this review."
        body += section
    return body
