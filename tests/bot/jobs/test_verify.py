"""`verify` and `accept` on pull requests."""

import json

import httpx
import pytest

from bot.demo import sample
from bot.demo.model import call, says
from bot.jobs import verify_runs
from bot.monitoring.run_summaries import RunSummary
from bot.workers import pool
from tests.support.crashes import Reaper
from tests.support.world import FIX, RATINGS, calls, edit, live, patch, propose, shown

TESTS = "tests/test_ratings.py"
WEAKENED = FIX | {TESTS: sample.TESTS.partition("\n    def test_stars")[0]}


def conclusions(repo):
    return [check.result.conclusion for check in repo.ci.bot_checks]


def listed(world):
    """The list of runs, oldest first."""
    rows = world.server.store.dashboard.list_rows("", "", 0, 100)
    return [RunSummary.model_validate_json(row) for row in reversed(rows)]


def retarget(pull, base):
    changes, pull.base = {"base": {"ref": {"from": pull.base}}}, base
    pull.emit("edited", "maintainer", changes=changes)


def stacked(repo, lower, upper):
    """A pull request with the files `upper`, against a branch that has the files `lower`."""
    repo.move("topic", repo.push("lower", lower), "maintainer")
    repo.push("topic", upper)
    return repo.open_pull("topic", base="lower")


def when_the_check_starts(world, action):
    """Do something once, just after a check run has been created."""
    waiting = [action]

    def after_write(line):
        if line.startswith("POST") and line.endswith("check-runs") and waiting:
            waiting.pop()()

    world.github.faults.after_write = after_write


def test_a_forks_fix_is_verified_with_no_model_and_no_push(world):
    repo = world.shop()
    pull = propose(repo, FIX, by="visitor", fork=True)
    head = pull.head
    said = world.say(pull, "@remend verify")
    (check,) = repo.ci.bot_checks
    assert "Verified" in said and "test_no_reviews_show_no_stars" in said
    assert (check.name, check.sha, check.result.conclusion) == ("Remend verify", head, "success")
    assert (pull.head, world.model.requests) == (head, [])
    (row,) = listed(world)
    assert (row.outcome, row.cost_usd, row.github.pull, row.github.state) == (
        "verified",
        0,
        pull.number,
        "idle",
    )
    token = json.loads(world.server.store.journal(row.run)[0])["token"]
    page = httpx.get(f"{world.server.url}/runs/{row.run}", params={"token": token})
    assert "Verified" in page.text and "test_no_reviews_show_no_stars" in page.text


@pytest.mark.slow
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


@pytest.mark.slow
def test_always_verifies_a_writers_pushes_and_runs_nothing_of_a_strangers(world):
    repo = world.shop(config="verify: always")
    strange, pull = propose(repo, FIX, by="visitor", fork=True), propose(repo, FIX)
    world.settle()
    repo.push("topic", {RATINGS: "def broken(:"})
    world.settle()
    assert conclusions(repo) == ["success", "failure"]
    assert (len(pull.bot_comments), strange.bot_comments) == (1, [])
    assert [row.outcome for row in listed(world)] == ["verified", "unverified"]
    assert world.state(pull).runs == []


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


@pytest.mark.slow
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
    assert conclusions(repo) == ["failure"]
    assert "Push a change" in repo.ci.bot_checks[0].output["summary"]


@pytest.mark.slow
def test_tests_that_cannot_run_fail_the_check_and_the_pull_request_cannot_configure_them(world):
    repo = world.shop(config="setup: 'false'")
    said = world.say(propose(repo, {**FIX, ".github/remend.yml": "test: 'true'"}), "@remend verify")
    assert conclusions(repo) == ["failure"]
    assert (
        "on the default branch" in said and "on the default branch" in repo.ci.bot_checks[0].output["summary"]
    )


@pytest.mark.slow
def test_a_review_does_not_reuse_the_verdict_for_another_base(world):
    pull = stacked(world.shop(), FIX, {"README.md": "# A shop\n"})
    assert "Checked" in world.say(pull, "@remend verify")
    retarget(pull, "main")
    world.model.script(
        "review", says("Fine.", call("submit_review", patch_ok=True, test_ok=True, reasons=""))
    )
    world.say(pull, "@remend review")
    assert world.run(pull).task.review.evidence.outcome == "verified"


@pytest.mark.slow
def test_an_acceptance_does_not_cover_what_another_base_weakens(world):
    two_tests = sample.TESTS + "\n    def test_three(self):\n        self.assertEqual(stars([3]), '***')\n"
    repo = world.shop({TESTS: two_tests}, config="verify: always")
    pull = stacked(repo, {TESTS: sample.TESTS}, WEAKENED)
    world.settle()
    world.say(pull, "@remend accept")
    retarget(pull, "main")
    world.settle()
    assert conclusions(repo) == ["failure", "success", "failure"]
    pull.base = "lower"  # No event tells of this.
    assert "nothing was accepted" in world.say(pull, "@remend accept")


@pytest.mark.parametrize(("meanwhile", "conclusion"), [("push", "success"), ("merge", "cancelled")])
def test_the_check_of_a_killed_worker_is_completed(make_world, monkeypatch, meanwhile, conclusion):
    monkeypatch.setattr(pool, "back_off", lambda failures: 0)
    reaper, world = Reaper(monkeypatch, "never"), make_world()
    repo = world.shop()
    pull = propose(repo, FIX)
    head = pull.head

    def kill():
        pull.merge() if meanwhile == "merge" else repo.push("topic", {RATINGS: "def broken(:"})
        world.github.webhooks.settle()
        reaper.strike("killed")

    when_the_check_starts(world, kill)
    world.say(pull, "@remend verify")
    assert reaper.points and (repo.ci.bot_checks[0].sha, conclusions(repo)) == (head, [conclusion])


@pytest.mark.slow
def test_a_verdict_is_given_once_through_crashes(crashing):
    repo = crashing.shop()
    pull = propose(repo, FIX)
    assert "Verified" in crashing.say(pull, "@remend verify")
    assert (conclusions(repo), len(pull.bot_comments), len(listed(crashing))) == (["success"], 1, 1)


@pytest.mark.slow
def test_a_job_that_keeps_failing_completes_its_check(world, monkeypatch):
    monkeypatch.setattr(pool, "back_off", lambda failures: 0)
    monkeypatch.setattr(verify_runs, "gather", lambda *_: 1 / 0)
    repo = world.shop()
    assert "crashed 3 times" in world.say(propose(repo, FIX), "@remend verify")
    assert conclusions(repo) == ["failure"]


def test_stop_cancels_the_check(world):
    repo = world.shop(config="test: sleep 60")
    pull = propose(repo, FIX)
    when_the_check_starts(world, lambda: pull.comment("@remend stop"))
    assert "stopped by maintainer" in world.say(pull, "@remend verify")
    assert conclusions(repo) == ["cancelled"] and listed(world)[0].outcome == "stopped"


@pytest.mark.slow
def test_a_refused_report_still_completes_the_check(world):
    repo = world.shop()
    world.github.faults.fail("PATCH .*check-runs", 422)
    assert "Verified" in world.say(propose(repo, FIX), "@remend verify")
    assert conclusions(repo) == ["success"]


@pytest.mark.slow
def test_feedback_during_a_verify_run_goes_to_the_repair(world):
    _, issue, pull = world.repaired()
    world.model.script("patch", patch(edit("    if not values:", "    if len(values) == 0:")))
    when_the_check_starts(world, lambda: pull.comment("@remend patch: compare the length"))
    world.say(pull, "@remend verify")
    assert calls(world.model) == {"patch": 1, "review": 1} and "len(values) == 0" in pull.read(RATINGS)
    assert len(world.state(issue).runs) == 1


@pytest.mark.slow
def test_one_accept_settles_both_the_verdict_and_the_patch(world):
    world.model.script("patch", patch(sample.GUARD, edit('stars([3, 4]), "***"', "1, 1", TESTS)))
    repo, _, pull = world.repaired(config="self_fixes: 0")
    world.say(pull, "@remend verify")
    world.say(pull, "@remend accept")
    assert (conclusions(repo), pull.draft) == (["failure", "success"], False)


@pytest.mark.slow
@pytest.mark.parametrize("suite", [False, True])
def test_a_writer_can_rerun_the_check(world, suite):
    repo = world.shop()
    pull = propose(repo, FIX, by="visitor", fork=suite)
    world.say(pull, "@remend verify")
    for by in ("visitor", "maintainer"):
        repo.ci.rerun(repo.ci.bot_checks[0], suite=suite, by=by)
    world.settle()
    assert (conclusions(repo), len(pull.bot_comments)) == (["success", "success"], 1)


@pytest.mark.slow
def test_a_rerun_does_not_run_what_was_pushed_since(world):
    repo = world.shop()
    pull = propose(repo, {RATINGS: "def broken(:"}, by="visitor", fork=True)
    world.say(pull, "@remend verify")
    (check,) = repo.ci.bot_checks
    pull.source.push("topic", FIX, by="visitor")
    repo.ci.rerun(check)
    world.settle()
    assert [(each.sha, each.result.conclusion) for each in repo.ci.bot_checks] == [(check.sha, "failure")] * 2
    assert len(listed(world)) == 1


@pytest.mark.slow
def test_a_merge_queue_gets_its_check_with_what_was_accepted(world):
    repo = world.shop()
    pull = propose(repo, WEAKENED, by="visitor", fork=True)
    repo.ci.enqueue(pull)
    world.settle()
    assert conclusions(repo) == []  # The pull request has no such check, so it cannot be required.
    for command in ("verify", "accept"):
        world.say(pull, f"@remend {command}")
    comment = pull.bot_comments[0].body
    repo.push("main", {"README.md": "# A shop\n"})
    queued = repo.ci.enqueue(pull)
    world.settle()
    repo.ci.rerun(repo.ci.bot_checks[-1])
    world.settle()
    assert [(check.sha, check.result.conclusion) for check in repo.ci.bot_checks[2:]] == [
        (queued, "success")
    ] * 2
    assert [each.body for each in pull.bot_comments] == [comment]


@pytest.mark.slow
def test_a_merge_queue_fails_a_change_that_breaks_on_the_moved_base(world):
    repo = world.shop(config="verify: always")
    pull = propose(repo, FIX)
    world.settle()
    raises = sample.NEW_TEST.replace(
        'assertEqual(stars([]), "")', "assertRaises(ZeroDivisionError, stars, [])"
    )
    repo.push("main", {"tests/test_raises.py": raises})
    repo.ci.enqueue(pull)
    world.settle()
    assert conclusions(repo) == ["success", "failure"]
