"""Pull requests and their reviews."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from agents.workspace.git import GitError
from bot.demo.github.hub import MAINTAINER, atomic
from bot.demo.github.threads import FakeIssue, FakeIssueTracker, FakePost
from bot.demo.github.webhooks import now
from bot.demo.loopback_http import HttpRefusal, Json, invalid

CLOSING = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)", re.IGNORECASE)
STATUSES = {"A": "added", "D": "removed"}


class Anchor(NamedTuple):
    """An inline review comment to post: its file, lines and text."""

    path: str
    line: int
    body: str
    start_line: int | None = None


class FakeReview(FakePost):
    """A review of a pull request, with its inline comments."""

    def __init__(self, pull: FakePull, body: str | None, author: str, state: str, commit: str) -> None:
        super().__init__(pull.repo, body, author)
        self.pull, self.state, self.commit = pull, state, commit
        self.comments: list[FakeReviewComment] = []

    def json(self) -> Json:
        """Return the review as GitHub's API shows it."""
        return {
            "id": self.id,
            "body": self.body,
            "user": self.hub.user(self.author),
            "state": self.state,
            "commit_id": self.commit,
            "submitted_at": self.created_at,
            "html_url": f"{self.pull.html_url}#pullrequestreview-{self.id}",
        }


class FakeReviewComment(FakePost):
    """An inline comment on a pull request's diff. A reply has its thread's first comment in `first`."""

    def __init__(
        self, review: FakeReview, anchor: Anchor, hunk: str, first: FakeReviewComment | None = None
    ) -> None:
        super().__init__(review.repo, anchor.body, review.author)
        self.review, self.hunk, self.first = review, hunk, first
        self.path, self.line, self.start_line = anchor.path, anchor.line, anchor.start_line

    @property
    def replies(self) -> list[FakeReviewComment]:
        """The replies in the review thread that this comment started."""
        return [comment for comment in self.review.pull.review_comments if comment.first is self]

    @atomic
    def reply(self, body: str, *, by: str = MAINTAINER) -> FakeReviewComment:
        """Post a reply in this comment's thread and return it. As on GitHub, an empty review wraps it."""
        review = FakeReview(self.review.pull, None, by, "COMMENTED", self.review.commit)
        anchor = Anchor(self.path, self.line, body, self.start_line)
        review.comments = [FakeReviewComment(review, anchor, self.hunk, self.first or self)]
        return self.review.pull.submit(review).comments[0]

    def json(self) -> Json:
        """Return the inline comment as GitHub's API shows it."""
        return super().json() | {
            "path": self.path,
            "line": self.line,
            "original_line": self.line,
            "start_line": self.start_line,
            "side": "RIGHT",
            "diff_hunk": self.hunk,
            "commit_id": self.review.commit,
            "pull_request_review_id": self.review.id,
            "html_url": f"{self.review.pull.html_url}#discussion_r{self.id}",
            **({"in_reply_to_id": self.first.id} if self.first else {}),
        }


class FakePull(FakeIssue):
    """A pull request whose head follows its source branch."""

    section = "pull"

    def __init__(
        self,
        repo: FakeIssueTracker,
        title: str,
        body: str | None,
        author: str,
        source: FakeIssueTracker,
        branch: str,
        base: str,
    ) -> None:
        """Create an open pull request from `branch` of `source` into `base`. No webhook is sent."""
        self.source, self.branch, self.base = source, branch, base
        self.draft = self.maintainer_can_modify = False
        self.merged_at: str | None = None
        self.merge_commit: str | None = None
        self.landed: list[str] = []  # The commits that its merge made.
        self.reviews: list[FakeReview] = []
        super().__init__(repo, title, body, author)
        source.on_move.append(self._on_branch_moved)

    def enter(self) -> None:
        """Record the head commit, then add the pull request to its repository's threads."""
        self._follow_head()
        super().enter()

    @property
    def review_comments(self) -> list[FakeReviewComment]:
        """The inline comments of all the pull request's reviews."""
        return [comment for review in list(self.reviews) for comment in review.comments]

    @property
    def base_sha(self) -> str:
        """The base branch's tip while the pull request is open, and afterwards its last recorded commit."""
        return self.repo.branches.get(self.base, self._base_sha) if self.state == "open" else self._base_sha

    @property
    def mergeable(self) -> bool:
        """Whether the head merges into the base without conflicts."""
        return self._merged_tree() is not None

    def commits(self) -> list[str]:
        """Return the ids of the commits in the pull request, oldest first."""
        return self.repo.git.line("rev-list", "--reverse", self.head, "--not", self.base_sha).split()

    def diff(self) -> str:
        """Return the pull request's unified diff, from the merge base to the head."""
        return self.repo.git.diff(self._fork_point(self.head), self.head).decode(errors="replace")

    def files(self, commit: str | None = None) -> list[Json]:
        """List the files changed up to `commit` or the head, with their patches, as GitHub's API does."""
        git, trees = self.repo.git, (self._fork_point(commit or self.head), commit or self.head)
        fields = (
            git.git("diff-tree", "-r", "-z", "--name-status", *trees).decode(errors="replace").split("\0")
        )
        sections = re.split(r"(?m)^(diff --git .*)", git.line("diff-tree", "-r", "-p", *trees))
        # A file that changes type has two sections under one heading.
        patches = dict(zip(sections[1::2], sections[2::2], strict=True)).values()
        files = []
        for status, path, section in zip(fields[:-1:2], fields[1::2], patches, strict=True):
            hunks = section.partition("\n@@")[2].rstrip("\n")
            file = {"filename": path, "status": STATUSES.get(status, "modified")}
            files.append(file | ({"patch": f"@@{hunks}"} if hunks else {}))
        return files

    def read(self, path: str) -> str | None:
        """Return a file's text at the pull request's head, or None if it is not there."""
        return self.repo.read(path, self.head)

    @atomic
    def review(
        self,
        body: str | None = None,
        comments: Iterable[tuple[str, int, str] | Anchor] = (),
        *,
        state: str = "COMMENTED",
        by: str = MAINTAINER,
        commit: str | None = None,
    ) -> FakeReview:
        """Submit a review with inline comments, each (path, line, text), and send its webhooks.

        `state` may also be APPROVED or CHANGES_REQUESTED. Raises a 422 refusal for a line outside the diff or
        a commit outside the pull request.
        """
        review = FakeReview(self, body, by, state, commit or self.head)
        if review.commit != self.head and review.commit not in self.commits():
            raise HttpRefusal(
                422, "Unprocessable Entity", errors=["The commit is not part of the pull request"]
            )
        anchors = [Anchor(*comment) for comment in comments]
        patches = {file["filename"]: file.get("patch", "") for file in self.files(commit)} if anchors else {}
        review.comments = [FakeReviewComment(review, a, _hunk(patches.get(a.path, ""), a)) for a in anchors]
        return self.submit(review)

    def approve(self, body: str | None = None, *, by: str = MAINTAINER) -> FakeReview:
        """Submit an approving review of the head commit."""
        return self.review(body, state="APPROVED", by=by)

    @atomic
    def merge(self, method: str = "merge", *, by: str = MAINTAINER) -> str:
        """Merge by `merge`, `squash` or `rebase`, close the pull request, and return the base's new commit.

        It moves the base branch and sends the webhooks. A merge into the default branch closes the issues
        that the description says it fixes. Raises a 405 refusal for a conflict, a draft or a closed pull
        request.
        """
        tree = self._merged_tree()
        if tree is None or self.draft or self.state != "open":
            raise HttpRefusal(405, "Pull Request is not mergeable")
        git, commit, person = self.repo.git, self.base_sha, (by, f"{by}@example.com")
        if method == "merge":
            commit = git.commit(tree, [commit, self.head], f"Merge pull request #{self.number}", *person)
        elif method == "squash":
            author = (self.author or by, f"{self.author or by}@example.com")
            commit = git.commit(tree, [commit], f"{self.title} (#{self.number})", *author)
        else:
            commit = self._rebase(by)
        self.merge_commit = commit
        self.landed = git.line("rev-list", "--first-parent", f"{self.base_sha}..{commit}").split()
        self.merged_at = now()
        self.close(by=by)
        self.repo.move(self.base, commit, by)
        if self.base == self.repo.default_branch:
            for number in CLOSING.findall(self.body):
                issue = self.repo.threads.get(int(number))
                if issue and issue.state == "open":
                    issue.close(by=by)
        return commit

    @atomic
    def set_draft(self, draft: bool, *, by: str = MAINTAINER) -> None:
        """Convert the pull request to a draft or mark it ready for review, and send the webhook.

        Raises a 422 refusal for a draft where the repository allows none.
        """
        if draft and not self.repo.allows_drafts:
            raise invalid("Draft pull requests are not supported in this repository.")
        self.draft = draft
        self.emit("converted_to_draft" if draft else "ready_for_review", by)

    def _rebase(self, by: str) -> str:
        """Copy the commits onto the base with their authors, dropping empty ones. Returns the new tip."""
        git, tip = self.repo.git, self.base_sha
        for own in self.commits():
            tree = git.line("merge-tree", "--write-tree", self.base_sha, own)
            if tree != git.tree_of(tip):
                name, email, message = git.line("log", "-1", "--format=%an%n%ae%n%B", own).split("\n", 2)
                people = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email}
                people |= {"GIT_COMMITTER_NAME": by, "GIT_COMMITTER_EMAIL": f"{by}@example.com"}
                tip = git.line("commit-tree", tree, "-p", tip, stdin=message.encode(), env=people)
        return tip

    def _on_branch_moved(self, branch: str, by: str) -> None:
        """If this open pull request's source branch moved, update the head and send `synchronize`.

        If that branch was deleted, close the pull request. Other branches are ignored.
        """
        if (branch, self.state) != (self.branch, "open"):
            return None
        if branch not in self.source.branches:
            return self.close(by=by)
        before = self.head
        self._follow_head()
        self.updated_at = now()
        return self.emit("synchronize", by, before=before, after=self.head)

    def submit(self, review: FakeReview) -> FakeReview:
        """Add a review and, unless it is pending, send the webhooks for it and its comments."""
        self.reviews.append(review)
        if review.state != "PENDING":
            by, pull = review.author, self.json()
            shown = review.json() | {"state": review.state.lower(), "body": review.history[-1]}
            self.repo.emit("pull_request_review", by, action="submitted", review=shown, pull_request=pull)
            for comment in review.comments:
                event = "pull_request_review_comment"
                self.repo.emit(event, by, action="created", comment=comment.json(), pull_request=pull)
        return review

    def emit(self, action: str, by: str | None, **more: object) -> None:
        """Send a `pull_request` webhook with this action."""
        pull = self.full_json()
        self.repo.emit("pull_request", by, action=action, number=self.number, pull_request=pull, **more)

    def json(self) -> Json:
        """Return the pull request as GitHub's API shows it in a list."""
        source = None if self.source.deleted else self.source.json()
        return super().json() | {
            "draft": self.draft,
            "merged_at": self.merged_at,
            "merge_commit_sha": self.merge_commit,
            "head": {"ref": self.branch, "sha": self.head, "repo": source},
            "base": {"ref": self.base, "sha": self.base_sha, "repo": self.repo.json()},
        }

    def full_json(self) -> Json:
        """Return the pull request's detailed JSON, which adds `merged` and `maintainer_can_modify`."""
        more = {"merged": bool(self.merged_at), "maintainer_can_modify": self.maintainer_can_modify}
        return self.json() | more

    def issue_json(self) -> Json:
        """Return the pull request as GitHub's issues API shows it."""
        return FakeIssue.json(self) | {
            "pull_request": {"html_url": self.html_url, "merged_at": self.merged_at}
        }

    def _follow_head(self) -> None:
        """Record the current tips of the source and base branches, and update `refs/pull/N/head`."""
        self.head: str = self.source.branches[self.branch]
        self._base_sha: str = self.repo.branches[self.base]
        ref = f"refs/pull/{self.number}/head"
        if self.source is self.repo:
            self.repo.git.git("update-ref", ref, self.head)
        else:
            self.repo.git.git("fetch", "-q", "--no-tags", str(self.source.git.path), f"+{self.head}:{ref}")

    def _fork_point(self, commit: str) -> str:
        """Return the merge base of a commit and the pull request's base."""
        return self.repo.git.line("merge-base", self.base_sha, commit)

    def _merged_tree(self) -> str | None:
        """Return the tree that merging the head into the base gives, or None if they conflict."""
        try:
            return self.repo.git.line("merge-tree", "--write-tree", self.base_sha, self.head)
        except GitError:
            return None


def pulls_of(repo: FakeIssueTracker) -> list[FakePull]:
    """Return all of a repository's pull requests, open or closed, oldest first."""
    return [thread for thread in list(repo.threads.values()) if isinstance(thread, FakePull)]


def _hunk(patch: str, anchor: Anchor) -> str:
    """Return the hunk of a patch that holds all of a comment's lines, or raise a 422 refusal."""
    for hunk in re.split(r"(?m)^(?=@@ )", patch)[1:]:
        heading, *rows = hunk.split("\n")
        first = int(heading.split()[2].split(",")[0])
        last = first + sum(row[:1] in ("+", " ") for row in rows) - 1
        ordered = anchor.start_line is None or first <= anchor.start_line < anchor.line
        if ordered and first <= anchor.line <= last:
            return hunk.rstrip("\n")
    raise HttpRefusal(422, "Unprocessable Entity", errors=["Line could not be resolved"])
