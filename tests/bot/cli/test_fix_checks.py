"""`remend fix` with a log, a failing command or a report of findings."""

import json
import subprocess

import pytest

from bot.cli import main
from bot.demo import sample
from tests.support import ci
from tests.support.repos import make_repository
from tests.support.world import calls

FILES = sample.FILES | {"shop/ratings.py": ci.BROKEN, "shop/prices.py": "import json\n\nTAX = 20\n"}
PLACE = {"artifactLocation": {"uri": "shop\\prices.py"}, "region": {"startLine": 1}}
RESULT = {
    "ruleId": "F401",
    "message": {"text": "`json` imported but unused"},
    "locations": [{"physicalLocation": PLACE}],
}
SARIF = {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "ruff"}}, "results": [RESULT]}]}
JUNIT = """<testsuite><testcase classname="tests.test_ratings.RatingsTest" name="test_stars">
<failure message="One star too many"/></testcase></testsuite>"""


@pytest.fixture
def fix(tmp_path, monkeypatch, capsys, model):
    """Runs the command. Given `content`, its last option names a file that holds it."""
    ci.script(model)
    repository, commit = make_repository(tmp_path / "origin", FILES)
    repository.git("update-ref", "HEAD", commit)
    subprocess.run(["git", "clone", "-q", repository.path, tmp_path / "shop"], check=True)
    settings = {"MODEL": "openai/scripted", "MODEL_BASE_URL": model.url, "MODEL_API_KEY": "sk-the-model-key"}
    for name, value in (settings | {"DATA_DIR": str(tmp_path / "data")}).items():
        monkeypatch.setenv(f"REMEND_{name}", value)

    def run(*options, content=None):
        if content is not None:
            (tmp_path / "input").write_text(content)
            options = (*options, str(tmp_path / "input"))
        status = main(["fix", "--json", "--repo", str(tmp_path / "shop"), *options])
        out, error = capsys.readouterr()
        return status, json.loads(out) if out else error

    return run


@pytest.mark.slow
def test_a_log_or_a_junit_report_gives_the_reproducer(fix, model):
    status, result = fix("--log", content=ci.failed().log)
    assert (status, result["outcome"]) == (0, "verified")
    assert '+    return "*" * int(average(ratings))' in result["patch"]
    assert "reproducer" not in calls(model)

    status, result = fix("--log", content=JUNIT)
    assert (status, result["outcome"]) == (0, "verified")


@pytest.mark.slow
def test_a_command_alone_is_run_and_what_fails_is_repaired(fix, model):
    status, result = fix("--test", ci.COMMAND)
    assert (status, result["outcome"]) == (0, "verified")
    assert calls(model) == {"context": 1, "patch": 1, "review": 1}

    status, error = fix("--test", "true")
    assert status == 2
    assert "passes in the working copy" in error


@pytest.mark.slow
def test_findings_with_windows_paths_are_fixed_and_analysed_again(fix, model):
    model.script("patch", ci.edit("import json\n\n", "", "shop/prices.py"))
    status, result = fix("--sarif", content=json.dumps(SARIF))
    assert (status, result["outcome"]) == (0, "verified")
    assert "-import json" in result["patch"]


def test_input_that_no_patch_can_answer_costs_no_model_call(fix, model, tmp_path):
    status, result = fix("--log", content=ci.OFFLINE.log)
    assert (status, result["outcome"]) == (0, "answered")
    for option, content, cause in [
        ("--log", "", "is empty"),
        ("--log", JUNIT[:50], "XML"),
        ("--sarif", '{"runs": [', "not valid JSON"),
        ("--sarif", '{"runs": []}', "no findings"),
    ]:
        status, error = fix(option, content=content)
        assert (status, error.count("\n")) == (2, 1)
        assert cause in error
    assert "No such file" in fix("--log", str(tmp_path / "expired.log"))[1]
    assert not model.requests
