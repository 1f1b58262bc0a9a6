"""A repository is renamed or transferred, or has branches and rules that are in Remend's way."""

import os

import pytest

from bot.demo import sample
from tests.support.world import RATINGS, after, calls, live, note_by


@pytest.mark.slow
@pytest.mark.parametrize("name", ["acme/store", "globex/shop"])
def test_a_renamed_or_transferred_repository_keeps_its_threads(world, model, name):
    repo, issue, pull = world.repaired()
    repo.rename(name)
    world.github.create_repo("acme/shop", {"README.md": "Another project takes the old name.\n"})

    assert "There is a patch already" in world.say(issue, "@remend")
    assert "The docstring" in world.reply(note_by(pull, "patch"), sample.REMARK)
    assert repo.pulls == [pull]
    assert "for an empty list" in pull.read(RATINGS)
    assert calls(model) == {"patch": 1, "review": 1}


def test_the_repository_and_its_default_branch_are_renamed_during_a_run(world, model):
    repo = world.shop()

    def rename():
        repo.rename_branch("main", "trunk")
        repo.rename("acme/store")

    model.script("review", after(rename, sample.APPROVE))
    issue = world.ask(repo)

    (pull,) = repo.pulls
    assert pull.base == "trunk"
    assert "✅ Verified" in live(issue)


@pytest.mark.slow
def test_a_branch_named_remend_is_not_in_the_way(world):
    repo = world.shop()
    repo.push("remend", {"NEWS": "We try Remend.\n"})
    world.ask(repo)
    assert repo.pulls[0].branch.startswith("remend-1-")


@pytest.mark.slow
def test_a_rule_on_branch_names_is_met_with_a_prefix(world, model):
    repo = world.shop()
    repo.add_ruleset("Branch names", "creation", branches="(?!fix/).*")
    issue = world.ask(repo)
    assert "set branch_prefix in remend.yml" in live(issue)

    model.requests.clear()
    repo.push("main", {".github/remend.yml": "branch_prefix: fix/"})
    assert "The patch is in #2" in world.say(issue, "@remend apply")
    assert repo.pulls[0].branch.startswith("fix/1-")
    assert not model.requests


@pytest.mark.slow
def test_a_file_whose_name_is_not_utf_8_is_verified_and_kept(world):
    repo, _, pull = world.repaired()
    name = os.fsdecode(b"shop/caf\xe9.py")
    repo.push(pull.branch, {name: "import undeclared\n"})  # The warning for this names the file.
    assert "shop/caf" in world.say(pull, "@remend verify")
    assert "Verified" in world.say(pull, f"@remend patch: {sample.REMARK}")
    assert pull.read(name) and "for an empty list" in pull.read("shop/ratings.py")
    assert any(name in (step.changes or ()) for step in world.run(pull).steps.values())
