"""The behaviours that a task promises, each with the tests that were seen to pass for it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from agents.evidence.record import Evidence
from agents.journal.run import Run
from agents.journal.submissions import PromiseCheck, Reproduction


@dataclass(frozen=True)
class PromiseStatus:
    """A behaviour that the task asks for, with the passing tests that show it."""

    text: str
    tests: list[str]
    """Empty if it is not tested."""
    in_patch: bool = True
    before_move: bool = False
    """The tests passed on the patch before it was merged onto newer code."""


def promises_at(run: Run, step: str | None, evidence: Evidence) -> list[PromiseStatus]:
    """Return the task's promised behaviours at a step, each with the tests that passed for it.

    The list comes from the patch's review if that has one, or else from `first_listed`.
    """
    review = run.review_at(step)
    checks = review.promises if review and review.promises else first_listed(run, step)
    return [status_of(check, evidence) for check in checks]


def first_listed(run: Run, step: str | None) -> list[PromiseCheck]:
    """Return the behaviours that the task promises, as the reproducer listed them by step `step`.

    If it listed none, resolving the issue is the single promise. The list is then empty for a review, pull
    request, CI, findings or backport task.
    """
    task, reproduction = run.task, run.submitted(Reproduction, "reproducer", step)
    if reproduction and reproduction.promises:
        return [PromiseCheck(text=each.text, test=each.test) for each in reproduction.promises]
    if task.review or task.diff or task.check or task.findings or task.backport:
        return []  # Its text is no issue, and says little of what was asked.
    title = task.text.strip().partition("\n")[0]  # It often states the bug, so it cannot stand alone.
    return [PromiseCheck(text=f"What “{title}” asks for", is_whole_task=True)]


def status_of(check: PromiseCheck, evidence: Evidence) -> PromiseStatus:
    """Pair a promise with the tests that were seen to pass for it, which may be none.

    The test that the promise names counts if it passed in the evidence or in Remend's own run of it. A
    promise that is the whole task gets the evidence's tests, if they reproduced the bug.
    """
    if check.is_whole_task and evidence.reproduced:
        return PromiseStatus(check.text, evidence.tests or [evidence.command or ""])
    name = check.test or ""
    if proven := named_tests(name, evidence.tests):
        return PromiseStatus(check.text, _cut_after(name, proven))
    if seen := check.seen:
        tests = _cut_after(name, seen.tests)
        return PromiseStatus(check.text, tests, seen.in_patch, before_move=seen.tree != evidence.tree)
    return PromiseStatus(check.text, [])


def named_tests(name: str, ids: Iterable[str]) -> list[str]:
    """Return the test ids that contain `name` as whole words, such as each case of a parametrized test."""
    wanted = _words(name)
    return [each for each in ids if wanted.strip() and wanted in _words(each)]


def _cut_after(name: str, ids: list[str]) -> list[str]:
    """Cut each test id where `name` ends, and drop the repeats.

    A promise that names a whole test then cites that test, and not one of its cases, which may be about
    something else. An id with no further word stays whole, and so keeps a closing bracket.
    """
    words = r"\W+".join(re.findall(r"\w+", name))
    up_to_name = re.compile(rf".*?\b{words}(?=\W+\w)", re.DOTALL)
    cut = []
    for each in ids:
        match = None if _words(each).endswith(_words(name)) else up_to_name.match(each)
        cut.append(match[0] if match else each)
    return list(dict.fromkeys(cut))


def _words(text: str) -> str:
    """Reduce text to its words, each between spaces, since test runners use different separators in ids."""
    return " " + " ".join(re.findall(r"\w+", text)) + " "
