"""`verify` and `accept` on pull requests."""

import pytest

from bot.demo import sample
from tests.support.world import FIX, RATINGS, edit, live, patch, propose, shown

TESTS = "tests/test_ratings.py"
WEAKENED = FIX | {TESTS: sample.TESTS.partition("\n    def test_stars")[0]}


def conclusions(repo):
    return [check.result.conclusion for check in repo.ci.bot_checks]


def test_a_forks_fix_is_verified_with_no_model_and_no_push(world):
    repo = world.shop()
    pull = propose(repo, FIX, by="visitor", fork=True)
    head = pull.head
    said = world.say(pull, "@remend verify")
    (check,) = repo.ci.bot_checks
    assert "Verified" in said and "test_no_reviews_show_no_stars" in said
    assert (check.name, check.sha, check.result.conclusion) == ("Remend verify", head, "success")
    assert (pull.head, world.model.requests) == (head, [])


def test_warnings_are_annotations_once_and_a_new_verdict_replaces_the_comment(world):
    repo = world.shop({RATINGS: sample.RENAMED})
    pull = propose(repo, sample.SHORT_CUT)
    world.github.faults.fail("PATCH .*check-runs", applied=True)
    world.say(pull, "@remend verify")
    (check,) = repo.ci.bot_checks
    assert check.result.annotations == [(RATINGS, 2, "The code singles out 4.25, a value of the test's own.")]
    repo.push("topic", {RATINGS: sample.RENAMED})
    world.say(pull, "@remend verify")
    (comment,) = pull.bot_comments
    assert conclusions(repo) == ["success", "failure"] and "These new tests fail" in shown(comment)


def test_always_verifies_a_writers_pushes_and_runs_nothing_of_a_strangers(world):
    repo = world.shop(config="verify: always")
    strange, pull = propose(repo, FIX, by="visitor", fork=True), propose(repo, FIX)
    world.settle()
    repo.push("topic", {RATINGS: "def broken(:"})
    world.settle()
    assert conclusions(repo) == ["success", "failure"]
    assert (len(pull.bot_comments), strange.bot_comments) == (1, [])


@pytest.mark.slow
def test_accept_holds_for_the_commit_that_was_shown(world):
    repo = world.shop()
    pull = propose(repo, WEAKENED)
    assert "@remend accept" in world.say(pull, "@remend verify")
    world.say(pull, "@remend accept", by="visitor")
    repo.push("topic", {"README.md": "# A shop\n"})
    assert "nothing was accepted" in world.say(pull, "@remend accept")
    for command in ("verify", "accept", "verify"):
        world.say(pull, f"@remend {command}")
    assert conclusions(repo) == ["failure", "failure", "success", "success"]
    assert "accepted by maintainer" in shown(pull.bot_comments[0])


def test_accept_makes_remends_draft_ready_with_no_model_call(world):
    world.model.script("patch", patch(sample.GUARD, edit('stars([3, 4]), "***"', "1, 1", TESTS)))
    _, issue, pull = world.repaired(config="self_fixes: 0")
    assert pull.draft and "@remend accept" in live(issue)
    world.say(pull, "@remend accept")
    assert "Verified" in live(issue) and (pull.draft, world.model.requests) == (False, [])


@pytest.mark.parametrize(
    ("command", "answer"), [("verify", "no pull request here to verify"), ("accept", "nothing to accept")]
)
def test_on_an_issue_there_is_nothing_to_do(world, command, answer):
    assert answer in world.say(world.shop().open_issue("A question"), f"@remend {command}")


def test_the_check_is_not_left_running_when_there_is_no_verdict(world):
    repo = world.shop()
    assert "changes nothing" in world.say(propose(repo, {}), "@remend verify")
    assert conclusions(repo) == ["neutral"]
