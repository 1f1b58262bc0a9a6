"""A repository, and what people do to it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from agents.workspace.repository import REGULAR, File
from bot.demo.github.ci import FakeCi
from bot.demo.github.hub import MAINTAINER, Hub, atomic
from bot.demo.github.pulls import FakePull, pulls_of
from bot.demo.github.remote import NO_COMMIT
from bot.demo.github.threads import FakeIssue, FakeIssueTracker
from bot.demo.loopback_http import invalid, not_found

Files = Mapping[str, str | bytes | File | None]
"""Contents by path. None deletes."""

RULES = {
    "pull_request": "Changes must be made through a pull request.",
    "non_fast_forward": "Cannot force-push to this branch",
    "required_signatures": "Commits must have verified signatures.",
    "required_linear_history": "This branch must not contain merge commits.",
    "creation": "Cannot create ref due to creations being restricted.",
    "update": "Cannot update this protected ref.",
}


@dataclass(frozen=True)
class FakeRuleset:
    """A named set of rules for the branches that match the regular expression `branches`."""

    id: int
    name: str
    rules: tuple[str, ...]
    branches: str


class Host(Hub):
    """A Hub with its repositories."""

    def __init__(self, folder: Path, url: str, slug: str) -> None:
        super().__init__(folder, url, slug)
        self.repos: dict[str, FakeRepo] = {}  # by each name that they have had, in lower case


class FakeRepo(FakeIssueTracker):
    """A repository on the stand-in, with methods that simulate what users do to it."""

    hub: Host

    def __init__(
        self, hub: Host, full_name: str, default_branch: str, private: bool, parent: "FakeRepo | None" = None
    ) -> None:
        super().__init__(hub, full_name, default_branch, private, is_fork=bool(parent))
        self.parent = parent
        self.access = {self.owner if parent else MAINTAINER: "admin"}
        self.rulesets: list[FakeRuleset] = []
        self.signed: set[str] = set()
        self.ci = FakeCi(self)
        hub.repos[full_name.lower()] = self

    @property
    def pulls(self) -> list[FakePull]:
        """All the repository's pull requests, open or closed, oldest first."""
        return pulls_of(self)

    def rename(self, full_name: str) -> None:
        """Change the repository's `owner/name`. The old name stays registered, and redirects to it."""
        self.full_name = full_name
        self.hub.repos[full_name.lower()] = self

    @atomic
    def rename_branch(self, old: str, new: str) -> None:
        """Rename a branch, which stays the default branch if it was. No webhook is sent."""
        self.git.git("branch", "--move", old, new)
        self.branches[new] = self.branches.pop(old)
        self.default_branch = new if self.default_branch == old else self.default_branch

    def checkout(self, folder: Path, branch: str | None = None) -> Path:
        """Clone a branch, by default the default branch, into `folder`, and return the folder."""
        branch = branch or self.default_branch
        self.git.git("clone", "--quiet", "--branch", branch, "--", str(self.git.path), str(folder.absolute()))
        return folder

    def grant(self, login: str, role: str = "write") -> None:
        """Give a user a role in the repository: admin, maintain, write, triage or read."""
        self.access[login] = role

    def add_ruleset(self, name: str, *rules: str, branches: str = ".*") -> None:
        """Protect the branches that match a regular expression with `rules`, which are keys of RULES.

        Only the App's pushes are checked against them.
        """
        self.rulesets.append(FakeRuleset(self.hub.new_id(), name, rules, branches))

    def rules(self, branch: str) -> list[tuple[FakeRuleset, str]]:
        """Return each rule that applies to a branch, with its ruleset."""
        rules = []
        for ruleset in self.rulesets:
            if re.fullmatch(ruleset.branches, branch):
                rules += [(ruleset, rule) for rule in ruleset.rules]
        return rules

    @atomic
    def push(
        self,
        branch: str,
        files: Files,
        message: str = "Change files",
        *,
        by: str = MAINTAINER,
        onto: str | None = None,
    ) -> str:
        """Commit files to a branch as a user, send the `push` webhook and return the commit id.

        A new branch starts from the default branch. `onto` gives another parent, as in a force push.
        """
        parent = self.sha(onto) if onto else self.branches.get(branch, self.branches.get(self.default_branch))
        changes = {path: self._file(parent, path, content) for path, content in files.items()}
        tree = self.git.tree_with(parent or self.git.line("mktree"), changes)
        commit = self.git.commit(tree, [parent] if parent else [], message, by, f"{by}@example.com")
        self.move(branch, commit, by)
        return commit

    def tag(self, name: str, revision: str | None = None) -> None:
        """Create a lightweight tag at a revision, by default the default branch."""
        self.git.git("update-ref", f"refs/tags/{name}", self.sha(revision))

    def delete_branch(self, branch: str, *, by: str = MAINTAINER) -> None:
        """Delete a branch and send the `push` webhook, which closes its open pull requests."""
        self.move(branch, NO_COMMIT, by)

    @atomic
    def fork(self, by: str) -> "FakeRepo":
        """Create and return user `by`'s fork, with all branches. The App is not installed on it."""
        fork = FakeRepo(
            self.hub,
            f"{by}/{self.full_name.partition('/')[2]}",
            self.default_branch,
            self.private,
            parent=self,
        )
        fork.git.git("fetch", "--quiet", str(self.git.path), "refs/heads/*:refs/heads/*")
        fork.branches = dict(self.branches)
        return fork

    @atomic
    def delete(self) -> None:
        """Remove the repository from the stand-in and mark it deleted."""
        self.hub.repos.pop(self.full_name.lower()).deleted = True

    @atomic
    def open_issue(
        self, title: str, body: str | None = None, *, by: str | None = MAINTAINER, labels: Iterable[str] = ()
    ) -> FakeIssue:
        """Create an issue, and send its `opened` webhook and a `labeled` one for each label."""
        issue = FakeIssue(self, title, body, by)
        issue.labels = list(labels)
        issue.emit("opened", by)
        for label in issue.labels:
            issue.emit("labeled", by, label={"name": label})
        return issue

    @atomic
    def open_pull(
        self,
        branch: str,
        title: str = "Change files",
        body: str | None = None,
        *,
        by: str = MAINTAINER,
        base: str | None = None,
        fork: "FakeRepo | None" = None,
        draft: bool = False,
        maintainer_can_modify: bool = True,
    ) -> FakePull:
        """Open a pull request from a branch here or in `fork`, and send its webhook.

        Raises a 422 refusal where GitHub would, such as for a duplicate or a branch with no new commits.
        """
        source, base = fork or self, base or self.default_branch
        if branch not in source.branches or base not in self.branches:
            raise invalid("head or base is not a branch")
        if any((p.source, p.branch, p.base, p.state) == (source, branch, base, "open") for p in self.pulls):
            raise invalid(f"A pull request already exists for {source.owner}:{branch}.")
        if not fork and self.is_ancestor(self.branches[branch], self.branches[base]):
            raise invalid(f"No commits between {base} and {branch}")
        if draft and not self.allows_drafts:
            raise invalid("Draft pull requests are not supported in this repository.")
        pull = FakePull(self, title, body, by, source, branch, base)
        pull.draft, pull.maintainer_can_modify = draft, bool(fork) and maintainer_can_modify
        pull.emit("opened", by)
        return pull

    def pulls_from(self, branch: str | None = None) -> list[FakePull]:
        """Return the open pull requests, here or upstream, from this repository's `branch` or any branch."""
        pulls = self.pulls + (self.parent.pulls if self.parent else [])
        return [p for p in pulls if p.state == "open" and p.source is self and branch in (None, p.branch)]

    def thread(self, number: int | str) -> FakeIssue:
        """Return the issue or pull request with this number, or raise a 404 refusal."""
        if int(number) not in self.threads:
            raise not_found()
        return self.threads[int(number)]

    def pull(self, number: int | str) -> FakePull:
        """Return the pull request with this number, or raise a 404 refusal."""
        if isinstance(pull := self.thread(number), FakePull):
            return pull
        raise not_found()

    def _file(self, parent: str | None, path: str, content: str | bytes | File | None) -> File | None:
        """Wrap text or bytes in a File with the path's mode in `parent`. A File or None is unchanged."""
        if content is None or isinstance(content, File):
            return content
        old = self.git.entries(parent).get(path) if parent else None
        data = content.encode() if isinstance(content, str) else content
        return File(mode=old.mode if old else REGULAR, content=data)
