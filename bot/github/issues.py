"""Issues, and the conversation of issues and pull requests."""

from contextlib import suppress

from bot.github.api import Api
from bot.github.errors import GitHubError, NotFound
from bot.github.identity import Identity, marked
from bot.github.models import Comment, Issue, Listing
from bot.github.screenshots import Screenshots, download_screenshots, image_urls

SUBJECTS = {"comment": "/issues/comments", "review_comment": "/pulls/comments"}


class Issues:
    def __init__(self, api: Api, bot: Identity) -> None:
        self._api, self._bot = api, bot

    def get(self, number: int) -> Issue:
        return self._api.get(Issue, f"/issues/{number}")

    def comments(self, number: int) -> Listing[Comment]:
        """Oldest first; at most 3,000."""
        return self._api.listing(Comment, f"/issues/{number}/comments")

    def find_comment(self, number: int, marker: str) -> Comment | None:
        return self._bot.find(self._api.rows(Comment, f"/issues/{number}/comments"), marker)

    def comment(self, number: int, body: str, marker: str) -> Comment:
        """Post a comment, unless the App has posted one with this marker."""
        path, content = f"/issues/{number}/comments", {"body": marked(body, marker)}
        return self._api.create(Comment, path, content, lambda: self.find_comment(number, marker))

    def edit_comment(self, comment_id: int, body: str) -> Comment:
        return self._api.write(Comment, "PATCH", f"/issues/comments/{comment_id}", {"body": body})

    def put_comment(self, number: int, body: str, marker: str, comment_id: int | None = None) -> Comment:
        """Make the comment with this marker say `body`, posting it if it is new or was deleted.

        Passing the id from the last call saves reading the thread.
        """
        body = marked(body, marker)
        if comment_id:
            with suppress(NotFound):
                return self.edit_comment(comment_id, body)
        comment = self.comment(number, body, marker)
        return comment if comment.body.strip() == body.strip() else self.edit_comment(comment.id, body)

    def react(self, subject: str, number_or_id: int, content: str = "eyes") -> bool:
        """Returns whether it worked: a reaction is not worth a retry, or failing a job."""
        try:
            self._api.once(
                "POST",
                f"{SUBJECTS.get(subject, '/issues')}/{number_or_id}/reactions",
                json={"content": content},
            )
        except GitHubError:
            return False
        return True

    def screenshots(self, number: int, text: str) -> Screenshots:
        """The images that `text`, from this issue, shows from GitHub's own hosts."""
        urls, signed = image_urls(text), []
        if urls:
            # A private repository's attachments open only through the signed links in its rendered text.
            with suppress(GitHubError):
                issue = self._api.get(Issue, f"/issues/{number}", accept="application/vnd.github.full+json")
                signed = image_urls(issue.body_html)
        return download_screenshots(self._api.connection, urls, signed)
