"""`backport`, and repairs against another branch."""

import pytest

from bot.demo import sample
from bot.demo.model import call, says
from tests.support.world import FIX, GUARDED, RATINGS, calls, live_comments, patch, propose, shown

OLD = "release/2.x"


def released(world, files, **options):
    """The shop, with a release branch that differs by these files."""
    repo = world.shop(**options)
    repo.push(OLD, files)
    repo.push("main", {"README.md": "# Only on main\n"})
    return repo


def message(repo, commit):
    return repo.git.line("log", "-1", "--format=%B", commit)


@pytest.mark.slow
def test_a_forks_open_pull_request_goes_to_two_branches_through_crashes(crashing, model):
    repo = released(crashing, {RATINGS: sample.RENAMED})
    repo.push("1.x", {"VERSION": "1\n"}, onto=f"{OLD}^")
    pull = propose(repo, FIX, by="visitor", fork=True)
    crashing.model.route("backport to", "backport", branch=f"2.x {OLD} 1.x")
    said = crashing.say(pull, f"@remend backport to 2.x, {OLD} and 1.x")

    _, first, second = repo.pulls
    assert said.count("There is no branch 2.x") == 1 and f"Did you mean {OLD}?" in said
    assert [(each.base, each.draft) for each in (first, second)] == [(OLD, False), ("1.x", False)]
    assert "if not scores:" in first.read(RATINGS) and first.read("README.md") == "# Shop\n"
    assert f"Backport of #{pull.number}" in first.body and "fails before the patch and passes" in shown(first)
    assert f"(cherry picked from commit {pull.head})\n\nCo-authored-by: visitor" in message(repo, first.head)
    assert (len(live_comments(pull)), model.requests) == (2, [])
    assert "open already" in crashing.say(pull, f"@remend backport {OLD}")


@pytest.mark.slow
@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_a_merged_pull_request_is_carried_whole_and_alone(world, method):
    repo = released(world, {"VERSION": "2\n"})
    pull = propose(repo, {RATINGS: GUARDED})
    repo.push("topic", FIX, "Add a test")
    repo.push("main", {"shop/later.py": "LATER = 1\n"})
    landed = pull.merge(method)
    repo.delete_branch("topic")
    world.say(pull, f"@remend backport {OLD}")
    backport = repo.pulls[1]
    assert [file["filename"] for file in backport.files()] == list(FIX) and "Verified" in shown(backport)
    text = message(repo, backport.head)
    assert landed in text and text.count("cherry picked") == (2 if method == "rebase" else 1)


@pytest.mark.slow
def test_a_stacked_squash_is_carried_alone_with_its_co_author_and_with_no_model(make_world):
    world = make_world(model=None)
    repo = released(world, {"VERSION": "2\n"})
    repo.push("clashes", {RATINGS: None})
    repo.push("lower", {"shop/feature.py": "NEW = 1\n"}, by="ann")
    repo.push("upper", FIX, "Guard\n\nCo-authored-by: Zoë Li <zoe@example.com>", by="bob", onto="lower")
    lower, upper = repo.open_pull("lower", by="ann"), repo.open_pull("upper", by="bob")
    lower.merge("squash")
    upper.merge("squash")
    said = world.say(upper, f"@remend backport {OLD} clashes")
    _, _, backport = repo.pulls
    assert [file["filename"] for file in backport.files()] == list(FIX) and "Verified" in shown(backport)
    credits = "\n\nCo-authored-by: bob <bob@example.com>\nCo-authored-by: Zoë Li <zoe@example.com>"
    assert message(repo, backport.head).strip().endswith(credits)
    assert f"conflicts with clashes in {', '.join(FIX)}, and no model is set" in said
    assert "set REMEND_MODEL" in world.say(backport, "@remend patch: add a docstring")


def test_a_clean_rebase_needs_no_model_either(make_world):
    world = make_world(model=None)
    repo = world.shop()
    pull = propose(repo, FIX)
    tip = repo.push("main", {"NEWS": "More\n"})
    world.say(pull, "@remend rebase")
    assert repo.is_ancestor(tip, pull.head) and pull.read(RATINGS) == GUARDED


@pytest.mark.slow
def test_a_true_conflict_goes_to_the_model_and_the_result_is_verified(world, model):
    older = sample.RATINGS.replace(
        "round(sum(values) / len(values), 1)", "round(sum(values) / len(values), 1) + 0"
    )
    repo = released(world, {RATINGS: older})
    pull = propose(repo, FIX | {RATINGS: sample.RATINGS.replace(", 1)", ", 1) if values else 0")})
    resolved = older.replace("+ 0", "+ 0 if values else 0")
    model.script("patch", patch(call("write_file", path=RATINGS, content=resolved)))
    world.say(pull, f"@remend backport {OLD}")
    backport = repo.pulls[1]
    assert (backport.read(RATINGS), backport.title) == (resolved, f"Change files ({OLD})")
    assert "Verified" in shown(backport) and "a model resolved a conflict" in shown(backport)


@pytest.mark.slow
def test_a_branch_that_does_not_need_it_gets_no_pull_request(world, model):
    repo = released(world, {RATINGS: sample.RATINGS.replace("/ len(values)", "/ (len(values) or 1)")})
    repo.push("has-it", FIX)
    pull = propose(repo, FIX)
    said = world.say(pull, f"@remend backport {OLD} has-it main")
    for words in (f"already pass on {OLD}", "has-it has all of this change", "itself on main"):
        assert words in said
    assert "Name the branches" in world.say(pull, "@remend backport")
    assert (repo.pulls, model.requests) == ([pull], [])
    world.say(pull, f"@remend backport {OLD} anyway")
    assert repo.pulls[1].base == OLD


@pytest.mark.slow
def test_a_clean_backport_that_fails_there_is_a_draft_and_waits_for_apply_if_so_set(world, model):
    relies = (
        sample.TESTS
        + "\n    def test_none(self):\n        self.assertRaises(ZeroDivisionError, average, [])\n"
    )
    repo = released(world, {"tests/test_ratings.py": relies}, config="mode: propose")
    pull = propose(repo, FIX)
    pull.merge("squash")
    world.model.route("could you", "backport", branch=OLD)  # The router's call is no request for a revision.
    assert "Nothing is pushed yet" in world.say(pull, f"@remend could you take this to {OLD}?")
    world.say(pull, "@remend apply")
    assert repo.pulls[1].draft and "1 broken" in shown(repo.pulls[1]) and not model.requests


@pytest.mark.slow
def test_a_fix_goes_to_the_branch_that_is_named_or_set(world, model):
    model.script("context", sample.LOCATE)
    model.script("patch", says("Here.", sample.GUARD, sample.SUBMIT))
    repo = released(world, {"VERSION": "2\n"}, config="base: develop")
    issue = repo.open_issue(sample.TITLE, sample.BODY)
    world.model.route("release/3.x", "change", branch="release/3.x")
    world.model.route(OLD, "change", branch=OLD)
    world.model.route("Windows", "change", branch="Windows", branch_is_guess=True)
    assert "There is no branch release/3.x" in world.say(issue, "@remend fix this on release/3.x")
    assert "which base in remend.yml names" in world.say(issue, "@remend fix this")
    repo.push("develop", {"VERSION": "3\n"})
    world.say(issue, "@remend fix this on Windows")
    world.say(issue, f"@remend fix this on {OLD}")
    assert [(pull.base, len(pull.commits())) for pull in repo.pulls] == [("develop", 1), (OLD, 1)]
    assert f"@remend backport {OLD}" in world.say(repo.pulls[0], f"@remend fix this on {OLD}")
    assert calls(model)["patch"] == 2
