"""A person's pull request goes red."""

import pytest

from bot.demo import sample
from bot.demo.github import JobResult
from bot.demo.model import call, says
from tests.support import ci
from tests.support.ci import OFFLINE, PASSED, RUNNING, broken_pull, buttons, failed, report, said
from tests.support.waiting import eventually
from tests.support.world import calls, heard


@pytest.fixture(autouse=True)
def _script(model):
    ci.script(model)


@pytest.mark.slow
def test_a_red_matrix_makes_one_run_whose_fix_is_offered_applied_and_followed_to_green(make_world, model):
    world = make_world(checks_wait=600)
    repo = world.shop()
    pull = broken_pull(repo)
    red = pull.head
    matrix = {f"test ({number})": failed() for number in range(12)}
    run = repo.ci.workflow(red, matrix | {"test (0)": JobResult("cancelled"), "test (11)": RUNNING})
    eventually(lambda: any("/actions/runs" in asked.line for asked in world.github.calls))
    world.github.webhooks.settle()
    world.restart()
    assert not model.requests, "one job is still running"

    repo.ci.finish(run, {"test (11)": failed()})
    world.settle()
    report(world, repo, red, again=failed())
    assert calls(model) == {"context": 1, "patch": 1, "review": 1}
    assert world.run(pull).outcome == "verified"
    assert pull.head == red
    (suggestion,) = pull.review_comments
    assert all(way in pull.reviews[0].body for way in ("`@remend apply ", "Apply fix"))
    assert '```suggestion\n    return "*" * int(average(ratings))\n```' in suggestion.body
    (check,) = repo.ci.bot_checks
    assert (check.sha, buttons(check), check.result.conclusion) == (red, ["Apply fix"], "neutral")

    repo.ci.press(check, "Apply fix", by="visitor")
    world.settle()
    assert pull.head == red

    with world.github.lock:
        repo.ci.press(check, "Apply fix")
        repo.ci.press(check, "Apply fix")
    world.settle()
    assert pull.read("shop/ratings.py") == sample.RATINGS
    assert len(pull.commits()) == 2
    assert not buttons(check)
    assert "Waiting for CI" in said(pull)[0]

    report(world, repo, pull.head, test=PASSED)
    (comment,) = said(pull)
    assert f"CI is green on {pull.head[:7]}" in comment


@pytest.mark.slow
def test_a_pushed_fix_that_fails_in_the_same_way_stops(world, model):
    repo = world.shop(config="ci: push")
    pull = broken_pull(repo)
    world.github.faults.fail("POST .*/check-runs", times=3, applied=True)
    report(world, repo, pull.head, test=failed())
    assert pull.read("shop/ratings.py") == sample.RATINGS
    assert len(repo.ci.bot_checks) == 1
    model.requests.clear()

    report(world, repo, pull.head, test=failed())
    live, stop = said(pull)
    assert f"CI fails on {pull.head[:7]}" in live
    assert "in the same way as before, so Remend stops" in stop
    assert not model.requests


@pytest.mark.slow
def test_a_fix_that_leads_back_to_a_red_tree_is_not_pushed(world, model):
    repo = world.shop(config="ci: push")
    pull = broken_pull(repo)
    report(world, repo, pull.head, test=failed())
    mended = pull.head
    model.script(
        "reproducer", says("None.", call("submit_reproducer", command=None, summary="It passes here."))
    )
    model.script("patch", ci.edit("average(ratings))", "average(ratings) + 1)"))

    report(world, repo, mended, test=failed("test_on_windows", command="make windows"))
    assert pull.head == mended
    assert "CI has already failed on this very patch" in said(pull)[-1]


def test_an_infrastructure_failure_is_run_again_once_and_costs_no_model_call(world, model):
    repo = world.shop()
    pull = broken_pull(repo)
    run = report(world, repo, pull.head, test=OFFLINE, sibling=JobResult("cancelled"))
    assert run.attempt == 2
    assert "started the failed jobs again" in said(pull)[0]

    repo.ci.finish(run, {"test": OFFLINE, "sibling": PASSED})
    world.settle()
    assert run.attempt == 2
    assert "A download or a remote service failed. A re-run did not help" in said(pull)[1]

    repo.push("stars", {"README.md": "# Stars\n"})
    denied = JobResult("failure", ci.log("./deploy", "Error: Resource not accessible by integration"))
    assert report(world, repo, pull.head, deploy=denied).attempt == 1
    assert "The job was refused access" in said(pull)[2]
    assert len(said(pull)) == 3
    assert not model.requests


@pytest.mark.slow
def test_a_check_that_is_red_on_the_base_is_reported_once_and_a_new_failure_is_still_mended(world, model):
    repo = world.shop(config="ci: off")
    old = ci.traceback("test_old")
    report(world, repo, "main", test=failed("test_old"))
    repo.push("main", {".github/remend.yml": None})
    repo.push("docs", {"README.md": "# Docs\n"}, onto="main~1")
    pull = repo.open_pull("docs")
    for number in range(2):
        repo.push("docs", {"README.md": f"# Docs {number}\n"})
        report(world, repo, pull.head, test=failed("test_old"))
    (comment,) = said(pull)
    assert "the base branch `main` is red too" in comment
    assert not model.requests

    repo.push("docs", {"shop/ratings.py": ci.BROKEN})
    report(world, repo, pull.head, test=JobResult("failure", ci.log(ci.COMMAND, old + ci.traceback())))
    assert world.run(pull).task.check.errors == ["test_stars"]
    assert world.run(pull).outcome == "verified"


@pytest.mark.slow
def test_a_visitor_gets_only_a_button_which_is_bound_to_its_commit(world, model):
    repo = world.shop()
    fork = repo.fork("visitor")
    fork.push("main", {"shop/ratings.py": ci.BROKEN}, by="visitor")
    pull = repo.open_pull("main", by="visitor", fork=fork)
    report(world, repo, pull.head, test=failed())
    (first,) = repo.ci.bot_checks
    assert buttons(first) == ["Fix"]
    assert not any("/logs" in asked.line for asked in world.github.calls)

    repo.ci.press(first, "Fix", by="visitor")
    world.settle()
    assert not said(pull)

    fork.push("main", {"README.md": "# Unread\n"}, by="visitor")
    repo.ci.press(first, "Fix")
    report(world, repo, pull.head, test=failed())
    assert "has moved on" in said(pull)[0]
    assert not model.requests

    second = repo.ci.bot_checks[1]
    with world.github.lock:
        repo.ci.press(second, "Fix")
        repo.ci.press(second, "Fix")
    world.settle()
    assert calls(model)["patch"] == 1
    repo.ci.press(second, "Apply fix")
    world.settle()
    assert fork.read("shop/ratings.py") == sample.RATINGS


@pytest.mark.slow
def test_a_trusted_bot_counts_as_a_writer_and_undoing_its_upgrade_is_no_fix(make_world, model):
    world = make_world(no_sandbox=True, max_self_fixes=0)
    command = "grep -qx 'stars==1.0' constraints.txt"
    repo = world.shop({"constraints.txt": "stars==1.0\n"}, config="ci: push")
    repo.push("bump", {"constraints.txt": "stars==2.0\n"}, by="dependabot[bot]")
    pull = repo.open_pull("bump", by="dependabot[bot]")
    pull.edit(body="<details><p>Renamed <code>draw</code> to <code>paint</code></p></details><!-- unseen -->")
    red = pull.head
    model.script("patch", ci.edit("2.0", "1.0", "constraints.txt"))
    repo.ci.workflow(red, {"pins": JobResult("failure", ci.log(command, ""))}, by="dependabot[bot]")
    world.settle()
    run = world.run(pull)
    assert run.outcome == "unverified"
    assert "upgrade" in run.ending.cause
    description = heard(model, "patch").partition('<data source="discussion">')[2].partition("</data>")[0]
    assert "paint" in description
    assert "unseen" not in description
    assert pull.head == red


@pytest.mark.slow
def test_what_is_skipped_and_fix_ci_which_overrides_it(world, model):
    repo = world.shop(config="ignore_checks: [Docs, 'codecov/*']")
    draft, moved, ignored = (broken_pull(repo, branch=name, draft=name == "a") for name in "abc")
    for number, pull in enumerate((draft, moved, ignored)):
        repo.push(pull.branch, {"README.md": f"# {number}\n"})
    stale = moved.head
    repo.push("b", {"README.md": "# Newer\n"})
    repo.ci.status(ignored.head, "codecov/patch", "failure")
    repo.ci.workflow(ignored.head, {"docs (html)": failed()})
    repo.ci.workflow(stale, {"test": failed()})
    report(world, repo, draft.head, test=failed())
    repo.push("main", {".github/remend.yml": "ci: off"})
    report(world, repo, moved.head, test=failed())
    assert not (world.github.writes or model.requests)

    repo.push("c", {"README.md": "# Unchecked\n"})
    ignored.comment("@remend fix ci")
    draft.comment("@remend fix ci")
    world.settle()
    assert "No check is failing" in said(ignored)[0]
    assert draft.read("shop/ratings.py") == sample.RATINGS

    repo.push("main", {".github/remend.yml": "ci: sometimes"})
    report(world, repo, ignored.head, test=failed())
    assert "remend.yml" in repo.ci.bot_checks[-1].output["summary"]


@pytest.mark.slow
def test_a_fix_that_skips_the_test_is_not_verified_or_pushed(make_world, model):
    world = make_world(max_self_fixes=0)
    repo = world.shop(config="ci: push")
    pull = broken_pull(repo)
    red, test = pull.head, "    def test_stars"
    model.script("patch", ci.edit(test, f'    @unittest.skip("red")\n{test}', "tests/test_ratings.py"))
    report(world, repo, red, test=failed())
    assert world.run(pull).outcome == "unverified"
    assert pull.head == red
