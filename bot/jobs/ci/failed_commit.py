"""A commit whose CI failed: where it is, who asked for its repair, and where to report on it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from agents.evidence.record import name_some
from agents.reports.failed_checks import FailedChecks
from bot import render
from bot.config.remend_yml import Config
from bot.github.errors import FINAL
from bot.github.models import Button
from bot.github.pulls import PinnedPull
from bot.jobs.authorize import AuthorizedComment
from bot.jobs.ci.checks import CommitChecks, Source, read_checks
from bot.jobs.ci.logs import read_failures
from bot.jobs.context import JobContext
from bot.lifecycle import Asker
from bot.store import InboxItem

BRANCH = "ci"
"""Where a pull request has its number in the names of threads and markers, the default branch has this."""
FIX = Button(label="Fix", identifier="fix", description="Repair the failing checks")
APPLY = "apply:"


@dataclass
class NoRepair(Exception):
    """Raised with the reason why no repair is made. Unless a person asked, each `key` is posted once."""

    title: str
    sentence: str
    key: object
    output: str = ""
    final: bool = True  # Later failures of this commit are not looked at.


@dataclass(frozen=True)
class FailedCommit:
    """A commit with failing checks, and the request to repair it.

    As a context manager, it posts the reason of a NoRepair that is raised inside it.
    """

    ctx: JobContext
    item: InboxItem
    sha: str
    config: Config
    pull: PinnedPull | None = None
    by: str = ""  # Who asked for the repair, in `comment` or with the button. Without one, it is automatic.
    comment: AuthorizedComment | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        """Suppress a NoRepair, and post its reason as a comment or on the check run.

        If it is final, the commit is marked as handled.
        """
        if not isinstance(error, NoRepair):
            return False
        with suppress(*FINAL):
            if self.asker:
                key = f"ci:{self.item.key or self.item.id}" if self.by else f"ci:{error.key}"
                self.ctx.comments.reply(self.asker, render.message(error.sentence, error.output), key)
            else:
                self.show(error.title, error.sentence, error.output, [FIX])
        if error.final:
            self.ctx.thread.state.ci.close(self.sha)
        return True

    @property
    def marker(self) -> str:
        """The `external_id` of Remend's check run on this commit."""
        return marker_for(self.pull.number if self.pull else None)

    @property
    def asker(self) -> Asker | None:
        """Where to reply: at the requesting comment, or else on the pull request.

        None for the default branch, which has only its check run.
        """
        if self.comment:
            return self.comment.asker
        return Asker(number=self.pull.number) if self.pull else None

    @property
    def request(self) -> str:
        """The redacted text of the comment that asked for the repair, or "" if there is none."""
        return self.ctx.redact(self.comment.message.command.text) if self.comment else ""

    def checks(self, sha: str = "") -> CommitChecks:
        """Fetch the current state of the checks on this commit, or on `sha`."""
        return read_checks(self.ctx.github, sha or self.sha, self.config, asked=bool(self.by))

    def failing_checks(self) -> CommitChecks:
        """Fetch this commit's checks. Raises NoRepair if none of them is failing."""
        if not (checks := self.checks()).failed:
            sentence = f"No check is failing on `{self.sha[:7]}`."
            if checks.pending:
                sentence += " Some are still running."
            raise NoRepair("Nothing to repair", sentence, "green", final=False)
        return checks

    def read(self, failed: Sequence[Source]) -> FailedChecks:
        """Download and triage the logs and reports of the `failed` checks."""
        return read_failures(self.ctx.github, self.ctx.redact, self.ctx.settings.cache, failed)

    def command(self, words: str) -> str:
        """Format a command for a comment, as `@slug words` in backticks."""
        return f"`@{self.ctx.github.bot.slug} {words}`"

    def fails(self, checks: Iterable[str]) -> str:
        """Return a phrase such as "`lint` and `test` fail on `abc1234`", for the named checks."""
        names = [code(name) for name in sorted(checks)]
        return f"{name_some(names, 3)} {'fails' if len(names) == 1 else 'fail'} on `{self.sha[:7]}`"

    def show(self, title: str, sentence: str, output: str = "", buttons: Sequence[Button] = ()) -> None:
        """Create or update Remend's check run on this commit, with a message and buttons."""
        self.ctx.comments.check(self.sha, self.marker, title, render.message(sentence, output), buttons)


def marker_for(pull: int | None) -> str:
    """Return the `external_id` of Remend's check run for a pull request, or for the default branch.

    A pressed button sends it back.
    """
    return f"ci:{pull or BRANCH}"


def code(name: str) -> str:
    """Format a name as a one-line Markdown code span of at most 100 characters. "" becomes `a check`."""
    one_line = " ".join(name.replace("`", " ").split())
    return f"`{one_line[:100] or 'a check'}`"
