"""CI fails on the default branch, or on a pull request that Remend opened."""

import pytest

from bot.demo import sample
from bot.demo.github import JobResult
from bot.demo.model import call, says
from tests.support import ci
from tests.support.ci import PASSED, buttons, failed, report, said
from tests.support.world import calls

LINT = "ruff check --no-cache --output-format concise --select F401 ."
UNUSED = JobResult("failure", ci.log(LINT, "shop/ratings.py:1:8: F401 [*] `os` imported but unused"))


@pytest.mark.slow
def test_a_failure_is_feedback_and_its_check_is_part_of_the_evidence(world, model):
    repo, issue, pull = world.repaired()
    guarded = pull.read("shop/ratings.py")
    repo.push(pull.branch, {"shop/ratings.py": f"import os\n{guarded}", "README.md": "# Mine\n"})
    model.script("self-fix", ci.BLAME)
    model.script(
        "patch",
        ci.edit("import os\n", "import os  # noqa: F401\n"),
        ci.edit("  # noqa: F401\n", "  # needed\n"),
        ci.edit("import os  # needed\n", ""),
    )
    report(world, repo, pull.head, lint=UNUSED)

    assert calls(model) == {"patch": 3, "review": 3, "self-fix": 2}
    suppressed, unmended = (asked.text for asked in model.requests if asked.agent == "self-fix")
    assert "adds a suppression" in suppressed
    assert "The check that failed in CI is not fixed" in unmended
    run = world.run(issue)
    assert run.outcome == "verified"
    assert [(check.command, check.status) for check in run.evidence_at(run.head).checks] == [(LINT, "passed")]
    assert (pull.read("shop/ratings.py"), pull.read("README.md")) == (guarded, "# Mine\n")

    report(world, repo, pull.head, lint=PASSED)
    assert "CI is green" in said(issue)[0]


@pytest.mark.slow
def test_a_fix_that_keeps_failing_stops_after_three_attempts_until_a_person_asks(world, model):
    repo, issue, pull = world.repaired()
    model.script("patch", *(ci.edit("def stars", f"# Try {number}.\ndef stars") for number in range(4)))
    for number in range(4):
        report(world, repo, pull.head, test=failed(f"test_on_system_{number}", command="make elsewhere"))
    assert calls(model)["patch"] == 3
    assert len(pull.commits()) == 4
    assert "it has made 3 attempts" in said(pull)[-1]
    assert "only CI can tell" in said(issue)[0]

    pull.comment("@remend fix ci")
    world.settle()
    assert len(pull.commits()) == 5


@pytest.mark.slow
def test_the_same_patch_again_is_not_verified(make_world, model):
    world = make_world(max_self_fixes=0)
    repo, issue, pull = world.repaired()
    model.script("patch", says("It is right as it is.", sample.SUBMIT))
    report(world, repo, pull.head, test=failed(command="make elsewhere"))
    assert world.run(issue).outcome == "unverified"
    assert "same as the one that CI failed on" in said(pull)[-1]
    assert len(pull.commits()) == 1


@pytest.mark.slow
def test_a_busy_default_branch_has_one_repair_for_each_failure(world, model):
    ci.script(model)
    repo = world.shop()
    first = repo.push("main", {"shop/ratings.py": ci.BROKEN})
    second = repo.push("main", {"README.md": "# Busy\n"})
    repo.ci.workflow(first, {"test": failed()})
    report(world, repo, second, test=failed())
    (pull,) = repo.pulls
    assert pull.read("shop/ratings.py") == sample.RATINGS
    assert not pull.draft
    titles = sorted(check.output["title"] for check in repo.ci.bot_checks)
    assert titles == [f"A fix is in pull request {pull.number}", "A known failure"]

    report(world, repo, repo.push("main", {"README.md": "# Flaky\n"}), test=PASSED)
    report(world, repo, repo.push("main", {"README.md": "# Red\n"}), test=failed())
    issue = repo.open_issue("The build is red", "@remend fix ci")
    world.settle()
    assert f"A repair is in pull request {pull.number}" in said(issue)[0]
    assert calls(model)["patch"] == 1

    both = JobResult("failure", ci.log(ci.COMMAND, ci.traceback() + ci.traceback("test_average")))
    third = repo.push("main", {"shop/ratings.py": ci.BROKEN.replace(", 1)", ", 2)")})
    model.script("patch", ci.edit(", 2)", ", 1)"))
    report(world, repo, third, test=both)
    assert len(repo.pulls) == 2
    assert world.run(repo.pulls[1]).task.check.errors == ["test_average"]
    assert world.run(repo.pulls[1]).outcome == "verified"

    model.requests.clear()
    report(world, repo, pull.head, test=both)
    assert "in the same way as before, so Remend stops" in said(pull)[-1]
    pull.close()
    report(world, repo, repo.push("main", {"README.md": "# Still red\n"}), test=failed())
    assert "Remend has already tried to repair it, so it stops" in repo.ci.bot_checks[-1].output["summary"]
    assert not model.requests


def test_a_failure_that_was_repaired_on_request_gets_no_second_repair(world, model):
    ci.script(model)
    repo = world.shop({"shop/ratings.py": ci.BROKEN}, config="ci: off")
    report(world, repo, "main", test=failed())
    repo.open_issue("The build is red", "@remend fix ci")
    world.settle()
    (pull,) = repo.pulls

    report(world, repo, repo.push("main", {".github/remend.yml": "{}\n"}), test=failed())
    assert repo.pulls == [pull]
    assert f"A repair is in pull request {pull.number}" in repo.ci.bot_checks[-1].output["summary"]


@pytest.mark.slow
def test_a_repair_of_the_default_branch_with_no_pull_request_speaks_on_the_commit(make_world, model):
    world = make_world(daily_dollars=1)
    ci.script(model)
    repo = world.shop({"shop/ratings.py": ci.BROKEN}, config="mode: propose")
    world.server.store.spend(str(repo.id), 1)
    report(world, repo, "main", test=failed())
    (check,) = repo.ci.bot_checks
    assert "today's cap of" in check.output["summary"]
    assert not model.requests

    model.script("patch", says("I ask.", call("reply", text="Is a half star a star?")), ci.MEND)
    repo.ci.press(check, "Fix")
    world.settle()
    assert "Is a half star a star?" in check.output["summary"]

    repo.ci.press(check, "Fix")
    world.settle()
    assert (buttons(check), repo.pulls) == (["Apply fix"], [])
    repo.ci.press(check, "Apply fix")
    world.settle()
    assert repo.pulls[0].read("shop/ratings.py") == sample.RATINGS


@pytest.mark.slow
def test_automatic_work_draws_on_the_daily_cap_and_a_request_does_not(make_world, model):
    world = make_world(model="openai/gpt-4o", daily_dollars=0.0001)
    ci.script(model)
    repo = world.shop()
    pull = ci.broken_pull(repo)
    report(world, repo, pull.head, test=failed())
    spent = world.server.store.spent(str(repo.id))
    assert spent > 0

    report(world, repo, repo.push("main", {"shop/ratings.py": ci.BROKEN}, "Break it"), test=failed())
    assert repo.pulls == [pull]
    issue = repo.open_issue("The build is red", "@remend fix ci")
    world.settle()
    assert f"#{repo.pulls[1].number}" in said(issue)[0]
    assert world.server.store.spent(str(repo.id)) == spent
