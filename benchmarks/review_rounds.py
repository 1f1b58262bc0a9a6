"""Takes one issue through the whole App with the model in REMEND_MODEL, then plays review rounds.

    python -m benchmarks.review_rounds CLONE COMMIT ISSUE OUT [--remarks FILE]

The rounds are a nit on a test, "handle X too, with a test", a question, and a change after a person's own
commit. Before each, it waits for one more line of JSON on standard input, or in FILE:

    {"text": "Why not None?"}                                  a comment that mentions Remend
    {"text": "Nit: rename it", "path": "a_test.py", "line": 7} a review comment on a line of the diff
    {"text": "...", "commit": {"path": "NEWS", "old": "a", "new": "b"}}    first, the person commits this edit

With no "old", the commit appends "new". OUT gets a folder for the repair and one for each round, with the
comments, commit messages and diffs. The pull request as it stands is in the latest folder's pull.diff.
"""

import argparse
import itertools
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from agents.errors import InputError
from agents.journal import Entry, Run, Step, spent
from benchmarks.clones import clone
from benchmarks.evaluate.trial import TIMEOUT_SECONDS, stored_run
from bot.config.assembly import make_models, make_redactor
from bot.config.logs import configure_logging
from bot.config.remend_yml import PATHS
from bot.demo.github import FakeRepo, StandIn
from bot.demo.github.pulls import FakePull
from bot.demo.harness import Harness, settings_for
from bot.demo.loopback_http import HttpRefusal

ROUNDS = ("nit-on-a-test", "handle-more", "question", "after-a-commit")


class PersonsCommit(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: str
    old: str = ""
    new: str


class ReviewRemark(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str
    path: str | None = None
    line: int = 1
    commit: PersonsCommit | None = None


class Transcript:
    """Saves what each round added to the repository and the run, and prints what it cost."""

    def __init__(self, repo: FakeRepo, out: Path) -> None:
        self.repo, self.out = repo, out
        self.head = repo.sha()
        self.bodies: dict[int, str] = {}
        self.entries: list[Entry] = []
        self.costs: list[int] = []

    def save(self, name: str, run: Run) -> None:
        folder = self.out / f"{len(self.costs)}-{name}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "comments.md").write_text("\n\n".join(self._new_posts()))
        (self.out / "journal.jsonl").write_text("".join(f"{e.model_dump_json()}\n" for e in run.entries))
        for pull in self.repo.pulls:
            log = self.repo.git.git("log", "--reverse", "--stat", "--patch", f"{self.head}..{pull.head}")
            (folder / "commits.txt").write_bytes(log)
            (folder / "round.diff").write_bytes(self.repo.git.diff(self.head, pull.head))
            (folder / "pull.diff").write_text(pull.diff())
            self.head = pull.head
        entries = [entry for entry in run.entries if entry not in self.entries]
        self.entries = run.entries
        self.costs.append(uncached_tokens(run, entries))
        row = (
            f"{folder.name}: {run.ending and run.ending.outcome}, {spent(entries).calls} model calls, "
            f"{self.costs[-1]:,} uncached tokens, {self.costs[-1] / max(self.costs[0], 1):.0%} "
            f"of the first repair's {self.costs[0]:,}"
        )
        print(row, flush=True)
        with (self.out / "tokens.txt").open("a") as table:
            print(row, file=table)

    def _new_posts(self) -> Iterator[str]:
        posts = [post for thread in self.repo.threads.values() for post in (thread, *thread.comments)]
        posts += [post for pull in self.repo.pulls for post in (*pull.reviews, *pull.review_comments)]
        for post in sorted(posts, key=lambda post: post.id):
            if post.body and self.bodies.get(post.id) != post.body:
                edited = ", edited" if post.id in self.bodies else ""
                self.bodies[post.id] = post.body
                kind = type(post).__name__.removeprefix("Fake")
                yield f"======== {kind} by {post.author}{edited}\n\n{post.body}"


def uncached_tokens(run: Run, entries: list[Entry]) -> int:
    """Input and output tokens, less each request's prefix: the whole of the request that it continues."""
    steps = [entry for entry in entries if isinstance(entry, Step) and entry.continues]
    return spent(entries).tokens - sum(run.steps[step.continues].usage.input_tokens for step in steps)


def lines_of(path: Path | None) -> Iterator[str]:
    """The lines of standard input, or of a file as they are appended to it."""
    if path is None:
        yield from sys.stdin
        return
    for number in itertools.count():
        while len(lines := path.read_text().split("\n")[:-1] if path.exists() else []) <= number:
            time.sleep(0.5)
        yield lines[number]


def post_next_remark(github: StandIn, pull: FakePull, lines: Iterator[str]) -> bool:
    """A line that cannot be used is reported and skipped, so that no paid work is lost to a typo."""
    for line in filter(str.strip, lines):
        try:
            remark = ReviewRemark.model_validate_json(line)
            if commit := remark.commit:
                text = pull.read(commit.path) or ""
                if commit.old not in text:
                    raise InputError(f"{commit.path} does not hold {commit.old!r}")
                text = text.replace(commit.old, commit.new, 1) if commit.old else text + commit.new
                pull.repo.push(pull.branch, {commit.path: text}, f"Update {commit.path}")
                github.webhooks.settle()
            if remark.path:
                pull.review(None, [(remark.path, remark.line, remark.text)])
            else:
                pull.comment(f"@remend {remark.text}")
            return True
        except (ValidationError, InputError, HttpRefusal) as error:
            print(f"That remark was not posted. Give another. {error!r}", file=sys.stderr, flush=True)
    return False


def arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clone", type=Path, help="a git directory, which is only read")
    parser.add_argument("commit", help="its id, or a tag")
    parser.add_argument("issue", type=Path, help="its first line is the title")
    parser.add_argument("out", type=Path)
    parser.add_argument("--remarks", type=Path, help="a file to follow, in place of standard input")
    parser.add_argument("--config", type=Path, help="a remend.yml to commit first")
    return parser.parse_args(argv)


def main(argv: list[str] | None = None) -> None:
    args = arguments(argv)
    title, _, body = args.issue.read_text(encoding="utf-8-sig").strip().partition("\n")
    with tempfile.TemporaryDirectory() as scratch, StandIn(Path(scratch, "github")) as github:
        settings = settings_for(github, Path(scratch), log_level="warning")
        make_models(settings)  # Refuses at once if no model is set.
        configure_logging(settings, make_redactor(settings))
        original = clone(args.clone, Path(scratch, "original"))
        with Harness(github, settings) as harness:
            repo = github.import_repo("acme/project", original.path, original.resolve(args.commit))
            if args.config:
                repo.push("main", {PATHS[0]: args.config.read_bytes()}, "Configure Remend")
            transcript, lines = Transcript(repo, args.out), lines_of(args.remarks)
            issue = repo.open_issue(title[:256], body.strip())
            issue.comment("@remend fix this")
            for name in ("repair", *ROUNDS):
                if name in ROUNDS:
                    print(f"Waiting for a remark: {name}", file=sys.stderr, flush=True)
                    if not post_next_remark(github, repo.pulls[0], lines):
                        return
                harness.settle(TIMEOUT_SECONDS)
                transcript.save(name, stored_run(harness, f"{repo.id}#{issue.number}"))
                if not repo.pulls:
                    raise InputError(f"no pull request was opened: see {args.out}/0-repair/comments.md")


if __name__ == "__main__":
    try:
        main()
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
