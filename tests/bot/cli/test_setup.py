"""The setup agent, `remend doctor --repo`, and submodules in a working copy."""

import pytest

from bot.config.remend_yml import parse_config
from bot.demo import sample
from bot.demo.model import call, says
from tests.support.environments import needs
from tests.support.world import calls

# The tests run only with a variable that no discovered command sets.
NEEDS_A_VARIABLE = {"tests/test_ratings.py": f"import os\nos.environ['SHOP']\n{sample.TESTS}"}
UNITTEST = "python -m unittest discover -s tests"


def submit(**arguments):
    return says("I try this.", call("submit_setup", **arguments))


@pytest.fixture
def stubborn(shell):
    shell.commit(NEEDS_A_VARIABLE)
    return shell


@pytest.mark.slow
def test_the_setup_agent_is_paid_for_once_and_never_sees_the_task(stubborn, model):
    trial = says("I look.", call("try_setup", command="grep -rn environ tests"))
    model.script(
        "setup", trial, submit(test="true"), submit(test=UNITTEST), submit(test=UNITTEST, env=["SHOP=1"])
    )
    assert stubborn.remend("fix", sample.TITLE, "--json") == 0
    assert (stubborn.json["outcome"], stubborn.json["model_calls"]) == ("verified", len(model.requests))
    asked = [request.text for request in model.requests if request.agent == "setup"]
    assert all(said in asked[-1] for said in ("KeyError: 'SHOP'", "test_ratings.py:2", "files are spoiled"))
    assert len(asked) == 4
    assert "no reviews" not in asked[-1]
    lines = stubborn.err.partition("for .github/remend.yml\n")[2].partition("\n\n")[0]
    assert (parse_config(lines.encode()).test, parse_config(lines.encode()).env) == (UNITTEST, {"SHOP": "1"})

    model.requests.clear()
    sample.script(model)
    assert stubborn.remend("fix", sample.TITLE, "--json") == 0
    assert (stubborn.json["outcome"], "setup" in calls(model)) == ("verified", False)
    assert stubborn.remend("doctor", "--repo", ".") == 0
    assert "(from the setup agent)" in stubborn.out


@pytest.mark.slow
def test_when_it_finds_nothing_the_repair_goes_on_and_it_is_not_asked_again(stubborn, model):
    model.script("setup", says("No.", call("reply", text="They need a licence key.")))
    model.script("reproducer", says("", call("run", command="true"), call("reply", text="Which page?")))
    stubborn.remend("fix", sample.TITLE)
    assert "found no way to run the tests. They need a licence key." in stubborn.err
    stubborn.remend("fix", sample.TITLE)
    assert calls(model) == {"setup": 1, "reproducer": 2}


@pytest.mark.slow
def test_doctor_shows_each_part_with_its_source_and_the_count(shell, model):
    workflow = f"on: push\njobs:\n  test:\n    env: {{SHOP: '1'}}\n    steps:\n      - run: {UNITTEST}\n"
    shell.commit(NEEDS_A_VARIABLE)
    assert shell.remend("doctor", "--repo", ".") == 1
    assert "KeyError: 'SHOP'" in shell.out
    shell.commit({".github/workflows/ci.yml": workflow})
    assert shell.remend("doctor", "--repo", ".") == 0
    shown = " ".join(shell.out.split())
    assert f"env SHOP=1 (from .github/workflows/ci.yml (test)) test {UNITTEST} (from .github" in shown
    assert "result 2 tests: 2 passed" in shown
    assert not model.requests
    assert shell.remend("doctor", "--repo", "/") == 2


def test_doctor_counts_one_test_in_the_singular(shell):
    shell.commit({"tests/test_ratings.py": sample.TESTS.rpartition("    def test")[0]})
    assert shell.remend("doctor", "--repo", ".") == 0
    assert "1 test: 1 passed" in shell.out


def test_doctor_names_a_failing_test_and_its_error(shell):
    shell.commit({"tests/test_ratings.py": sample.TESTS + "\n    def test_odd(self):\n        {}['key']\n"})
    assert shell.remend("doctor", "--repo", ".") == 0
    assert "test_odd: KeyError: 'key'" in shell.out


@needs("cargo")
def test_doctor_accepts_a_crate_that_builds_and_has_no_tests(shell):
    manifest = '[package]\nname = "tool"\nversion = "0.1.0"\n'
    shell.commit({"tool/Cargo.toml": manifest, "tool/src/main.rs": "fn main() {}\n"})
    assert shell.remend("doctor", "--repo", ".") == 0
    assert "0 tests: 0 passed" in shell.out


@pytest.mark.slow
def test_tests_read_a_submodule_at_its_pinned_commit(shell, tmp_path):
    data = type(shell)(tmp_path / "data-set", None)
    data.commit({"answer": "pinned"})
    shell.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", str(data.folder), "data")
    reads = "\n    def test_data(self):\n        self.assertEqual(open('data/answer').read(), 'pinned')\n"
    shell.commit({"tests/test_ratings.py": sample.TESTS + reads})
    shell.write({"data/answer": "edited"})
    assert shell.remend("doctor", "--repo", ".") == 0
    assert "3 tests: 3 passed" in shell.out
    assert shell.remend("fix", sample.TITLE, "--base", "HEAD", "--json") == 0
    assert (shell.json["outcome"], shell.json["evidence"]["regression"]["passed"]) == ("verified", 3)
    assert "data/" not in shell.json["patch"]
