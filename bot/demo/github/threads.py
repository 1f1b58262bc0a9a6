"""Issues and their comments."""

from __future__ import annotations

from bot.demo.github.hub import MAINTAINER, Hub, atomic
from bot.demo.github.remote import Remote
from bot.demo.github.webhooks import now
from bot.demo.loopback_http import Json, invalid

MAX_BODY, MAX_TITLE = 65_536, 256


def check_length(limit: int, name: str, text: str | None) -> None:
    """Raise a 422 refusal if the field `name` is over `limit` characters."""
    if len(text or "") > limit:
        raise invalid(f"{name} is too long (maximum is {limit} characters)")


class FakeIssueTracker(Remote):
    """A Remote with its issues and pull requests, by number."""

    def __init__(self, hub: Hub, full_name: str, default_branch: str, private: bool, is_fork: bool) -> None:
        super().__init__(hub, full_name, default_branch, private, is_fork)
        self.threads: dict[int, FakeIssue] = {}
        self.allows_drafts = True


class FakePost:
    """The base of issues, comments and reviews: a text with an author and reactions.

    `history` holds every version of the text, since anyone on GitHub can read them all.
    """

    def __init__(self, repo: FakeIssueTracker, body: str | None, author: str | None) -> None:
        self.repo, self.hub, self.id, self.author = repo, repo.hub, repo.hub.new_id(), author
        self.history: list[str | None] = []
        self.reactions: list[str] = []
        self.rewrite(body)
        self.created_at: str = self.updated_at

    def __repr__(self) -> str:
        return f"{type(self).__name__}(by {self.author}: {self.body!r})"

    @property
    def body(self) -> str:
        """The post's current text, or an empty string."""
        return self.history[-1] or ""

    def rewrite(self, body: str | None) -> None:
        """Set a new text, keeping the old in `history`. Raises a 422 refusal if it is too long."""
        check_length(MAX_BODY, "body", body)
        self.history.append(body)
        self.updated_at = now()

    def json(self) -> Json:
        """Return the JSON fields that all posts have: id, body, user and times."""
        times = {"created_at": self.created_at, "updated_at": self.updated_at}
        return {"id": self.id, "body": self.history[-1], "user": self.hub.user(self.author), **times}


class FakeComment(FakePost):
    """A comment on an issue, or in a pull request's conversation."""

    def __init__(self, issue: FakeIssue, body: str, author: str | None) -> None:
        if not body.strip():
            raise invalid("Body cannot be blank")
        super().__init__(issue.repo, body, author)
        self.issue = issue

    @atomic
    def edit(self, body: str) -> None:
        """Replace the comment's text, and send the `edited` webhook."""
        before = self.body
        self.rewrite(body)
        self.emit("edited", self.author, changes={"body": {"from": before}})

    @atomic
    def delete(self, *, by: str = MAINTAINER) -> None:
        """Remove the comment from its issue, and send the `deleted` webhook."""
        self.issue.comments.remove(self)
        self.emit("deleted", by)

    def emit(self, action: str, by: str | None, **more: object) -> None:
        """Send an `issue_comment` webhook with this action."""
        subject = {"issue": self.issue.issue_json(), "comment": self.json()}
        self.repo.emit("issue_comment", by, action=action, **subject, **more)

    def json(self) -> Json:
        """Return the comment as GitHub's API shows it."""
        return super().json() | {"html_url": f"{self.issue.html_url}#issuecomment-{self.id}"}


class FakeIssue(FakePost):
    """An issue with its labels and comments. It is also the base of pull requests."""

    section = "issues"

    def __init__(self, repo: FakeIssueTracker, title: str, body: str | None, author: str | None) -> None:
        """Create an open issue with the repository's next number. No webhook is sent."""
        check_length(MAX_TITLE, "title", title)
        super().__init__(repo, body, author)
        self.number, self.title, self.state = len(repo.threads) + 1, title, "open"
        self.html_url = f"{repo.html_url}/{self.section}/{self.number}"
        self.labels: list[str] = []
        self.comments: list[FakeComment] = []
        self.enter()

    def enter(self) -> None:
        """Add the issue to its repository's threads, under its number."""
        self.repo.threads[self.number] = self

    @property
    def bot_comments(self) -> list[FakeComment]:
        """The comments that the App posted, oldest first."""
        return [comment for comment in list(self.comments) if comment.author == self.hub.bot]

    @atomic
    def comment(self, body: str, *, by: str | None = MAINTAINER) -> FakeComment:
        """Post a comment as user `by`, send its webhook and return the comment."""
        comment = FakeComment(self, body, by)
        self.comments.append(comment)
        comment.emit("created", by)
        return comment

    @atomic
    def edit(self, *, title: str | None = None, body: str | None = None, by: str = MAINTAINER) -> None:
        """Change the title or the body, whichever is given, and send the `edited` webhook."""
        check_length(MAX_TITLE, "title", title)
        if body is not None:
            self.rewrite(body)
        self.title = title or self.title
        self.emit("edited", by, changes={})

    @atomic
    def label(self, name: str, *, by: str = MAINTAINER) -> None:
        """Add a label, and send the `labeled` webhook."""
        self.labels.append(name)
        self.updated_at = now()
        self.emit("labeled", by, label={"name": name})

    @atomic
    def close(self, *, by: str = MAINTAINER) -> None:
        """Close the issue, and send the `closed` webhook."""
        self.state = "closed"
        self.emit("closed", by)

    @atomic
    def reopen(self, *, by: str = MAINTAINER) -> None:
        """Reopen the issue, and send the `reopened` webhook."""
        self.state = "open"
        self.emit("reopened", by)

    def emit(self, action: str, by: str | None, **more: object) -> None:
        """Send an `issues` webhook with this action."""
        self.repo.emit("issues", by, action=action, issue=self.json(), **more)

    def json(self) -> Json:
        """Return the issue as GitHub's API shows it."""
        return super().json() | {
            "node_id": f"N_{self.id}",
            "number": self.number,
            "title": self.title,
            "state": self.state,
            "labels": [{"name": name} for name in self.labels],
            "html_url": self.html_url,
        }

    def issue_json(self) -> Json:
        """Return the same as `json`. A pull request overrides this to give its form as an issue."""
        return self.json()
