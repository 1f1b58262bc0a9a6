"""A patch follows the code: during a run, when the base puts it in conflict, and on `rebase`."""

import threading

import pytest

from bot.demo import sample
from bot.demo.model import call, says
from bot.jobs.context import MAX_ATTEMPTS
from tests.support.world import (
    RATINGS,
    after,
    calls,
    edit,
    heard,
    live,
    note_by,
    passes,
    patch,
    shown,
)

FULL_RUN = {"reproducer": 1, "context": 2, "patch": 1, "review": 1}
RIVAL = sample.RATINGS.replace("(values):\n", "(values):\n    values = [v for v in values if v]\n")
"""A line just where the guard goes. Only someone who understands both can put them in order."""
BOTH = RIVAL.replace("if v]\n", "if v]\n    if not values:\n        return 0.0\n")
RESOLVE = patch(call("write_file", path=RATINGS, content=BOTH))


def parents(repo, commit):
    return repo.git.line("rev-parse", f"{commit}^@").split()


@pytest.mark.slow
def test_a_rename_on_the_base_during_the_run_costs_no_model_call(store_settings, make_world, model, tmp_path):
    world = make_world(**store_settings)
    repo = world.shop()
    model.script("review", after(lambda: repo.push("main", {RATINGS: sample.RENAMED}), sample.APPROVE))
    issue = world.ask(repo)

    (pull,) = repo.pulls
    assert calls(model) == FULL_RUN
    assert parents(repo, pull.head) == [repo.sha()]
    assert "    if not scores:\n" in pull.read(RATINGS)
    assert passes(repo.checkout(tmp_path / "clone", pull.branch))
    for text in (live(issue), shown(pull)):
        assert "✅ Verified" in text
        assert "shop/ratings.py: syntax-tree merge, following a rename" in text
    run = world.run(issue)
    assert run.evidence_at(run.head).tree == repo.git.tree_of(pull.head)


@pytest.mark.slow
def test_a_burst_of_pushes_that_ends_in_conflict_is_one_true_rebase(make_world, model):
    world = make_world(push_wait=0.5)
    repo, issue, pull = world.repaired()
    head = pull.head
    repo.push("main", {"README.md": "# The shop\n"})
    world.settle()
    assert pull.head == head

    with world.github.lock:
        repo.push("main", {RATINGS: sample.RATINGS.replace("values", "marks")})
        repo.push("main", {RATINGS: sample.RENAMED})
        assert not pull.mergeable
    world.settle()
    assert pull.mergeable
    assert parents(repo, pull.head) == [repo.sha()]
    assert not model.requests
    assert [step for step in world.run(issue).steps if "rebase" in step] == ["rebase-1"]
    assert "✅ Verified" in live(issue)
    assert "following a rename" in live(issue)

    # The note is older than the rebase, and its agent still works on the files as they stand.
    assert "✅ Verified" in world.reply(note_by(pull, "patch"), sample.REMARK)
    assert "for an empty list" in pull.read(RATINGS)
    assert "values" not in pull.read(RATINGS)
    assert calls(model) == {"patch": 1, "review": 1}


@pytest.mark.slow
def test_an_approved_pull_request_waits_to_be_asked_and_a_persons_commit_stays(world, model):
    repo, issue, pull = world.repaired()
    assert "already up to date with main" in world.say(pull, "@remend rebase")
    theirs = repo.push(pull.branch, {"NEWS": "No crash.\n"})
    pull.approve()
    repo.push("main", {RATINGS: sample.RENAMED})
    world.settle()
    assert pull.head == theirs
    assert "Remend leaves it, since it has been approved" in shown(pull.bot_comments[-1])
    assert "Conflicts with main" in live(issue)

    answer = world.say(pull, "@remend rebase")
    for words in ("✅ Verified", pull.head[:7], "following a rename", "No model calls"):
        assert words in answer
    assert parents(repo, pull.head) == [theirs, repo.sha()]
    assert pull.read("NEWS") == "No crash.\n"
    assert pull.mergeable
    assert "conflict" not in live(issue).lower()


@pytest.mark.slow
def test_a_branch_is_not_forced_against_a_rule_or_over_an_amended_commit(world):
    repo, _, pull = world.repaired()
    tree, start, bot = repo.git.tree_of(pull.head), repo.sha(), world.github.bot
    ours = pull.head
    people = {"GIT_AUTHOR_NAME": bot, "GIT_COMMITTER_NAME": "maintainer", "EMAIL": "maintainer@example.com"}
    amended = repo.git.line("commit-tree", tree, "-p", start, "-m", "Say it better", env=people)
    repo.move(pull.branch, amended, "maintainer")
    repo.push("main", {"README.md": "# The shop\n"})
    world.say(pull, "@remend rebase")
    assert parents(repo, pull.head) == [amended, repo.sha()]

    repo.move(pull.branch, ours, "maintainer")
    repo.add_ruleset("Keep history", "non_fast_forward")
    assert "✅ Verified" in world.say(pull, "@remend rebase")
    assert parents(repo, pull.head) == [ours, repo.sha()]


@pytest.mark.slow
def test_a_true_conflict_goes_to_the_patch_agent_and_that_is_said(world, model):
    repo, issue, pull = world.repaired()
    model.script("patch", RESOLVE)
    repo.push("main", {RATINGS: RIVAL})
    world.settle()

    assert calls(model) == {"patch": 1, "review": 1}
    assert "<<<<<<<" in heard(model, "patch")
    assert pull.read(RATINGS) == BOTH
    assert parents(repo, pull.head) == [repo.sha()]
    (notice,) = pull.bot_comments
    for text in (live(issue), shown(pull), shown(notice)):
        assert "a model resolved a conflict" in text


@pytest.mark.slow
def test_a_released_patch_that_meets_a_conflict_is_proposed_again(world, model):
    repo = world.shop(config="mode: propose")
    issue = world.ask(repo)
    model.script("patch", RESOLVE)
    repo.push("main", {RATINGS: RIVAL})

    answer = world.say(issue, "@remend apply")
    assert "Nothing is pushed yet" in answer
    assert "a model resolved a conflict" in answer
    assert not repo.pulls


@pytest.mark.slow
def test_rebases_that_nobody_asked_for_are_limited(world, model):
    repo, issue, pull = world.repaired()
    model.script("patch", says("I cannot.", call("reply", text="Which of the two comes first?")))
    for number in range(MAX_ATTEMPTS + 2):
        repo.push("main", {RATINGS: RIVAL, "README.md": f"# Shop {number}\n"})
        world.settle()
    assert calls(model) == {"patch": MAX_ATTEMPTS}
    assert len(pull.bot_comments) == MAX_ATTEMPTS + 1
    assert "Remend leaves it, since it has made 3 attempts" in shown(pull.bot_comments[-1])

    model.script("patch", RESOLVE)
    assert "✅ Verified" in world.say(pull, "@remend the filter comes first")
    assert pull.read(RATINGS) == BOTH
    assert pull.mergeable
    assert world.state(issue).attempts == 0


@pytest.mark.slow
def test_rebase_on_a_persons_pull_request_is_a_merge_commit(world, model):
    repo = world.shop()
    theirs = repo.push(
        "guard", {RATINGS: sample.RATINGS.replace("(values):\n", "(values):\n    assert values\n")}
    )
    pull = repo.open_pull("guard")
    repo.push("main", {RATINGS: sample.RENAMED})
    world.settle()
    assert not pull.mergeable

    answer = world.say(pull, "@remend rebase")
    assert "Checked" in answer
    assert "following a rename" in answer
    assert parents(repo, pull.head) == [theirs, repo.sha()]
    assert "assert scores" in pull.read(RATINGS)

    repo.push("main", {RATINGS: pull.read(RATINGS), "README.md": "# The shop\n"})
    assert "Nothing would be left of this pull request" in world.say(pull, "@remend rebase")
    assert not model.requests


@pytest.mark.slow
def test_a_rebase_that_breaks_a_test_is_held(world, model):
    repo, _, pull = world.repaired(config="self_fixes: 0")
    head = pull.head
    expects_error = "\n    def test_none(self):\n        self.assertRaises(ZeroDivisionError, average, [])\n"
    repo.push("main", {"tests/test_ratings.py": sample.TESTS + expects_error})

    answer = world.say(pull, "@remend rebase")
    assert "held back" in answer
    assert "test_none" in answer
    assert pull.head == head


@pytest.mark.slow
def test_a_push_that_loses_a_race_is_merged_and_tried_again(world, model):
    repo, _, pull = world.repaired()
    first, theirs = threading.Lock(), []

    def race(line):
        if line.endswith("git-receive-pack") and first.acquire(blocking=False):
            theirs.append(repo.push(pull.branch, {RATINGS: pull.read(RATINGS).replace("values", "scores")}))

    world.github.faults.before_write = race
    model.script("patch", patch(edit("if not values:", "if len(values) == 0:")))
    answer = world.reply(note_by(pull, "patch"), "Compare the length.")

    assert answer.count("✅ Verified") == 1
    assert parents(repo, pull.head) == theirs
    assert "if len(scores) == 0:" in pull.read(RATINGS)
    assert calls(model) == {"patch": 1, "review": 1}


@pytest.mark.slow
def test_in_propose_mode_a_clean_rebase_is_pushed_and_a_models_resolution_waits(world, model):
    repo = world.shop(config="mode: propose")
    world.say(world.ask(repo), "@remend apply")
    (pull,) = repo.pulls
    repo.push("main", {RATINGS: sample.RENAMED})
    world.settle()
    assert parents(repo, head := pull.head) == [repo.sha()]

    both = BOTH.replace("values", "scores")
    model.script("patch", patch(call("write_file", path=RATINGS, content=both)))
    repo.push("main", {RATINGS: RIVAL.replace("values", "scores")})
    world.settle()
    assert pull.head == head
    assert "Nothing is pushed yet" in shown(pull.bot_comments[-1])

    world.say(pull, "@remend apply")
    assert (pull.read(RATINGS), parents(repo, pull.head)) == (both, [repo.sha()])


@pytest.mark.slow
def test_a_revision_that_waits_for_apply_outlasts_a_rebase(world, model):
    repo = world.shop(config="mode: propose")
    world.say(world.ask(repo), "@remend apply")
    (pull,) = repo.pulls
    assert "Nothing is pushed yet" in world.say(pull, f"@remend patch: {sample.REMARK}")
    repo.push("main", {"README.md": "# The shop\n"})

    assert "Nothing is pushed yet" in world.say(pull, "@remend rebase")
    assert parents(repo, pull.head) == [repo.sha()]
    assert "for an empty list" not in pull.read(RATINGS)
    world.say(pull, "@remend apply")
    assert "for an empty list" in pull.read(RATINGS)
    assert pull.read("README.md") == "# The shop\n"
    assert calls(model)["patch"] == 2


@pytest.mark.slow
def test_a_remark_that_follows_rebase_is_kept(world, model):
    repo, _, pull = world.repaired()
    base = repo.push("main", {"README.md": "# The shop\n"})
    world.say(pull, "@remend rebase, and add a docstring")

    assert "add a docstring" in heard(model, "patch")
    assert "for an empty list" in pull.read(RATINGS)
    assert repo.is_ancestor(base, pull.head)


def test_a_fork_is_not_rebased_across_a_changed_workflow_and_is_told_what_to_do(world):
    repo = world.shop()
    fork = repo.fork("visitor")
    head = fork.push("news", {"NEWS.md": "Half stars.\n"}, by="visitor")
    pull = repo.open_pull("news", by="visitor", fork=fork)
    repo.push("main", {".github/workflows/ci.yml": "on: push\n"})

    answer = world.say(pull, "@remend rebase")
    assert "has changed a workflow since this pull request began" in answer
    assert "press Update branch" in answer
    assert pull.head == head
