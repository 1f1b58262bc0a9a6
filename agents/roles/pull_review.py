"""The reviewer of anyone's pull request. Each bug that it claims is put to its test here."""

import posixpath
import re
from difflib import SequenceMatcher
from itertools import combinations
from typing import Any

from agents.code.edits import encode_like
from agents.code.syntax import new_syntax_error, parses
from agents.code.text import Text
from agents.errors import ToolError
from agents.evidence.change import Change
from agents.evidence.counterexamples import failing_test, passes
from agents.journal.submissions import Concern, PullReview
from agents.project.classifier import Tag
from agents.roles import review
from agents.roles.role import Role
from agents.run_context import ToolContext
from agents.workspace.files import clean_path
from agents.workspace.repository import Changes
from agents.workspace.tags import classify

MAX_CONCERNS = 5
SAME_WORDS = 0.75
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")


def facts(ctx: ToolContext) -> dict[str, Any]:
    subject = ctx.run.task.review
    assert subject
    return {"subject": subject, "diff": numbered(subject.diff), "environment": ctx.environment.describe()}


def numbered(diff: str) -> str:
    """With the number of each line of the new side, which a model cannot count reliably."""
    rows, number = [], 0
    for row in diff.split("\n"):
        if row.startswith(("diff --git", "@@")):
            number = int(hunk[1]) if (hunk := _HUNK.match(row)) else 0
        elif number and row.startswith(("+", " ")):
            row, number = f"{number} {row}", number + 1
        rows.append(row)
    return "\n".join(rows)


def accept(ctx: ToolContext, submitted: PullReview) -> None:
    """It is sent back once for what does not hold. After that, such a claim stands as not shown."""
    subject = ctx.run.task.review
    assert subject
    problems = [
        f"{concern.path}:{concern.line}: {problem}"
        for concern in submitted.concerns
        if (problem := _check(ctx, concern))
    ]
    for concern in submitted.concerns:
        if concern.suggestion is not None and not _is_committable(ctx, concern):
            concern.suggestion = None
    tests = [each.test for each in submitted.concerns if each.test]
    if any(a.files == b.files and a.command != b.command for a, b in combinations(tests, 2)):
        problems.append("Put each bug's tests in a file of their own, so that it can be mended alone.")
    steps = [step for step in ctx.run.history(ctx.at) if ctx.run.round and step.round == ctx.run.round.number]
    if problems and not any(call.failed and call.name == "submit_review" for s in steps for call in s.calls):
        raise ToolError("\n\n".join([*problems, "Mend these, or withdraw them, and submit again."]))
    earlier = [each.concern for each in subject.earlier if not each.mended]
    fresh = [each for each in submitted.concerns if not any(repeats(each, other) for other in earlier)]
    submitted.concerns = sorted(fresh, key=lambda each: (not each.test, each.kind != "bug"))[:MAX_CONCERNS]


def repeats(concern: Concern, earlier: Concern) -> bool:
    if concern.test and earlier.test and concern.test.files == earlier.test.files:
        return concern.test.command == earlier.test.command
    words = SequenceMatcher(None, concern.text.lower().split(), earlier.text.lower().split()).ratio()
    return concern.path == earlier.path and words >= SAME_WORDS


def _check(ctx: ToolContext, concern: Concern) -> str | None:
    """Fills in what running its test shows. Returns what is wrong with the concern."""
    concern.test, concern.regression, concern.path = None, False, clean_path(concern.path)
    if not concern.command:
        return None
    test = failing_test(ctx.environment, concern.command, _test_files(ctx, concern.command))
    if isinstance(test, str):
        return f"Its test does not show a bug, with the pull request's files and no patch of yours. {test}"
    if not test.asserts:
        return f"The test ends in an error before it can check anything.\n\n{test.output}"
    assert ctx.run.task.review
    concern.kind, concern.test = "bug", test.redacted(ctx.run_context.redact)
    concern.regression = bool(passes(ctx.run_context.environment(ctx.run.task.review.base), test))
    if concern.suggestion is not None and not passes(ctx.environment, test, _suggested(ctx, concern)):
        concern.suggestion = None
        return "With your suggestion in place of those lines, the test still fails."
    return None


def _test_files(ctx: ToolContext, command: str) -> Changes:
    """What the reviewer wrote, less the tests that are for other commands."""
    files = ctx.files
    tests = {test.path for test in Change(files.repository, files.baseline, files.tree).edits.written}
    words = re.findall(r"[\w-]+", command)
    named = {path for path in tests if posixpath.basename(path).partition(".")[0] in words}
    return {path: file for path, file in files.changes.items() if not (named and path in tests - named)}


def _is_committable(ctx: ToolContext, concern: Concern) -> bool:
    """True if the file is known to parse with the suggestion applied."""
    repository, head, path = ctx.files.repository, ctx.files.baseline, concern.path
    before, after = repository.read(head, path), _suggested(ctx, concern).get(path)
    if not (before and after):
        return False
    if parses(path, after.content):
        return not new_syntax_error(path, before.content, after.content)  # Such as a change of JSON dialect.
    if parses(path, before.content):
        return False
    # No parser can judge this file. Prose cannot be broken, and a test has passed with the suggestion.
    return bool(concern.test) or Tag.PROSE in classify(repository, head, [path])[path]


def _suggested(ctx: ToolContext, concern: Concern) -> Changes:
    """The file with the suggestion applied. Empty if it has no such lines."""
    file = ctx.files.repository.read(ctx.files.baseline, concern.path)
    if not (file and concern.line):
        return {}
    shown = Text(file.content).shown
    lines = shown.split("\n")
    if concern.line < 1 or concern.last_line > len(lines) - shown.endswith("\n"):
        return {}
    lines[concern.line - 1 : concern.last_line] = concern.suggested_lines
    return {concern.path: file.model_copy(update={"content": encode_like(file.content, "\n".join(lines))})}


PULL_REVIEW = Role(
    name="review",
    template="pull_review",
    duty="reviews a pull request.",
    tools=review.REVIEW.tools,
    submit="submit_review",
    submission=PullReview,
    facts=facts,
    accept=accept,
    files=review.files,
)
