"""Asks for a review of the change in a working copy."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.code.places import Place
from agents.journal.submissions import Concern
from agents.journal.task import ReviewSubject
from agents.roles.review_diff import review_diff
from bot.config.remend_yml import Config, load_config
from bot.local.baselines import working_commit
from bot.local.caller import Caller
from bot.local.clone import LocalClone
from bot.local.tasks import MAX_PLACES, Draft, new_task
from bot.local.verify import find_change, gather_evidence

MAX_COMMITS = 20


@dataclass(frozen=True)
class ReviewRequest:
    """A request to review the change from the default branch to the working copy, as `verify` finds it."""

    focus: str = ""

    def draft(self, caller: Caller, clone: LocalClone, config: Config) -> Draft:
        """Run the tests on the working copy's change, and build a review task with its diff and evidence."""
        repository = clone.repository
        base, tree = find_change(clone, None, None)
        head = working_commit(clone, tree)
        diff, unread = review_diff(repository, base, base, head)
        subject = ReviewSubject(
            base=base,
            evidence=gather_evidence(caller, clone, load_config(repository, base), base, tree),
            diff=caller.services.redactor(diff),
            unread=list(unread),
            unread_reasons=unread,
        )
        commits = repository.line("log", f"-{MAX_COMMITS}", "--reverse", "--format=%B", f"{base}..{head}")
        paths = repository.changed_paths(base, head)[:MAX_PLACES]
        places = [Place(path=path, reason="the change edits it") for path in paths]
        text = f"Review the change in the working copy\n\n{commits}"
        return Draft(
            new_task(caller, clone, head, text, self.focus, workflow="review", review=subject, places=places)
        )


def describe_bugs(concerns: Sequence[Concern]) -> str:
    """The text of a task to fix a review's bugs: each one's place, description and any failing test.

    Concerns that are not bugs are left out. It is empty if there are no bugs.
    """
    parts = []
    for bug in concerns:
        if bug.kind != "bug":
            continue
        place = f"{bug.path}, line {bug.line}" if bug.line else bug.path
        parts.append(f"In {place}: {bug.text}")
        if bug.test:
            parts.append(f"`{bug.test.command}` fails with this test:\n{bug.test.diff}")
    return "\n\n".join(["A review found these bugs.", *parts]) if parts else ""
