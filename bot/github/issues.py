"""Issues, and the conversation of issues and pull requests."""

from collections.abc import Iterator
from contextlib import suppress

from bot.github.api import listing, parse_as
from bot.github.attachments import IssueAttachment, read_attachment
from bot.github.errors import GitHubError, NotFound
from bot.github.identity import Resource, marked
from bot.github.models import Comment, Issue, Listing
from bot.github.screenshots import Screenshots, download_screenshots, image_urls, signed_link

RENDERED = {"Accept": "application/vnd.github.full+json"}


class Issues(Resource):
    """A repository's issues, with the comments, reactions and attachments of any conversation."""

    def get(self, number: int) -> Issue:
        """Fetch an issue by its number. A pull request's number gives that pull request as an issue."""
        return parse_as(Issue, self._rest.issues.get(*self._at, number))

    def comments(self, number: int) -> Listing[Comment]:
        """List the comments on an issue or a pull request, oldest first; at most 3,000."""
        return listing(self._comments(number))

    def comment(self, number: int, body: str, marker: str) -> Comment:
        """Post a comment, unless the App has posted one with this marker."""
        return self._api.create(
            Comment,
            lambda: self._rest.issues.create_comment(*self._at, number, body=marked(body, marker)),
            lambda: self.bot.find(self._comments(number), marker),
        )

    def put_comment(self, number: int, body: str, marker: str, comment_id: int | None = None) -> Comment:
        """Make the comment with this marker say `body`, posting it if it is new or was deleted.

        Passing the id from the last call saves reading the thread.
        """
        body = marked(body, marker)
        if comment_id:
            with suppress(NotFound):
                return self._edit(comment_id, body)
        comment = self.comment(number, body, marker)
        return comment if comment.body.strip() == body.strip() else self._edit(comment.id, body)

    def react(self, kind: str, number_or_id: int) -> None:
        """Add an "eyes" reaction to a `comment`, a `review_comment`, or else an issue.

        GitHub's errors are ignored: a reaction is not worth failing a job.
        """
        reactions = self._rest.reactions
        calls = {
            "comment": reactions.create_for_issue_comment,
            "review_comment": reactions.create_for_pull_request_review_comment,
        }
        with suppress(GitHubError):
            calls.get(kind, reactions.create_for_issue)(*self._at, number_or_id, content="eyes")

    def screenshots(self, number: int, text: str) -> Screenshots:
        """Download the GitHub-hosted images in `text`, which is from issue `number` or its comments."""
        urls, signed = image_urls(text), []
        if urls:
            # A private repository's attachments open only through the signed links in its rendered text.
            with suppress(GitHubError):
                issues, at = self._rest.issues, (*self._at, number)
                signed = image_urls(parse_as(Issue, issues.get(*at, headers=RENDERED)).body_html)
                if not all(signed_link(url, signed) for url in urls):
                    comments = listing(self._api.rows(Comment, issues.list_comments, *at, headers=RENDERED))
                    signed += image_urls("\n".join(comment.body_html for comment in comments))
        return download_screenshots(self._api.connection, urls, signed)

    def attachment(self, attachment: IssueAttachment) -> str:
        """Download an attached file and return its text. Raises AttachmentSkipped with the cause."""
        return read_attachment(self._api.connection, attachment)

    def _comments(self, number: int) -> Iterator[Comment]:
        """Iterate lazily over the comments on an issue or a pull request."""
        return self._rows(Comment, self._rest.issues.list_comments, number)

    def _edit(self, comment_id: int, body: str) -> Comment:
        """Replace the body of a comment."""
        return parse_as(Comment, self._rest.issues.update_comment(*self._at, comment_id, body=body))
