"""Hands the failing tests that `reproduce` or `review` wrote to the repair that follows."""

from collections.abc import Sequence

from agents.evidence.record import FailingTest
from agents.journal import Ending, Run
from agents.journal.submissions import Concern, Review
from agents.journal.task import GivenTest
from bot.github import Clone
from merge import merge_trees


def from_reproduction(clone: Clone, run: Run, baseline: str) -> GivenTest | None:
    """Return a reproduction run's latest failing test, merged onto `baseline`.

    None if it wrote no test, or if the merge conflicts.
    """
    ending = next((each for each in reversed(run.all(Ending)) if each.test), None)
    if not (ending and ending.test and ending.step):
        return None
    return _merge_tests(clone, [ending.test], baseline, run.steps[ending.step].submission or {})


def from_concerns(clone: Clone, concerns: Sequence[Concern], baseline: str) -> GivenTest | None:
    """Return the failing tests of a review's concerns as one test, merged onto `baseline`.

    None if they have no test, or if the merge conflicts.
    """
    shown = [(each.test, each.text) for each in concerns if each.test]
    summary = " ".join(text for _, text in shown)
    return _merge_tests(clone, [test for test, _ in shown], baseline, {"summary": summary}) if shown else None


def concerns_at(run: Run, step: str | None) -> list[Concern]:
    """Return the concerns that a review run submitted at `step`, or [] if it submitted nothing there."""
    submission = run.steps[step].submission if step in run.steps else None
    return Review.model_validate(submission).concerns if submission else []


def _merge_tests(
    clone: Clone, tests: Sequence[FailingTest], baseline: str, submission: dict[str, object]
) -> GivenTest | None:
    """Merge the tests' files onto `baseline`, and join their commands into one test.

    Returns None after a conflict, and the reproducer then writes its own.
    """
    repository, tree = clone.repository, baseline
    for test in tests:
        old = clone.fetch_commit(test.baseline)
        merged = merge_trees(repository.path, old, repository.tree_with(old, test.files), tree)
        if not merged.clean:
            return None
        tree = merged.tree
    commands = list(dict.fromkeys(test.command for test in tests))
    command = " && ".join(f"({each})" for each in commands) if len(commands) > 1 else commands[0]
    files = repository.changes(baseline, tree)
    return GivenTest(
        command=command, files=files, submission=submission | {"command": command, "answers": []}
    )
