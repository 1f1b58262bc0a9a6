"""Runs the tests that are said to show a task's promised behaviours, instead of trusting the model."""

from agents.evidence.command_results import FAILING, blocker, by_id
from agents.evidence.record import name_some
from agents.journal.promises import first_listed, named_tests, status_of
from agents.journal.submissions import MAX_PROMISES, PromiseCheck, Review, SeenPassing
from agents.roles import handoffs
from agents.roles.review_trees import ReviewTrees


def standing_promises(trees: ReviewTrees) -> list[PromiseCheck]:
    """Return the promises that a review starts from, after running each one's test on this patch.

    They are the earlier review's list if it still applies, or else the reproducer's.
    """
    checks = _earlier_promises(trees) or first_listed(trees.ctx.run, trees.ctx.at)
    for check in checks:
        _run_test(trees, check)
    return checks


def check_promises(trees: ReviewTrees, review: Review) -> list[str]:
    """Merge the reviewer's promise entries into the full list, run their tests, and store it on `review`.

    Returns what is wrong with the reviewer's entries.
    """
    checks, problems = standing_promises(trees), []
    listed = len(checks)
    may_reword = any(not remark.automatic for remark in trees.ctx.run.feedback)
    for said in review.promises[: 2 * MAX_PROMISES]:
        check = PromiseCheck(text=said.text.strip(), test=said.test, command=said.command)
        texts = [each.text for each in checks]
        if check.text in texts:
            checks[texts.index(check.text)] = check
        elif said.number and 1 <= said.number <= listed:
            check.text = check.text if check.text and may_reword else texts[said.number - 1]
            checks[said.number - 1] = check
        elif check.text:
            checks.append(check)
        else:
            problems.append("Give each of `promises` the `number` of a listed one, or a `text`.")
            continue
        if problem := _run_test(trees, check):
            problems.append(f'The promise "{check.text}": {problem}')
    review.promises = checks
    return problems


def _earlier_promises(trees: ReviewTrees) -> list[PromiseCheck]:
    """Return the last review's promises. Empty if there is none or the reproducer's list has changed."""
    run, at = trees.ctx.run, trees.ctx.at
    earlier = handoffs.earlier_review(run, at)
    if not earlier or first_listed(run, earlier.id) != first_listed(run, at):
        return []
    return Review.model_validate(earlier.submission).promises


def _run_test(trees: ReviewTrees, check: PromiseCheck) -> str | None:
    """Run the test that a promise names, and record in `check.seen` if it passes.

    Nothing runs if it names none, or the evidence shows it passing already. Returns a problem for the
    reviewer to correct, such as a failing or missing test, or None.
    """
    check.seen = None
    if not check.test or status_of(check, trees.evidence).tests:
        return None
    if not (command := check.command or trees.evidence.command):
        return "Give the `command` that runs its test."
    drafts = trees.drafts_for(command) if check.command else {}
    result = trees.ctx.environment.results.observe(trees.new_with(drafts), command)
    if blocker(result) or result.cases is None:
        return None  # No test is reported by name here, and another try would not change that.
    cases = by_id(result)
    named = [cases[name] for name in named_tests(check.test, cases)]
    if failing := [case.id for case in named if case.status in FAILING]:
        return f"{name_some(failing)} fails. If the code is wrong, that is a concern."
    if not (passed := [case for case in named if case.status == "passed"]):
        return (
            f"`{command}` passed no test called {check.test}. It reported: {name_some(cases, 10) or 'none'}."
        )
    in_patch = not any(case.file in drafts if case.file else drafts for case in passed)
    tests = [trees.ctx.run_context.redact(case.id) for case in passed]
    check.seen = SeenPassing(tests=tests, tree=trees.repository.tree_of(trees.new), in_patch=in_patch)
    return None
