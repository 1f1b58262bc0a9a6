"""Requests in plain words."""

import pytest

from bot.triggers.commands import addressed_command
from bot.triggers.intent import asks_for_review, is_tentative, named_branches


def command(words):
    return addressed_command(f"@remend {words}", "remend")


@pytest.mark.parametrize(
    ("words", "name", "selectors", "remark"),
    [
        ("review", "review", (), ""),
        ("Could you review this?", "review", (), ""),
        ("hey, would you mind reviewing this PR please", "review", (), ""),
        ("do a code review", "review", (), ""),
        ("re-review", "review", (), ""),
        ("review the error handling", "review", (), "the error handling"),
        ("review this and fix what you find", "review", (), "and fix what you find"),
        ("review: the test is weak", "steer", (), ""),
        ("review-2: look again", "steer", (), ""),
        ("can you reproduce this?", "reproduce", (), "this?"),
        ("reproduce and fix this", "task", (), ""),
        ("reproducer: use a tuple", "steer", (), ""),
        ("backport release/2.x v1.0", "backport", ("release/2.x", "v1.0"), ""),
        ("please backport this to `2.x` and 3.x, it is urgent", "backport", ("2.x", "3.x"), ""),
        ("cherry-pick this fix onto the stable branch.", "backport", ("stable",), ""),
        ("backport 2.x anyway", "backport", ("2.x",), "anyway"),
        ("remember: no new dependencies", "remember", (), "no new dependencies"),
        ("remember that we use tabs", "remember", (), "we use tabs"),
        ("remember to update the changelog", "task", (), ""),
        ("rerun", "rerun", (), ""),
        ("please re-run the failed jobs", "rerun", (), ""),
        ("retry CI, it's flaky", "rerun", (), ""),
        ("run the tests again", "rerun", (), ""),
        ("retry the request when it times out", "task", (), ""),
    ],
)
def test_verbs(words, name, selectors, remark):
    found = command(words)
    assert (found.name, found.selectors, found.remark) == (name, selectors, remark)


@pytest.mark.parametrize(
    "words",
    [
        "could you take a look?",
        "PTAL",
        "what do you think of this change?",
        "is this safe to merge?",
        "check this",
    ],
)
def test_other_words_for_a_review(words):
    assert asks_for_review(words) and not asks_for_review(f"{words} Then rename the helper.")


@pytest.mark.parametrize(
    ("words", "tentative"),
    [
        ("why does this crash?", True),
        ("look into the failing import", True),
        ("I'd like a second opinion", True),
        ("shouldn't this handle None?", True),
        ("fix it, but don't push yet", True),
        ("can you check whether the lock is needed?", True),
        ("", False),
        ("これを直して", False),
        ("could you fix this?", False),
        ("could you simplify the loop?", False),
        ("look into it and fix it", False),
        ("why is it slow? Please fix it.", False),
        ("fix this, and don't change anything else", False),
        ("the average of nothing should be 0", False),
    ],
)
def test_a_request_that_may_want_only_an_answer(words, tentative):
    assert is_tentative(words) == tentative


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("fix this on release/2.x.", {"release/2.x": True}),
        ("fix this in the `legacy` branch, please", {"legacy": True}),
        ("base: legacy", {"legacy": True}),
        ("fix it and open the PR against develop", {"develop": False}),
        ("fix this on 3.12", {"3.12": False}),
        ("fix this in src/app.py", {"src/app.py": False}),
        ("fix this on Windows", {}),
        ("fix this on this branch", {}),
        ("fix this in the else branch", {}),
        ("fix this, it works on main", {}),
    ],
)
def test_branches(words, named):
    assert named_branches(words) == named
