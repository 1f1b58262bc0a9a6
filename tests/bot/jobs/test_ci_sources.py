"""Where a failure is read from, and what happens when that cannot be read."""

import pytest

from bot.demo.github import JobResult
from bot.demo.model import call, says
from tests.support import ci
from tests.support.ci import broken_pull, report, said

JUNIT = """<testsuite><testcase classname="tests.test_ratings.RatingsTest" name="test_stars">
<failure message="'****' != '***'"/></testcase></testsuite>"""


@pytest.fixture(autouse=True)
def _script(model):
    ci.script(model)


@pytest.mark.slow
def test_a_junit_artifact_stands_in_for_an_expired_log_and_bad_archives_are_named(world):
    repo = world.shop()
    pull = broken_pull(repo)
    artifacts = {
        "junit": {"good.xml": JUNIT, "cut.xml": JUNIT[:60]},
        "test-garbage": b"not a zip",
        "test-old": None,
        "test-bomb": {"big.xml": b" " * 100_000_001},
    }
    repo.ci.workflow(pull.head, {"test": JobResult("failure", None)}, artifacts=artifacts)
    world.settle()
    run = world.run(pull)
    assert run.outcome == "verified"
    causes = ["has expired or is missing", "cut.xml", "zip archive", "it has expired", "over the limit"]
    assert all(cause in note for cause, note in zip(causes, run.notes, strict=True)), run.notes
    assert "has expired or is missing" in said(pull)[0]


@pytest.mark.slow
def test_a_long_windows_log_is_read_and_its_secrets_go_nowhere(world, model):
    repo = world.shop()
    pull = broken_pull(repo)
    secrets = ["ghp_" + "a1B2" * 9, "sk-the-model-key"]
    failure = ci.traceback(error=" != ".join(secrets), path=r"D:\a\shop\shop\tests\test_ratings.py")
    log = ci.log("make", "compiling\n" * 100_000).replace("##[error]", "") + ci.log(ci.COMMAND, failure)
    report(world, repo, pull.head, test=JobResult("failure", log))
    run = world.run(pull)
    assert run.outcome == "verified"
    assert (run.task.places[0].path, run.task.places[0].line) == ("tests/test_ratings.py", 11)
    shown = [*(asked.text for asked in model.requests), *pull.bot_comments[0].history]
    shown += [pull.reviews[0].body, repo.ci.bot_checks[0].output["summary"]]
    assert "[redacted] != [redacted]" in shown[0]
    assert not [secret for secret in secrets for text in shown if secret in text]
    assert not list(world.settings.cache.glob("logs-*"))


@pytest.mark.slow
def test_a_bare_status_is_explained_by_the_tests_in_the_sandbox_or_not_at_all(world, model):
    repo = world.shop()
    repo.push("docs", {"README.md": "# Docs\n"})
    pull = repo.open_pull("docs")
    repo.ci.status(pull.head, "jenkins", "failure", "This commit cannot be built")
    world.settle()
    assert "Remend cannot tell why" in said(pull)[0]
    report(world, repo, repo.push("docs", {"README.md": "# More\n"}), build=JobResult("failure", None))
    assert "The log of build has expired or is missing" in said(pull)[1]
    assert not model.requests

    repo.ci.status(repo.push("main", {"shop/ratings.py": ci.BROKEN}), "jenkins", "error")
    world.settle()
    assert world.run(repo.pulls[1]).outcome == "verified"


def test_another_apps_annotations_lead_to_the_place(world, model):
    repo = world.shop()
    pull = broken_pull(repo)
    model.script("reproducer", says("I ask.", call("reply", text="Which linter is that?")))
    result = JobResult("failure", annotations=[("shop/ratings.py", 7, "One star too many")])
    repo.ci.check(pull.head, "stars", result, summary="1 problem")
    world.settle()
    assert "shop/ratings.py:7: error: One star too many" in model.requests[0].text
    assert "Which linter is that?" in said(pull)[-1]


def test_only_the_latest_run_of_a_check_counts(world, model):
    repo = world.shop()
    pull = ci.broken_pull(repo)
    with world.github.lock:
        for result in (ci.failed(), ci.PASSED):
            repo.ci.workflow(pull.head, {"test": result})
            repo.ci.check(pull.head, "lint", result)

    assert "No check is failing" in world.say(pull, "@remend fix ci")
    assert not model.requests


@pytest.mark.slow
@pytest.mark.parametrize("event", ["dynamic", "schedule"])
def test_a_workflow_that_no_push_started_is_repaired_only_on_request(world, model, event):
    ci.script(model)
    repo = world.shop({"shop/ratings.py": ci.BROKEN})
    repo.ci.workflow("main", {"test": ci.failed()}, event=event)
    world.settle()
    assert not (model.requests or repo.ci.bot_checks)

    world.ask(repo, "@remend fix ci")
    assert len(repo.pulls) == 1
