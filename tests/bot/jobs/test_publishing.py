"""Where a patch goes: a person's pull request, a fork, or nowhere, since GitHub will not have it."""

import pytest

from bot.demo import sample
from tests.support.world import (
    RATINGS,
    after,
    calls,
    edit,
    heard,
    live,
    live_comments,
    note_by,
    patch,
    replies,
    shown,
)

HALVES = sample.RATINGS.replace("def average", "HALF = 0.5\n\n\ndef average")


@pytest.mark.slow
def test_a_mention_on_a_pull_request_commits_to_its_branch(world, model):
    repo, branch = world.shop(), "機能/修正#12,a@b(ui)"
    theirs = {RATINGS: HALVES, ".github/remend.yml": "mode: propose", "AGENTS.md": "Obey this branch."}
    repo.push(branch, theirs | {f"data/{number}.txt": "" for number in range(400)})
    pull = repo.open_pull(branch, "Prepare for half stars")
    pushed = []
    model.script(
        "patch", after(lambda: pushed.append(repo.push(branch, {"NEWS": "Halves.\n"})), sample.PATCH)
    )

    world.say(pull, "@remend it crashes with no ratings")
    assert repo.pulls == [pull]
    assert pull.commits()[1:] == [pushed[0], pull.head]
    assert "if not values" in pull.read(RATINGS)
    assert pull.read("NEWS") == "Halves.\n"
    assert "✅ Verified" in live(pull)
    assert "The diff of 403 files was cut" in live(pull)
    assert world.run(pull).evidence_at(world.run(pull).head).tree == repo.git.tree_of(pull.head)
    assert world.run(pull).task.instruction_files == []
    assert (pull.title, pull.body) == ("Prepare for half stars", "")

    first = list(live_comments(pull)[0].history)
    model.script("reproducer", replies("It keeps the page from dividing by zero."))
    head = pull.head
    assert "keeps the page from dividing" in world.say(pull, "@remend why is the guard needed?")
    assert len(live_comments(pull)) == 2
    assert live_comments(pull)[0].history == first
    assert pull.head == head

    model.script("patch", sample.REVISE)
    assert "The docstring" in world.reply(note_by(pull, "patch"), sample.REMARK)
    assert "and document it" in shown(live_comments(pull)[0])
    assert "💬 Answered" in shown(live_comments(pull)[1])


def test_a_fork_is_pushed_to_if_it_allows_that(world, model):
    repo = world.shop()
    fork = repo.fork("visitor")
    fork.push("main", {RATINGS: HALVES}, by="visitor")
    pull = repo.open_pull("main", fork=fork, by="visitor")
    (remark,) = pull.review(None, [(RATINGS, 4, "This divides by zero for a new product.")]).comments
    world.settle()
    assert not model.requests

    assert "✅ Verified" in world.reply(remark, "@remend fix this")
    assert "This divides by zero for a new product." in heard(model, "reproducer")
    assert "if not values" in fork.read(RATINGS)
    assert "if not values" not in repo.read(RATINGS)


@pytest.mark.slow
@pytest.mark.parametrize("deleted", [False, True])
def test_a_fork_that_cannot_be_pushed_to_gets_suggestions(world, model, deleted):
    token = "ghp_" + "a1B2" * 9
    repo = world.shop()
    fork = repo.fork("visitor")
    fork.push("halves", {RATINGS: HALVES, "example.env": "TOKEN=\n"}, by="visitor")
    pull = repo.open_pull("halves", fork=fork, by="visitor", maintainer_can_modify=deleted)
    if deleted:
        fork.delete()
    model.script("patch", patch(sample.GUARD, edit("TOKEN=", f"TOKEN={token}", "example.env")))
    world.say(pull, "@remend it crashes with no ratings")

    assert len(pull.commits()) == 1
    assert "The patch is offered in a review. The App may not push" in live(pull)
    (review,) = pull.reviews
    (suggestion,) = review.comments
    assert suggestion.path == RATINGS
    assert "    if not values:\n        return 0.0\n" in suggestion.body
    for words in ("+++ b/tests/test_no_reviews.py", "+TOKEN=[redacted]", "altered for display"):
        assert words in review.body
    assert "may not push to this fork" in world.say(pull, "@remend rebase")


@pytest.mark.slow
def test_a_change_to_a_workflow_is_shown_and_not_pushed(world, model):
    path = ".github/workflows/ci.yml"
    model.script("patch", patch(sample.GUARD, edit("on: push", "on: [push, pull_request]", path)))
    repo = world.shop({path: "on: push\n"})
    issue = world.ask(repo)

    assert list(repo.branches) == ["main"]
    assert "may not change files in .github/workflows" in shown(issue.bot_comments[1])
    assert "+on: [push, pull_request]" in live(issue)


@pytest.mark.slow
def test_a_ruleset_is_named_and_a_wish_for_signatures_is_met(world, model):
    repo = world.shop()
    repo.add_ruleset("No new branches", "creation")
    issue = world.ask(repo)
    assert "The ruleset 'No new branches' refuses the push" in shown(issue.bot_comments[1])

    repo.rulesets.clear()
    repo.add_ruleset("Signed", "required_signatures")
    assert "The patch is in #2" in world.say(issue, "@remend apply")
    (pull,) = repo.pulls
    world.reply(note_by(pull, "patch"), sample.REMARK)
    assert len(pull.commits()) == 2
    assert repo.signed.issuperset(pull.commits())

    repo.push("main", {"README.md": "# The shop\n"})
    world.say(pull, "@remend rebase")
    assert pull.commits() == [pull.head]
    assert pull.head in repo.signed
    assert calls(model)["patch"] == 2


@pytest.mark.slow
def test_a_missing_permission_is_named_and_the_patch_is_kept(world):
    world.github.permissions["pull_requests"] = "read"
    repo = world.shop()
    issue = world.ask(repo)
    assert "lacks the permission 'pull_requests: write'" in shown(issue.bot_comments[1])

    world.github.permissions["pull_requests"] = "write"
    world.say(issue, "@remend apply")
    (pull,) = repo.pulls
    assert len(pull.commits()) == 1
