"""Patches that each add a changelog line and a dependency follow one another with no model."""

import json

import pytest

from bot.demo import sample
from bot.demo.model import call, says
from tests.support.environments import needs
from tests.support.manifests import CHANGELOG, FILES, adding, locked, manifest
from tests.support.world import RATINGS, calls, edit, live, patch

TOP_TEST = sample.NEW_TEST.replace('stars([]), ""', 'stars([9]), "*****"').replace(
    "no_reviews_show_no", "five"
)
REPRODUCE_TOP = says(
    "I test a rating above five.",
    call("write_file", path="tests/test_top.py", content=TOP_TEST),
    call("submit_reproducer", command="python -m unittest tests/test_top.py", summary="Five stars at most."),
)
CAP = edit("int(average(ratings))", "min(int(average(ratings)), 5)")


@pytest.mark.slow
@needs("npm")
def test_the_second_of_two_pull_requests_is_rebased_locked_and_verified_with_no_model(world, model):
    repo = world.shop(FILES)
    model.script("patch", patch(sample.GUARD, *adding("icons", "Allow no ratings.")))
    world.ask(repo)
    model.script("reproducer", REPRODUCE_TOP)
    model.script("patch", patch(CAP, *adding("fonts", "Show five stars at most.")))
    issue = world.ask(repo)
    first, second = repo.pulls
    assert [locked(pull.read("package-lock.json")) for pull in (first, second)] == [["icons"], ["fonts"]]
    model.requests.clear()

    first.merge()
    world.settle()

    assert not model.requests
    assert second.mergeable
    assert repo.git.line("rev-parse", f"{second.head}^@") == repo.sha()
    assert "✅ Verified" in live(issue)
    assert "package-lock.json: taken from the branch" in live(issue)
    assert "were dropped" not in live(issue)
    assert second.read("CHANGELOG.md") == CHANGELOG.replace(
        "- Round.\n", "- Round.\n- Show five stars at most.\n- Allow no ratings.\n"
    )
    assert json.loads(second.read("package.json")) == json.loads(manifest("fonts", "icons"))
    assert locked(second.read("package-lock.json")) == ["fonts", "icons"]
    assert "return 0.0" in second.read(RATINGS)
    run = world.run(issue)
    assert run.evidence_at(run.head).tree == repo.git.tree_of(second.head)


def test_a_lock_file_that_remend_cannot_write_is_the_branchs_and_that_is_said(world, model):
    model.script("patch", patch(sample.GUARD, edit("old", "patch", "flake.lock")))
    repo, issue, pull = world.repaired(files={"flake.lock": "old\n"})
    repo.push("main", {"flake.lock": "branch\n"})
    world.settle()

    assert calls(model) == {}
    assert pull.read("flake.lock") == "branch\n"
    assert "run nix flake lock" in live(issue)
