"""Runs the test for each bug that a reviewer claims, and ranks the findings."""

import json
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import combinations

from agents.code.edits import encode_like
from agents.code.file_text import FileText
from agents.code.syntax import new_syntax_error, parses
from agents.evidence.change import Change
from agents.evidence.counterexamples import failing_test, passes_on
from agents.evidence.record import clip
from agents.journal.submissions import Concern, Review
from agents.project.classifier import FileTag
from agents.project.paths import is_test
from agents.reports.runner_output import failures_only
from agents.roles.review_trees import ReviewTrees, stem_of
from agents.workspace.file_tags import classify
from agents.workspace.files import clean_path
from agents.workspace.repository import Changes

MAX_CONCERNS = 5
MAX_CHECKED = 10
MAX_RETRIED_COMMANDS = 2
SAME_WORDS = 0.75


def check_concerns(trees: ReviewTrees, review: Review) -> list[str]:
    """Run the tests of a review's concerns, and keep only the worst new concerns in `review`.

    Unsafe suggestions are removed, and a failing test makes the review reject the patch. A rejection that
    lists no concern may get one from a test that the reviewer ran. Returns what is wrong with the reviewer's
    claims.
    """
    concerns, problems = review.concerns[:MAX_CHECKED], []
    for concern in concerns:
        if problem := _check(trees, concern):
            problems.append(f"{concern.path}:{concern.line}: {problem}")
        if concern.suggestion is not None and not _is_committable(trees, concern):
            concern.suggestion = None
    tests = [each.test for each in concerns if each.test]
    if any(a.files == b.files and a.command != b.command for a, b in combinations(tests, 2)):
        problems.append("Put each bug's tests in a file of their own, so that it can be fixed alone.")
    if not (concerns or review.approves):
        concerns = _from_commands(trees, review.text)
    pull = trees.ctx.run.task.review
    earlier = [each.concern for each in pull.earlier if not each.mended] if pull else []
    fresh = [each for each in concerns if not any(repeats(each, other) for other in earlier)]
    review.concerns = sorted(fresh, key=lambda each: each.rank)[:MAX_CONCERNS]
    if any(each.test for each in review.concerns):
        review.patch_ok = False
    return problems


def repeats(concern: Concern, earlier: Concern) -> bool:
    """Whether a concern duplicates an earlier one: the same test, or similar wording about the same file."""
    if concern.test and earlier.test and concern.test.files == earlier.test.files:
        return concern.test.command == earlier.test.command
    words = SequenceMatcher(None, concern.text.lower().split(), earlier.text.lower().split()).ratio()
    return concern.path == earlier.path and words >= SAME_WORDS


def _check(trees: ReviewTrees, concern: Concern) -> str | None:
    """Run a concern's test, if it has one, and record on the concern whether it shows a bug.

    It is also a regression if the test passes on the old code. A suggestion that does not make the test pass
    is removed. Returns what is wrong with the concern, or None.
    """
    ctx, command = trees.ctx, concern.command
    concern.test, concern.regression, concern.path = None, False, clean_path(concern.path)
    if not command:
        return None
    test = failing_test(ctx.environment, command, trees.drafts_for(command), trees.new)
    if isinstance(test, str):
        return f"Its test does not show a bug in the code under review. {test}"
    if not test.asserts:
        return f"The test ends in an error before it can check anything.\n\n{test.output}"
    concern.kind, concern.test = "bug", test.redacted(ctx.run_context.redact)
    concern.regression = bool(passes_on(ctx.environment, trees.old_with(test.files), command))
    if concern.suggestion is not None:
        fixed = trees.new_with(test.files | _suggested(trees, concern))
        if not passes_on(ctx.environment, fixed, command):
            concern.suggestion = None
            output = clip(failures_only(ctx.environment.results.observe(fixed, command).output))
            return f"With your suggestion in place of those lines, the test still fails.\n\n{output}"
    return None


def _from_commands(trees: ReviewTrees, reasons: str) -> list[Concern]:
    """Build a concern from a failing test that the reviewer wrote and recently ran. Empty if there is none.

    This is for a rejection that lists no concern.
    """
    run, commands = trees.ctx.run, []
    if not trees.drafts.test_paths:
        return []
    for step in run.history(run.tip):
        for call in step.calls:
            if step.agent == "review" and call.name in ("run", "run_on_both"):
                # The running step's calls may be malformed.
                with suppress(ValueError, LookupError, TypeError):
                    commands.append(str(json.loads(call.arguments)["command"]))
    changed = Change(trees.repository, trees.old, trees.new).files
    if not changed:
        return []
    for command in reversed(commands[-MAX_RETRIED_COMMANDS:]):
        concern = Concern(
            path=min(changed, key=is_test), text=reasons.strip() or "A test fails.", command=command
        )
        _check(trees, concern)
        # The command may fail for a test that is not the reviewer's.
        if (test := concern.test) and any(stem_of(path) in test.output for path in test.files):
            return [concern]
    return []


def _is_committable(trees: ReviewTrees, concern: Concern) -> bool:
    """Whether a concern's suggestion is safe to commit: the file still parses with it applied.

    A file that no parser can judge must be prose, or have a test that passed with the suggestion.
    """
    repository, head, path = trees.repository, trees.new, concern.path
    before, after = repository.read(head, path), _suggested(trees, concern).get(path)
    if not (before and after):
        return False
    if parses(path, after.content):
        return not new_syntax_error(path, before.content, after.content)  # Such as a change of JSON dialect.
    if parses(path, before.content):
        return False
    # No parser can judge this file. Prose cannot be broken, and a test has passed with the suggestion.
    return bool(concern.test) or FileTag.PROSE in classify(repository, head, [path])[path]


def _suggested(trees: ReviewTrees, concern: Concern) -> Changes:
    """Return the concern's file with its suggestion applied, by path. Empty if it has no such lines."""
    file = trees.repository.read(trees.new, concern.path)
    if not (file and concern.line):
        return {}
    shown = FileText(file.content).shown
    lines = shown.split("\n")
    if concern.line < 1 or concern.last_line > len(lines) - shown.endswith("\n"):
        return {}
    lines[concern.line - 1 : concern.last_line] = concern.suggested_lines
    return {concern.path: file.model_copy(update={"content": encode_like(file.content, "\n".join(lines))})}
